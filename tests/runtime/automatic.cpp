// -pc_type auto, among the iterative choices.
#include "support/elliptic.hpp"
#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

struct Chosen : Solved {
  std::string view;

  std::string flags() const {
    const std::size_t first = view.find("flags: ") + 7;
    return view.substr(first, view.find('\n', first) - first);
  }
};

Chosen solve_by_choice(const Coo& a, const std::string& flags = "") {
  Solver solver{conjure::Options("-pc_auto_direct false " + flags)};
  solver.settings().history = true;
  solver.assemble(a);
  Values x(at(a.rows));
  const Result result = solver.solve(seeded_load(a), x);
  return {{result, x}, solver.description()};
}

/// The flags that it prints must repeat the solve.
Chosen check_choice(const Coo& a, const std::string& expected, const std::string& given = "") {
  const Chosen chosen = solve_by_choice(a, given);
  INFO(chosen.view);
  CHECK(chosen.converged);
  CHECK(chosen.flags() == expected);
  CHECK((solve(a, seeded_load(a), chosen.flags()).x == chosen.x));
  return chosen;
}

}  // namespace

TEST_CASE("auto chooses by symmetry, dominance and blocks") {
  const Index side = is_emulated ? 10 : 60;
  check_choice(grid<Real>(side, side, 1), "-ksp_type cg -pc_type jacobi");
  check_choice(grid<Real>(side, side, 1e-2),
               is_host ? "-ksp_type cg -pc_type amg" : "-ksp_type cg -pc_type jacobi");
  check_choice(swirl<Real>(side, 1e3), "-ksp_type fgmres -pc_type amg");
  check_choice(sound<Real>(side / 2, true), "-ksp_type fgmres -pc_type amg -mat_block_size 3");
  Coo step = swirl<Real>(side, 10);
  for (Index i = 0; i < step.rows; ++i) step.add(i, i, 5);
  check_choice(step, "-ksp_type fgmres -ksp_gmres_restart 4 -pc_type jacobi_sweeps -pc_jacobi_sweeps 4");
}

TEST_CASE("auto keeps the method, the side and the block size that were given") {
  const Coo a = sound<Real>(is_emulated ? 4 : 20, true);
  check_choice(a, "-ksp_type bcgs -pc_type amg -mat_block_size 3", "-ksp_type bcgs");
  check_choice(a, "-ksp_type gmres -ksp_pc_side left -pc_type amg -mat_block_size 3",
               "-ksp_norm_type preconditioned");
  check_choice(a, "-ksp_type fgmres -pc_type amg -mat_block_size 6", "-mat_block_size 6");
}

TEST_CASE("auto finds an elastic body's nodes, and suggests its coordinates") {
  const Beam<Real> beam(is_emulated ? 4 : 12, is_emulated ? 3 : 5);
  const std::string flags = "-ksp_type cg -pc_type amg -mat_block_size 3";
  CHECK_THAT(check_choice(beam.matrix, flags).view, says("looks like elasticity"));
  Solver solver{conjure::Options("-pc_type auto")};
  solver.assemble(beam.matrix);
  const auto modes = conjure::rigid_body_modes(beam.coordinates, 3);
  solver.set_near_null_space({modes.begin(), modes.end()});
  solver.set_up();
  CHECK_THAT(solver.description(), says("-mat_block_size 3") && !says("looks like elasticity"));
}

TEST_CASE("auto moves on from a choice that fails, and the caller sees one solve") {
  const Coo a = grid<Real>(12, 13, -0.3);
  const Chosen chosen = solve_by_choice(a);
  CHECK(chosen.converged);
  CHECK(relative_residual(a, seeded_load(a), chosen.x) <= (is_double ? 1.01e-8 : 1.01e-5));
  CHECK_THAT(chosen.view, says("tried: -ksp_type cg") && says("not definite"));
  CHECK(std::ssize(chosen.history) == chosen.iterations + 1);
}

TEST_CASE("Jacobi leaves half of a low iteration limit to multigrid") {
  const Chosen chosen = solve_by_choice(grid<Real>(14, 14, 0.1), "-ksp_max_it 30");
  CHECK(chosen.converged);
  CHECK_THAT(chosen.view, says("-pc_type jacobi (DIVERGED_ITS after 15)"));
}

TEST_CASE("auto chooses again when new values change the kind") {
  const Index side = is_emulated ? 8 : 40;
  Solver solver{conjure::Options("-pc_type auto")};
  solver.assemble(swirl<Real>(side, 0));
  for (const double peclet : {0.0, 1e3, 0.0}) {
    const Coo a = swirl<Real>(side, peclet);
    solver.update_values(a.values);
    Values x(at(a.rows));
    CHECK(solver.solve(seeded_load(a), x).converged);
    CHECK_THAT(solver.description(),
               says(peclet > 0 ? "-ksp_type fgmres" : "-ksp_type cg") && !says("tried"));
  }
}

TEST_CASE("where nothing converges, auto ends soon and says what it tried") {
  const Solved solved = solve(dense({{1, 0, 1}, {0, 1, 0}, {1, 0, 1}}), {1, 1, -2}, "-pc_type auto");
  CHECK(!solved.converged);
  CHECK(solved.iterations < 3000);
  CHECK_THAT(solved.message, says("singular") && says("It tried -ksp_type cg") && says("-ksp_type minres"));
  CHECK(solve_by_choice(swirl<Real>(14, 1e3), "-ksp_max_it 2").iterations == 2);
}

TEST_CASE("either flag alone leaves the other choice to auto") {
  const Coo a = swirl<Real>(is_emulated ? 8 : 20, 1e3);
  check_choice(a, "-ksp_type gmres -pc_type ilu", "-pc_type ilu");
  check_choice(a, "-ksp_type gmres -pc_type amg", "-ksp_type gmres");
}

TEST_CASE("the cells of discontinuous elements are no nodes") {
  // Each point of a grid becomes three unknowns of one field, which are tied to each other.
  const Coo points = grid<Real>(is_emulated ? 6 : 20, 8, 1e-3);
  Coo a{3 * points.rows, 3 * points.rows};
  for (std::size_t k = 0; k < points.values.size(); ++k) {
    const bool own = points.row_indices[k] == points.column_indices[k];
    for (Index e = 0; e < 9; ++e) {
      const Real tie = !own ? 0 : e / 3 == e % 3 ? 2 : -1;
      a.add(3 * points.row_indices[k] + e / 3, 3 * points.column_indices[k] + e % 3,
            points.values[k] / 3 + tie);
    }
  }
  CHECK_THAT(solve_by_choice(a).view, says("the matrix is symmetric, and"));
}

TEST_CASE("a fallback that cannot be set up is one more failed attempt") {
  const Solved solved =
      solve(dense({{0, 1, 0}, {0, 0, 1}, {0, 2, 0}}), {1, 1, 1}, "-pc_type auto -pc_factor_shift_type none");
  CHECK_THAT(solved.message, says("(ilu has a zero pivot") && says("-pc_type jacobi") && !says("saddle"));
}

TEST_CASE("a flag of a preconditioner that cannot be chosen is unused") {
  const auto unused = [](const std::string& flags) {
    const conjure::Options options(flags);
    const Solver solver(options);
    return options.unused().size();
  };
  CHECK(unused("-pc_type jacobi -pc_amg_cycle w") == 1);
  CHECK(unused("-pc_type ilu -pc_sor_omega 1.5 -pc_factor_shift_type none") == 1);
  CHECK(unused("-pc_amg_cycle w -pc_factor_shift_type none -pc_chebyshev_degree 3") == 1);
}

}  // namespace test
