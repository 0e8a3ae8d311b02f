#include "support/ranks.hpp"

namespace test {
namespace {

conjure::Distributed<Csr> spread(const Space& space, const Mpi& comm, const Coo& a, conjure::Rows rows) {
  const Coo own = rows_of(a, rows);
  return {space, comm, rows.count, own.row_indices, own.column_indices, own.values};
}

}  // namespace

TEST_CASE("LOBPCG on any number of ranks, some of them empty, agrees with one rank") {
  const int seed = GENERATE(range(0, 10));
  Random random(seed);
  const auto weight = [&](Index /*i*/) { return random.weight(); };
  const bool whole = seed % 3 == 1;  // as many pairs as rows
  const Coo a = whole ? grid<Real>(2, 2, 1, weight) : grid<Real>(7, 9, 0.5, weight);
  const Coo b = grid<Real>(a.rows, 1, 9, weight);
  const Index count = whole ? a.rows : 1 + seed % 3;
  const Space space;
  const auto solve = [&](const auto& matrix, const auto& mass, Vector& vectors, Index most) {
    conjure::Lobpcg lobpcg(matrix, conjure::Jacobi(matrix));
    if (seed % 2 == 1) lobpcg.set_mass(mass);
    return lobpcg.solve(vectors, conjure::EigenSettings{.count = count, .max_iterations = most});
  };
  on_ranks(1 + seed % 5, [&](const Mpi& comm) {
    const conjure::Rows rows = uneven_share(comm, a.rows, seed);
    for (const Index most : {4, 1000}) {
      Vector all(space, count * a.rows);
      const conjure::EigenResult expected = solve(Csr(space, a), Csr(space, b), all, most);
      Vector own(space, count * rows.count);
      const conjure::EigenResult got =
          solve(spread(space, comm, a, rows), spread(space, comm, b, rows), own, most);
      CHECK(got.converged == (whole || most > 4));
      CHECK(std::abs(got.iterations - expected.iterations) <= 1);
      for (Index k = 0; k < count; ++k) {
        CHECK_THAT(got.eigenvalues[at(k)], WithinRel(expected.eigenvalues[at(k)], 1e-10));
        CHECK(largest_difference(part_of(own.to_host(), {k * rows.count, rows.count}),
                                 part_of(all.to_host(), {k * a.rows + rows.first, rows.count})) <= 1e-4);
      }
    }
  });
}

TEST_CASE("LOBPCG refuses on all ranks what is wrong on one") {
  const Space space;
  const Coo a = grid<Real>(5, 6, 1);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  const auto with_entry = [&](Index column, Real value) {
    Coo changed = a;
    changed.add(0, column, value);
    return spread(space, world(), changed, rows);
  };
  const auto good = with_entry(0, 0);
  const auto lopsided = with_entry(1, 1);
  const auto indefinite = with_entry(0, -4);
  Vector x(space, rows.count);
  CHECK_THROWS_WITH(conjure::Lobpcg(lopsided).solve(x), says("not symmetric"));
  conjure::Lobpcg lobpcg(good);
  CHECK_THROWS_WITH(lobpcg.solve(x, {.count = 31}), says("has only 30"));
  CHECK_THROWS_WITH(lobpcg.solve(Vector(space, world().rank() == 0 ? 99 : rows.count)), says("99 elements"));
  lobpcg.set_mass(indefinite);
  CHECK_THROWS_WITH(lobpcg.solve(x), says("B is not positive definite"));
}

TEST_CASE("a Solver finds eigenpairs in the caller's distribution, gathered or not") {
  const int solvers = GENERATE(1, 2, 5);
  const Coo a = grid<Real>(7, 9, 0.5);
  const Coo b = grid<Real>(a.rows, 1, 9);
  Solver alone{jacobi_cg()};
  alone.assemble(a);
  alone.assemble_mass(b.row_indices, b.column_indices, b.values);
  Values all(at(2 * a.rows));
  const conjure::EigenResult expected = alone.eigenpairs(all, {.count = 2, .tolerance = 1e-9});

  const conjure::Rows rows = uneven_share(world(), a.rows, solvers);
  const Coo own_a = rows_of(a, rows);
  const Coo own_b = rows_of(b, conjure::even_share(world(), a.rows));
  MpiSolver solver(world(), with_extra(conjure::detail::text("-solver_ranks ", solvers)));
  solver.assemble(rows.count, own_a.row_indices, own_a.column_indices, own_a.values);
  solver.assemble_mass(own_b.row_indices, own_b.column_indices, own_b.values);
  Values own(at(2 * rows.count));
  const conjure::EigenResult got = solver.eigenpairs(own, {.count = 2, .tolerance = 1e-9});
  CHECK(got.converged);
  for (Index k = 0; k < 2; ++k) {
    CHECK_THAT(got.eigenvalues[at(k)], WithinRel(expected.eigenvalues[at(k)], 1e-10));
    for (Index i = 0; i < rows.count; ++i) {
      CHECK_THAT(std::abs(own[at(k * rows.count + i)]),
                 WithinAbs(std::abs(all[at(k * a.rows + rows.first + i)]), 1e-6));
    }
  }
  CHECK(solver.eigenpairs(own, {.count = 2, .use_guess = true}).iterations == 0);
  CHECK_THROWS_WITH(solver.eigenpairs(own, {.count = world().rank() == 1 ? 1 : 2}), says("ranks differ"));
  own.resize(world().rank() == 1 ? 999 : own.size());
  CHECK_THROWS_WITH(solver.eigenpairs(own, {.count = 2}), says("999 elements"));
}

}  // namespace test
