// GMRES, BiCGStab and block Jacobi on several ranks.
#include "cli/problems.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

/// Unequal shares of whole blocks, of which some are empty.
conjure::Rows share_of_blocks(const Mpi& comm, Index rows, Index size, int seed) {
  const conjure::Rows blocks = uneven_share(comm, rows / size, seed);
  return {blocks.first * size, blocks.count * size};
}

Solved solve_on(const Mpi& comm, const Coo& a, const Values& b, conjure::Rows rows,
                const std::string& flags) {
  const Coo own = rows_of(a, rows);
  MpiSolver solver(comm, with_extra(flags));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  Values x(at(rows.count));
  return {solver.solve(part_of(b, rows), x), x};
}

}  // namespace

TEST_CASE("nonsymmetric solves on 1 to 5 ranks, gathered or not, are those of one rank") {
  const int count = GENERATE(1, 2, 3, 4, 5);
  const std::vector<std::string> gatherings{" -solver_ranks all", " -solver_ranks 1", " -solver_ranks all",
                                            " -solver_ranks 2"};
  const std::vector<std::string> ways{"gmres -ksp_gmres_restart 5", "gmres -ksp_pc_side left -mat_type ell",
                                      "fgmres -pc_type pbjacobi", "bcgs",
                                      "bcgs -ksp_pc_side left -pc_type pbjacobi"};
  on_ranks(count, [&](const Mpi& comm) {
    const Coo a = conjure::Csr(example::assemble<Real>(conjure::Host(1), {example::Problem::Kind::flow3d, 5}))
                      .entries();
    const Values b = times_ones(a);
    int k = count;
    for (const std::string& way : ways) {
      const std::string flags = "-mat_block_size 5 -ksp_type " + way + gatherings[at(++k % 4)];
      INFO(flags << " on " << count << " ranks");
      const conjure::Rows rows = share_of_blocks(comm, a.rows, 5, k);
      const Solved alone = solve(a, b, flags);
      const Solved together = solve_on(comm, a, b, rows, flags);
      CHECK(together.converged);
      CHECK(together.iterations == alone.iterations);
      CHECK(largest_difference(together.x, part_of(alone.x, rows)) < 1e-9);
    }
  });
}

TEST_CASE("ranks agree on second passes, restarts after a breakdown, and null spaces") {
  on_ranks(3, [](const Mpi& comm) {
    const std::string flags = "-solver_ranks all -pc_type none -ksp_type ";
    const Coo graded =
        banded<Real>(40, {}, [](Index, Index) { return 0; }, [](Index i) { return std::pow(1.6, i); });
    const Solved full =
        solve_on(comm, graded, Values(40, 1), conjure::even_share(comm, 40),
                 flags + "gmres -ksp_gmres_restart 40 -ksp_rtol 1e-6 -ksp_norm_type unpreconditioned");
    CHECK(full.converged);
    CHECK(full.iterations <= 40);
    const conjure::Rows rows = conjure::even_share(comm, 2);
    CHECK(solve_on(comm, dense({{0, 1}, {-1, 0}}), {1, 2}, rows, flags + "bcgs").converged);
    const Solved singular =
        solve_on(comm, dense({{1, -1}, {-1, 1}}), {1, 0}, rows, flags + "gmres -ksp_constant_null_space");
    CHECK(largest_difference(singular.x, part_of({0.25, -0.25}, rows)) < 1e-12);
  });
}

TEST_CASE("a singular block, or one that spans two ranks, is an error on all ranks") {
  on_ranks(3, [](const Mpi& comm) {
    const std::string flags = "-ksp_type gmres -pc_type pbjacobi -mat_block_size 2 -solver_ranks ";
    const Coo a =
        banded<Real>(12, {}, [](Index, Index) { return 0; }, [](Index i) { return i == 7 ? 0 : 1; });
    const Values b(12, 1);
    const conjure::Rows rows = conjure::even_share(comm, 12);
    CHECK_THROWS_WITH(solve_on(comm, a, b, rows, flags + "all"), says("block 3 is singular: rows 6 to 7"));
    CHECK_THROWS_WITH(solve_on(comm, a, b, rows, flags + "1"), says("block 3 is singular: rows 6 to 7"));
    const conjure::Rows odd[] = {{0, 4}, {4, 3}, {7, 5}};
    CHECK_THROWS_WITH(solve_on(comm, a, b, odd[comm.rank()], flags + "all"), says("3 rows from row 4 on"));
  });
}

}  // namespace test
