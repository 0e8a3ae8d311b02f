// Jacobi CG on the CPU's cores, beside PETSc on the same cores (a rank on each) where it is installed.
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>

#include "measure.hpp"

namespace {

using benchmark::Case;
using benchmark::Timing;

constexpr conjure::Index iterations = 100;

std::optional<Timing> time_petsc([[maybe_unused]] const Case& which, [[maybe_unused]] int ranks) {
#ifdef MPIEXEC
  // Through the environment, so that the shell reads no path as code.
  setenv("PEER_LAUNCHER", MPIEXEC, 1);
  setenv("PEER", (std::filesystem::read_symlink("/proc/self/exe").parent_path() / "petsc_cg").c_str(), 1);
  const std::string command = conjure::detail::text(
      R"(OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "$PEER_LAUNCHER" -n )",
      ranks, R"( "$PEER" -problem )", which.name, " -n ", which.n,
      " -ksp_type cg -pc_type jacobi -ksp_norm_type unpreconditioned -ksp_rtol 1e-8 -ksp_max_it ",
      iterations);
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  Timing timing;
  if (output && std::fscanf(output.get(), "%lf %lf", &timing.seconds_per_iteration, &timing.error) == 2)
    return timing;
  conjure::detail::fail("PETSc did not run: ", command);
#endif
  return std::nullopt;
}

}  // namespace

int main(int argc, char** argv) try {
  const conjure::Options options(argc, argv);
  const conjure::Host host;
  std::printf("%s; microseconds an iteration\n%-12s %5s %6s %10s %10s %7s  %s\n", host.description().c_str(),
              "problem", "n", "format", "conjure", "PETSc", "ratio", "answers");
  bool agree = true;
  for (const Case which : {Case{"diffusion3d", 128},
                           {"mesh3d", 128},
                           {"poisson3d", 128},
                           {"laplace2d", 1500},
                           {"laplace2d", 64}}) {
    conjure::Solver<double> solver(host, options);
    const conjure::Csr csr(example::assemble<double>(host, which.problem()));
    solver.assemble(csr);
    conjure::Vector x(host, csr.rows());
    const Timing own = benchmark::time_solves(solver, benchmark::times_ones(csr), x, iterations);
    std::printf("%-12s %5ld %6s %10.1f", which.name, which.n, solver.format().c_str(),
                own.seconds_per_iteration * 1e6);
    if (const auto petsc = time_petsc(which, host.threads())) {
      const bool same = std::abs(petsc->error - own.error) <= 1e-5 * own.error;
      agree = agree && same;
      std::printf(" %10.1f %7.2f  %s", petsc->seconds_per_iteration * 1e6,
                  petsc->seconds_per_iteration / own.seconds_per_iteration, same ? "agree" : "DIFFER");
    }
    std::printf("\n");
  }
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "host: %s\n", error.what());
  return 2;
}
