// What gathers a distributed matrix onto the first solver rank.
#include "support/hard_systems.hpp"
#include "support/ranks.hpp"

namespace test {

TEST_CASE("on any ranks, the direct solver and the matching give the answer of one", "[direct]") {
  const std::string flags =
      GENERATE("-pc_type auto -solver_ranks all", "-pc_type lu -ksp_type auto -solver_ranks 2",
               "-pc_type matched -ksp_type gmres -solver_ranks all");
  const Coo a = shuffled_diagonal<Real>(200, 1);
  const Values expected = Random(2).vector<Real>(a.rows);
  const conjure::Rows rows = uneven_share(world(), a.rows, 3);
  Coo own = rows_of(a, rows);
  MpiSolver solver(world(), with_extra(flags));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  for (const double factor : {1, 2}) {
    solver.update_values(multiple_of(own, factor).values);
    Values x(at(rows.count));
    const Result result = solver.solve(part_of(load_for(multiple_of(a, factor), expected), rows), x);
    CHECK(result.converged);
    CHECK(result.iterations <= (flags.starts_with("-pc_type lu") ? 2 : 30));
    CHECK(largest_difference(x, part_of(expected, rows)) < 1e-6);
  }
}

TEST_CASE("all ranks hear that the matrix is singular, and find the pairs near a target", "[direct]") {
  const Coo a = grid<Real>(9, 7, 0);
  const conjure::Rows rows = uneven_share(world(), a.rows, 4);
  const Coo own = rows_of(a, rows);
  MpiSolver solver(world(), with_extra("-pc_type lu -solver_ranks all"));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  CHECK_THROWS_WITH(solver.set_up(), says("singular"));

  Solver alone{conjure::Options()};
  alone.assemble(a);
  Values whole(at(a.rows));
  const conjure::EigenResult expected = alone.eigenpairs(whole, {.target = 2.2});
  Values vector(at(rows.count));
  const conjure::EigenResult found = solver.eigenpairs(vector, {.target = 2.2});
  CHECK(found.converged);
  CHECK(found.eigenvalues == expected.eigenvalues);
  CHECK(largest_difference(vector, part_of(whole, rows)) == 0);
}

}  // namespace test
