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
    const std::string flags = "-pc_type auto -pc_auto_direct false";
    for (const auto& [a, size] :
         {std::pair(swirl<Real>(90, 1e4), 1), std::pair(with_scaled_rows(swirl<Real>(90, 10)), 1),
          std::pair(sound<Real>(48, true), 3), std::pair(sound<Real>(48, false), 3)}) {
      const Solved alone = solve(a, seeded_load(a), flags);
      const Solved together = solve_in_shares(comm, a, size, flags);
      CHECK(together.converged);
      CHECK(2 * together.iterations <= 3 * alone.iterations);
    }
  });
}

TEST_CASE("a flow whose ranks have only a few grid lines each moves to fewer") {
  const Index lines = 2 * Index{world().size()};
  Coo a = grid<Real>(1000, lines, 0.001);
  for (Index i = 1000; i < a.rows; ++i) {  // upwind transport across the lines
    a.add(i, i, 100);
    a.add(i, i - 1000, -100);
  }
  const std::string flags = "-pc_type amg -ksp_type fgmres -pc_amg_collect 1";
  const Solved together = solve_in_shares(world(), a, 1, flags);
  CHECK(together.converged);
  CHECK(10 * together.iterations <= 13 * solve(a, seeded_load(a), flags).iterations);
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

TEST_CASE("long vectors and values pass through their solver rank in rounds") {
  on_ranks(3, [](const Mpi& comm) {
    constexpr Index n = 1'500'001;
    const conjure::Rows own = uneven_share(comm, n, comm.size());
    Coo a{n, n};
    Values b;
    for (Index i = own.first; i < own.first + own.count; ++i) {
      a.add(i, i, static_cast<Real>(1 + i % 7));
      b.push_back(static_cast<Real>(i));
    }
    MpiSolver solver(comm, with_extra("-solver_ranks 1"));
    solver.assemble(own.count, a.row_indices, a.column_indices, a.values);
    Values x(b.size());
    Values image(b.size());
    for (Real& value : a.values) value = 1 / value;
    solver.update_values(a.values);
    CHECK(solver.solve(b, x).converged);
    CHECK(solver.solve(b, x).iterations == 0);
    solver.apply(x, image);
    const auto near = [](Real one, Real other) { return std::abs(one - other) < 1e-6; };
    CHECK(std::ranges::equal(image, b, near));
    for (std::size_t k = 0; k < b.size(); ++k) image[k] = a.values[k] * x[k];
    CHECK(std::ranges::equal(image, b, near));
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
