// The answer does not depend on the units, on any ranks.
#include "support/ranks.hpp"
#include "support/rescaled.hpp"

namespace test {
namespace {

/// Its x is that of all ranks.
Solved solve_on_shares(const System& system, const std::string& flags, conjure::Rows rows) {
  MpiSolver solver(world(), with_extra("-pc_type auto " + flags));
  const Coo own = rows_of(system.a, rows);
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  Values x(at(rows.count));
  Solved solved{solver.solve(part_of(system.b, rows), x), Values(system.b.size())};
  std::ranges::copy(x, solved.x.begin() + rows.first);
  MPI_Allreduce(MPI_IN_PLACE, solved.x.data(), static_cast<int>(solved.x.size()), MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);
  return solved;
}

}  // namespace

TEST_CASE("property: each field is right in any units, on uneven shares") {
  for (int seed = 0; seed < 14; ++seed) {
    Random random(seed);
    const auto kind = static_cast<Physics>(seed % 6);
    const bool symmetric = kind != Physics::flow && kind != Physics::one_way && random.below(2) == 0;
    const FieldSystem system =
        seed < 12 ? rescaled(field_system(kind, 10, random), symmetric, random) : with_mass_penalty(20, 1e12);
    const Solved solved = solve_on_shares(system, seed % 2 == 0 ? "-solver_ranks all" : "-solver_ranks 2",
                                          uneven_share(world(), system.a.rows, seed));
    CAPTURE(seed, solved.message);
    CHECK(solved.converged);
    CHECK(system.error(solved.x) <= most_error);
  }
}

TEST_CASE("a rank on which x has decayed to zero costs no iterations") {
  const System system{dirichlet_grid<Real>(40, 4), dipole(1600, 0, 42)};
  const auto iterations = [&](const std::string& norm) {
    const Solved solved = solve_on_shares(system, "-pc_type amg -solver_ranks all -ksp_norm_type " + norm,
                                          conjure::even_share(world(), 1600));
    CHECK(solved.converged);
    return solved.iterations;
  };
  CHECK(iterations("auto") == iterations("unpreconditioned"));
}

}  // namespace test
