// Several right-hand sides side by side.
#include <fstream>

#include "io/files.hpp"
#include "support/boundaries.hpp"
#include "support/transposes.hpp"

namespace test {
namespace {

constexpr Index columns_side = is_emulated ? 6 : 22;

struct Block {
  Values expected;
  Values b;

  /// The columns differ in their units, and the second is zero.
  Block(const Coo& a, int count) {
    for (int k = 0; k < count; ++k) {
      Values x = Random(k).vector<Real>(a.rows);
      for (Real& each : x) each *= static_cast<Real>(k == 1 ? 0 : std::pow(1e6, k % 3 - 1));
      const Values load = load_for(a, x);
      expected.insert(expected.end(), x.begin(), x.end());
      b.insert(b.end(), load.begin(), load.end());
    }
  }
};

Values column_of(const Values& all, Index rows, Index k) {
  return {all.begin() + k * rows, all.begin() + (k + 1) * rows};
}

bool has_line(const Solver& solver, const std::string& name) {
  return std::ranges::any_of(solver.profile().lines, [&](const auto& line) { return line.name == name; });
}

/// Each column must fare as it does alone.
void check_columns(const Coo& a, int count, const std::string& flags, bool in_blocks = true,
                   const std::function<void(Solver&)>& prepare = {}) {
  INFO(flags << ", " << count << " columns of " << a.rows);
  std::ostringstream unread;
  Solver solver{conjure::Options("-log_view " + flags)};
  solver.set_output(unread);
  solver.assemble(a);
  if (prepare) prepare(solver);
  const Block block(a, count);
  Values x(block.b.size());
  const std::vector<Result> results = solver.solve_block(block.b, x, count);
  CHECK(has_line(solver, "PCMatApply") == in_blocks);
  for (int k = 0; k < count; ++k) {
    const Values b = column_of(block.b, a.rows, k);
    CHECK(results[at(k)].converged);
    if (k == 1) CHECK(column_of(x, a.rows, k) == b);
    if (k == 1) continue;
    CHECK(relative_residual(a, b, column_of(x, a.rows, k)) <= (is_double ? 1e-8 : 1e-5));
    CHECK(relative_distance(column_of(x, a.rows, k), column_of(block.expected, a.rows, k)) <
          (is_double ? 1e-4 : 5e-2));
    Values alone(b.size());
    if (k + 1 == count) CHECK(results[at(k)].iterations <= 2 + 11 * solver.solve(b, alone).iterations / 10);
  }
}

}  // namespace

TEST_CASE("columns share the passes of multigrid in every format", "[columns]") {
  const Beam<Real> beam(is_emulated ? 6 : 24, is_emulated ? 3 : 5);
  const std::string format = " -mat_type " + any_format();
  check_columns(bilinear<Real>(2 * columns_side, 1, 1), 5, "-pc_type amg" + format);
  if (is_double)
    check_columns(beam.matrix, is_emulated ? 5 : 13, "-pc_type amg -ksp_rtol 1e-10" + format, true,
                  [&](Solver& solver) { solver.set_coordinates(beam.coordinates, 3); });
}

TEST_CASE("columns go side by side under each kind of level, and otherwise in turn", "[columns]") {
  const Index side = 2 * columns_side;
  const Coo mesh =
      renumbered<Real>(diffusion<Real>(side, [](auto...) { return 1.0; }), shuffled_nodes(side * side, 1));
  const Coo held = with_penalty(LinearSystem<Real>{grid<Real>(side, side, 0), Values(at(side * side))},
                                two_sides(side), 1e4)
                       .a;
  check_columns(mesh, is_emulated ? 9 : 27, "-pc_type amg -pc_amg_light always");
  check_columns(mesh, 5, "-pc_type amg -pc_amg_renumber always -pc_amg_cycle w");
  check_columns(
      mesh, 5,
      "-pc_type amg -pc_amg_renumber always -pc_amg_precision double -ksp_type gmres -ksp_gmres_restart 4");
  check_columns(swirl<Real>(side, 100), 8, "-pc_type amg");
  check_columns(swirl<Real>(side, 1), 5, "-pc_type jacobi_sweeps -ksp_type fgmres",
                is_double && Space::is_gpu);
  if (is_double) check_columns(held, 5, "-pc_type amg -ksp_rtol 1e-12");
  check_columns(mesh, 2, "-pc_type amg", false);
  check_columns(mesh, 5, "-pc_type amg -pc_amg_smoother sor", false);
  check_columns(mesh, 5, "-pc_type amg -ksp_type bcgs", false);
  check_columns(grid<Real>(side, side, 0.01), 5, "-pc_type amg -pc_amg_light always", false);
}

TEST_CASE("each column has its own ending, history and turn at the monitor", "[columns]") {
  const Coo a = bilinear<Real>(2 * columns_side, 1, 1);
  const Block block(a, 5);
  const Scratch scratch;
  const std::filesystem::path file = scratch / "history.csv";
  Solver solver{conjure::Options("-pc_type amg -ksp_type cg -ksp_max_it 3 -ksp_history " + file.string())};
  solver.assemble(a);
  std::vector<double> heard;
  solver.settings().history = true;
  solver.settings().monitor = [&](Index /*iteration*/, double norm) { heard.push_back(norm); };
  Values x(block.b.size());
  std::copy_n(block.expected.begin() + 3 * a.rows, a.rows, x.begin() + 3 * a.rows);
  const std::vector<Result> results = solver.solve_block(block.b, x, 5);
  std::vector<double> kept;
  for (std::size_t k = 0; k < results.size(); ++k) {
    CHECK(results[k].converged == (k % 2 == 1));
    CHECK(results[k].iterations == (k % 2 == 1 ? 0 : 3));
    kept.insert(kept.end(), results[k].history.begin(), results[k].history.end());
  }
  CHECK(heard == kept);
  std::ifstream written(file);
  std::vector<std::string> lines;
  for (std::string line; std::getline(written, line);) lines.push_back(line);
  REQUIRE(lines.size() == kept.size() + 1);
  CHECK(lines.front() == "iteration,residual_norm,column");
  CHECK((lines.back().starts_with("3,") && lines.back().ends_with(",4")));

  Values b = block.b;
  b.back() = nan;
  CHECK_THROWS_WITH(solver.solve_block(b, x, 5), says("of b is"));
  solver.settings().max_iterations = 100;
  conjure::Settings turned = solver.settings();
  turned.transpose = true;
  for (const Result& result : solver.solve_block(block.b, x, 5, turned)) CHECK(result.converged);
}

TEST_CASE("columns for which auto's first choice fails go on with its next", "[columns]") {
  const Coo a = grid<Real>(2 * columns_side, 2 * columns_side, -0.3);
  const Block block(a, 4);
  Solver solver{conjure::Options("-pc_amg_light never")};
  solver.assemble(a);
  Values x(block.b.size());
  for (const Result& result : solver.solve_block(block.b, x, 4)) CHECK(result.converged);
  CHECK(relative_distance(x, block.expected) < (is_double ? 1e-4 : 5e-2));
}

}  // namespace test
