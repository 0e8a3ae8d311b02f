// A preconditioner follows the matrix that it was built from, however that was handed around.
#include "support/callers_code.hpp"

namespace test {
namespace {

/// The first compresses to a table, so that the second moves the arrays of a Dia.
Coo first_values() { return grid<Real>(23, 19, 0.5); }

Coo second_values() {
  Random random(3);
  return grid<Real>(23, 19, 2, [&](Index) { return 10 * random.weight(); });
}

template <class Method>
Values history_of(Method&& method, const Space& space) {
  const Vector b(space, Random(1).vector<Real>(first_values().rows));
  Vector x(space, b.size());
  Result result = method.solve(b, x, conjure::Settings{.max_iterations = 6, .history = true});
  return {result.history.begin(), result.history.end()};
}

/// One that was built for the first values, and told of the second. Multigrid keeps its aggregates then.
template <class Matrix, class Make>
auto updated_by_hand(Matrix& p, const Make& make) {
  auto m = make(p);
  p.update_values(second_values().values);
  m.update();
  return m;
}

/// `make` builds a preconditioner from a matrix.
template <class Make>
void check_follows(const Make& make) {
  const Space space;
  const Dia a(space, second_values());
  Dia other(space, first_values());
  const Values expected = history_of(conjure::Cg(a, updated_by_hand(other, make)), space);

  Dia p(space, first_values());
  conjure::Cg cg(a, make(p));
  auto early = make(p);
  auto for_solver = make(p);
  const Values before = history_of(cg, space);
  p.update_values(second_values().values);
  CHECK(before != expected);
  CHECK(history_of(cg, space) == expected);
  conjure::Cg late(p, std::move(early));
  CHECK(history_of(late, space) == expected);

  Solver solver(space, jacobi_cg());
  solver.set_operator(a);
  solver.set_preconditioner(std::move(for_solver));
  CHECK(history_of(solver, space) == expected);
  p.update_values(first_values().values);
  CHECK(history_of(solver, space) == before);
}

}  // namespace

TEST_CASE("a preconditioner follows its own matrix, before and after a solver has taken it") {
  check_follows([](const Dia& p) { return conjure::Jacobi(p); });
  check_follows([](const Dia& p) { return conjure::BlockJacobi(p, 19); });
  check_follows([](const Dia& p) { return conjure::Chebyshev(p); });
  check_follows([](const Dia& p) { return conjure::Amg(p); });
}

TEST_CASE("LOBPCG's preconditioner follows its own matrix") {
  const Space space;
  const Dia a(space, second_values());
  Dia p(space, first_values());
  conjure::Lobpcg lobpcg(a, conjure::Chebyshev(p));
  p.update_values(second_values().values);
  Vector x(space, a.rows());
  CHECK(lobpcg.solve(x, {.max_iterations = 3}).eigenvalues ==
        conjure::Lobpcg(a, conjure::Chebyshev(a)).solve(x, {.max_iterations = 3}).eigenvalues);
}

TEST_CASE("a solver builds its preconditioner from a preconditioning matrix, and follows only that") {
  const Space space;
  Dia a(space, second_values());
  Dia p(space, first_values());
  const Coo triplets = first_values();
  const auto expected = [&] { return history_of(conjure::Cg(a, conjure::Chebyshev(p)), space); };
  Solver solver(space, jacobi_cg("-pc_type chebyshev -mat_type dia"));
  CHECK_THROWS_WITH(solver.assemble_preconditioning_matrix(triplets), says("no matrix"));
  solver.assemble(second_values());
  CHECK_THROWS_WITH(solver.update_preconditioning_values(triplets.values),
                    says("assembled preconditioning matrix"));
  solver.assemble_preconditioning_matrix(triplets.row_indices, triplets.column_indices, triplets.values);
  CHECK_THROWS_WITH(solver.assemble_preconditioning_matrix(tridiagonal()), says("has 3 rows"));
  CHECK(history_of(solver, space) == expected());
  CHECK_THAT(solver.description(), says("built from a preconditioning matrix"));

  solver.update_preconditioning_values(second_values().values);
  p.update_values(second_values().values);
  CHECK(history_of(solver, space) == expected());
  solver.update_values(triplets.values);
  a.update_values(triplets.values);
  CHECK(history_of(solver, space) == expected());

  solver.assemble(triplets);  // which drops P
  const Dia fresh(space, triplets);
  CHECK(history_of(solver, space) == history_of(conjure::Cg(fresh, conjure::Chebyshev(fresh)), space));
}

TEST_CASE("a preconditioning matrix gives multigrid to an operator that only multiplies") {
  const Space space;
  Csr matrix(space, first_values());
  const OwnOperator own{matrix};
  Solver solver(space, jacobi_cg("-pc_type amg -pc_amg_precision double"));
  solver.set_operator(own);
  CHECK_THROWS_WITH(solver.set_up(), says("a preconditioning matrix"));
  solver.set_preconditioning_matrix(matrix);
  solver.set_up();
  matrix.update_values(second_values().values);
  Csr other(space, first_values());
  const Values expected = history_of(
      conjure::Cg(own, updated_by_hand(other, [](const Csr& p) { return conjure::Amg(p); })), space);
  CHECK(history_of(solver, space) == expected);
}

}  // namespace test
