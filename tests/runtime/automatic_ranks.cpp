// -pc_type auto, and what it may choose, on several solver ranks.
#include "support/elliptic.hpp"
#include "support/flows.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

Solved solve_in_shares(const Mpi& comm, const Coo& a, Index size, const std::string& flags) {
  const conjure::Rows nodes = uneven_share(comm, a.rows / size, comm.size());
  const conjure::Rows rows{nodes.first * size, nodes.count * size};
  const Coo own = rows_of(a, rows);
  MpiSolver solver(comm, with_extra("-solver_ranks all " + flags));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  Values x(at(rows.count));
  return {solver.solve(part_of(seeded_load(a), rows), x), x};
}

}  // namespace

TEST_CASE("on several ranks, auto takes at most half as many iterations more on flows") {
  on_ranks(GENERATE(3, 5), [](const Mpi& comm) {
    for (const auto& [a, size] :
         {std::pair(swirl<Real>(90, 1e4), 1), std::pair(with_scaled_rows(swirl<Real>(90, 10)), 1),
          std::pair(sound<Real>(48, true), 3), std::pair(sound<Real>(48, false), 3)}) {
      const Solved alone = solve(a, seeded_load(a), "-pc_type auto");
      const Solved together = solve_in_shares(comm, a, size, "-pc_type auto");
      CHECK(together.converged);
      CHECK(2 * together.iterations <= 3 * alone.iterations);
    }
  });
}

TEST_CASE("multigrid takes no more iterations where the ranks' rows are scattered over the mesh") {
  on_ranks(3, [](const Mpi& comm) {
    for (const double peclet : {0.0, 1e3}) {
      const Coo a = renumbered(swirl<Real>(90, peclet), shuffled_nodes(8100, 1));
      const std::string flags = "-pc_type amg -ksp_type fgmres";
      const Solved together = solve_in_shares(comm, a, 1, flags);
      CHECK(together.converged);
      CHECK(together.iterations <= solve(a, seeded_load(a), flags).iterations + 2);
    }
  });
}

TEST_CASE("ranks move on together, and sweep their own rows") {
  on_ranks(3, [](const Mpi& comm) {
    const Coo indefinite = grid<Real>(20, 21, -0.1);
    for (const std::string flags : {"-pc_type auto", "-ksp_type minres"})
      CHECK(solve_in_shares(comm, indefinite, 1, flags).converged);
    const Coo flow = sound<Real>(12, false);
    const std::string flags = "-ksp_type gmres -mat_block_size 3 -pc_type ";
    const Index most = solve_in_shares(comm, flow, 3, flags + "pbjacobi").iterations;
    for (const std::string kind : {"ilu", "sor"}) {
      const Solved swept = solve_in_shares(comm, flow, 3, flags + kind);
      CHECK(swept.converged);
      CHECK(swept.iterations < most);
    }
  });
}

}  // namespace test
