// Ranks that give different things get one error each, and can go on.
#include "support/boundaries.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

bool is_last() { return world().rank() == world().size() - 1; }

std::string any_solver_ranks() {
  return GENERATE(as<std::string>{}, " -solver_ranks all", " -solver_ranks 2");
}

}  // namespace

TEST_CASE("flags that differ are named") {
  for (const std::string flag :
       {"-ksp_type gmres", "-pc_type amg", "-log_view", "-ksp_constant_null_space",
        "-pc_type chebyshev -pc_chebyshev_degree 2", "-ksp_fuse false", "-solver_ranks 2"}) {
    CHECK_THROWS_WITH(MpiSolver(world(), with_extra(is_last() ? flag : "")),
                      says("the ranks differ in") && says(flag.substr(0, flag.find(' '))));
  }
}

TEST_CASE("settings, null spaces and sizes that differ are named, and change nothing") {
  const Coo a = grid<Real>(7, 6, 0);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  MpiSolver solver(world(), with_extra(any_solver_ranks() + (is_last() ? " -mat_type csr" : "")));
  solver.assemble(rows_of(a, rows));
  solver.set_null_space({true});
  const Values b = part_of(Random(1).vector<Real>(a.rows), rows);
  Values x(b.size(), 3);
  CHECK_THROWS_WITH(solver.solve(b, x, {.use_guess = is_last()}), says("use_guess") && says("true on rank"));
  CHECK_THROWS_WITH(solver.solve(b, x, {.rtol = is_last() ? 0.001 : 0.01}),
                    says("0.01 on rank") && says("0.001 on rank"));
  CHECK_THROWS_WITH(solver.solve(b, x, {.max_iterations = is_last() ? 1 : 2}), says("max_iterations"));
  CHECK_THROWS_WITH(solver.eigenpairs(x, {.tolerance = is_last() ? 0.1 : 0.2}), says("-eps_tol"));
  CHECK_THROWS_WITH(solver.set_null_space({is_last()}), says("the constant null space"));
  CHECK_THROWS_WITH(solver.assemble(is_last() ? Coo{50, 50} : a), says("42 on rank 0, but 50"));
  CHECK(x == Values(b.size(), 3));
  CHECK(solver.solve(b, x).converged);
}

TEST_CASE("the classes of the methods compare the ranks too") {
  const Space space;
  const Coo whole = grid<Real>(7, 6, 0);
  const conjure::Rows rows = conjure::even_share(world(), whole.rows);
  const Coo own = rows_of(whole, rows);
  const conjure::Distributed<Csr> a(space, world(), rows.count, own.row_indices, own.column_indices,
                                    own.values);
  conjure::Cg cg(a);
  Vector x(space, rows.count);
  CHECK_THROWS_WITH(cg.solve(Vector(space, rows.count, 1), x, {.use_guess = is_last()}), says("use_guess"));
  CHECK_THROWS_WITH(cg.set_null_space({is_last()}), says("the constant null space"));
  CHECK_THROWS_WITH(conjure::Gmres(a, {.restart = is_last() ? 5 : 6}), says("the restart"));
  CHECK_THROWS_WITH(conjure::Chebyshev(a, is_last() ? 3 : 5), says("degree"));
  CHECK_THROWS_WITH(conjure::Lobpcg(a).solve(x, {.max_iterations = is_last() ? 1 : 2}),
                    says("max_iterations"));
}

TEST_CASE("values that are refused on one rank reach none, and the row is global") {
  const Coo a = grid<Real>(7, 6, 1);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  const Index column = GENERATE(41, 0);  // in the last rank's own block, or in its border
  Coo own = rows_of(a, rows);
  for (int k = 0; k < 2 && is_last(); ++k) own.add(41, column, 0);
  MpiSolver solver(world(), with_extra(any_solver_ranks()));
  solver.assemble(own);
  Values values = multiple_of(own, 2).values;
  if (is_last()) std::fill(values.end() - 2, values.end(), std::numeric_limits<Real>::max());
  CHECK_THROWS_WITH(solver.update_values(values), says(conjure::detail::text("row 41, column ", column)));
  Values x(at(rows.count));
  CHECK(solver.solve(Values(x.size(), 1), x).converged);
  CHECK(largest_difference(x, Values(x.size(), 1)) < 1e-6);
}

}  // namespace test
