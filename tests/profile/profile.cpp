#include <filesystem>
#include <fstream>
#include <sstream>

#include "cli/problems.hpp"
#include "support/suite.hpp"

namespace test {

/// An empty one if there is none.
conjure::Profile::Line line_of(const conjure::Profile& profile, const char* stage, const char* name) {
  for (const auto& line : profile.lines) {
    if (line.stage == stage && line.name == name) return line;
  }
  return {};
}

bool diagnosed(const conjure::Profile& profile, const char* name) {
  return std::any_of(profile.diagnoses.begin(), profile.diagnoses.end(),
                     [&](const auto& found) { return found.name == name; });
}

/// A solver with a profile, after one solve of the five-point Laplacian.
struct Profiled {
  std::ostringstream out;
  Solver solver;
  Result result;

  Profiled(Index n, const std::string& flags, const Space& space = Space())
      : solver(space, jacobi_cg("-log_view " + flags)) {
    solver.set_output(out);
    solver.assemble(example::assemble<Real>(space, {example::Problem::Kind::laplace2d, n}));
    Values x(at(n * n));
    result = solver.solve(Random(1).vector<Real>(n * n), x);
  }
};

TEST_CASE("a profile counts the iterations that ran, under any driver") {
  // The larger one does not fit into the cache.
  const Index n = GENERATE(6, is_emulated ? 24 : is_host ? 40 : 2000);
  const Profiled run(n, "-ksp_max_it 5");
  const conjure::Profile profile = run.solver.profile();
  int passes = 0;
  for (const auto& line : profile.lines) {
    CHECK(line.mean_seconds >= 0);
    if (line.name.find('+') == std::string::npos && line.name != "CGPersistent") continue;
    ++passes;
    CHECK(line.stage == "solve");
    CHECK(line.calls == 5);
    CHECK(line.bytes >= n * n * 10 * Index{sizeof(Real)});
    CHECK(line.mean_seconds > 0);
  }
  CHECK(passes == (is_host ? 3 : n == 6 ? 1 : 2));
  CHECK(line_of(profile, "assembly", "MatAssembly").calls == 1);
  CHECK(line_of(profile, "setup", "PCSetUp").calls == 1);
  CHECK(line_of(profile, "solve", "Other").calls == 1);
  const bool device = !is_host && !is_emulated;
  CHECK((profile.bandwidth > 1e10) == device);
  CHECK(line_of(profile, "solve", "VecToDevice").to_device_copies == (device ? 2 : 0));
  CHECK(line_of(profile, "solve", "VecToHost").to_host_bytes == (device ? n * n * Index{sizeof(Real)} : 0));
}

TEST_CASE("unfused CG has PETSc's operations and the same iterations") {
  const std::string norm =
      "-ksp_rtol 1e-4 -ksp_norm_type " + GENERATE(as<std::string>{}, "unpreconditioned", "preconditioned");
  const Profiled fused(8, norm);
  const Profiled split(8, norm + " -ksp_fuse false");
  const Index iterations = fused.result.iterations;
  CHECK(split.result.converged);
  CHECK(split.result.iterations == iterations);
  CHECK_THAT(split.result.residual_norm, WithinRel(fused.result.residual_norm, 0.05));
  const conjure::Profile profile = split.solver.profile();
  const auto calls = [&](const char* name) { return line_of(profile, "solve", name).calls; };
  CHECK(calls("MatMult") == iterations + 1);
  CHECK(calls("VecTDot") == 2 * iterations);
  CHECK(calls("VecAXPY") == 2 * iterations);
  CHECK(calls("VecAYPX") == iterations);
  CHECK(calls("VecNorm") == iterations);
  CHECK(calls("PCApply") >= iterations);
  CHECK_THROWS_WITH(Solver(conjure::Options("-ksp_fuse false -ksp_type pipecg")), says("for -ksp_type cg"));
}

TEST_CASE("CG's condition estimate is that of the Laplacian's spectrum") {
  const Profiled run(10, GENERATE(as<std::string>{}, "-pc_type none", "-ksp_type pipecg", "-ksp_fuse false"));
  CHECK_THAT(run.solver.profile().condition, WithinRel(std::pow(std::tan(std::acos(0.0) / 11), -2), 0.02));
}

TEST_CASE("each solver keeps its own profile, and prints it once when it goes") {
  const Space space;
  std::ostringstream out;
  {
    Profiled first(4, "", space);
    const std::size_t lines = first.solver.profile().lines.size();
    const Profiled second(4, "-ksp_type pipecg", space);
    CHECK(first.solver.profile().lines.size() == lines);
    CHECK(space.ledger().recorder() == nullptr);
    first.solver.set_output(out);
    const Solver moved = std::move(first.solver);
    CHECK(out.str().empty());
  }
  CHECK_THAT(out.str(), says("MatAssembly") && says("Peak memory") && !says("PipeCG"));
  CHECK(out.str().rfind("Profile of") == 0);
  CHECK_THROWS_WITH(Solver(space).profile(), says("-log_view"));
}

TEST_CASE("a run's record tells a forced format from the automatic one") {
  CHECK(diagnosed(Profiled(60, "-ksp_max_it 1 -mat_type csr").solver.profile(), "forced_format"));
  CHECK_FALSE(diagnosed(Profiled(60, "-ksp_max_it 1 -mat_type dia").solver.profile(), "forced_format"));
}

TEST_CASE("an estimate from a coarser mesh is near the peak, whose parts add up") {
  const auto laplacian = [](Index n) {
    return conjure::Csr(example::assemble<Real>(conjure::Host(), {example::Problem::Kind::laplace2d, n}))
        .entries();
  };
  const Coo a = laplacian(is_emulated ? 60 : 300);
  std::ostringstream out;
  Solver solver{jacobi_cg("-log_view -ksp_max_it 1 -ksp_type pipecg")};
  solver.set_output(out);
  const conjure::MemoryEstimate estimate =
      solver.estimate_memory(laplacian(is_emulated ? 50 : 100), a.rows, std::ssize(a.values));
  CHECK(estimate.fits());
  CHECK(solver.space().ledger().bytes() == 0);
  CHECK_FALSE(solver.estimate_memory(tridiagonal(), 2'000'000'000, Index{1} << 42).fits());
  CHECK_THROWS_WITH(solver.estimate_memory(Coo{3, 3}, 9, 9), says("no triplet"));

  solver.assemble(a);
  Vector x(solver.space(), a.rows);
  solver.solve(Vector(solver.space(), a.rows, 1), x);
  const conjure::MemoryUse real = solver.profile().memory;
  CHECK_THAT(static_cast<double>(estimate.peak_bytes), WithinRel(static_cast<double>(real.peak_bytes), 0.1));
  Index sum = 0;
  std::string purposes;
  for (const auto& part : real.parts) {
    sum += part.bytes_at_peak;
    purposes.append(part.purpose) += ' ';
    if (part.purpose == "caller") CHECK(part.most_bytes == 2 * a.rows * Index{sizeof(Real)});
  }
  CHECK(sum == real.peak_bytes);
  CHECK(purposes == "caller assembly matrix preconditioner method ");
}

TEST_CASE("-ksp_history writes the norms of any ending, and refuses a bad path first") {
  const auto path =
      std::filesystem::temp_directory_path() / conjure::detail::text("history-", getpid(), ".csv");
  const Solved failed = solve(tridiagonal(), {3, 0, 4}, "-ksp_max_it 1 -ksp_history " + path.string());
  CHECK(failed.history.empty());
  std::ostringstream written;
  written << std::ifstream(path).rdbuf();
  CHECK(written.str().starts_with("iteration,residual_norm\n0,5\n1,3.5"));

  Solver solver{jacobi_cg("-ksp_history " + (path / "below").string())};
  solver.assemble(tridiagonal());
  Values x(3);
  CHECK_THROWS_WITH(solver.solve(Values{1, 0, 1}, x), says("cannot be written"));
  CHECK(x == Values(3));
  std::filesystem::remove(path);
}

}  // namespace test
