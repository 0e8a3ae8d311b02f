// CG on the CPU's cores, beside PETSc and hypre on the same cores (a rank on each) where they are installed.
//
//   -part jacobi|multigrid    one of the two tables; the default is both
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "measure.hpp"

namespace {

using benchmark::Answer;
using benchmark::Case;
using conjure::detail::text;

/// `program` is one of peers/.
std::optional<Answer> time_peer([[maybe_unused]] const char* program, [[maybe_unused]] const Case& which,
                                [[maybe_unused]] int ranks, [[maybe_unused]] const std::string& flags) {
#ifdef MPIEXEC
  // Through the environment, so that the shell reads no path as code.
  setenv("PEER_LAUNCHER", MPIEXEC, 1);
  setenv("PEER", (std::filesystem::read_symlink("/proc/self/exe").parent_path() / program).c_str(), 1);
  const std::string command = text(
      R"(OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "$PEER_LAUNCHER" -n )",
      ranks, R"( "$PEER" -problem )", which.name, " -n ", which.n,
      " -ksp_type cg -ksp_norm_type unpreconditioned -ksp_rtol 1e-8 ", flags);
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  Answer answer;
  if (output && std::fscanf(output.get(), "%lf %lf %ld %lf", &answer.set_up, &answer.solve,
                            &answer.iterations, &answer.error) == 4)
    return answer;
  conjure::detail::fail(program, " did not run: ", command);
#endif
  return std::nullopt;
}

/// False if the answers differ.
bool jacobi(const conjure::Host& host, conjure::Options options) {
  options.set("-ksp_type", "cg");
  options.set("-pc_type", "jacobi");
  constexpr conjure::Index iterations = 100;
  std::printf("\nJacobi CG, microseconds an iteration\n%-12s %5s %6s %10s %10s %7s  %s\n", "problem", "n",
              "format", "conjure", "PETSc", "ratio", "answers");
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
    const benchmark::Timing ours = benchmark::time_solves(solver, benchmark::times_ones(csr), x, iterations);
    std::printf("%-12s %5ld %6s %10.1f", which.name, which.n, solver.format().c_str(),
                ours.seconds_per_iteration * 1e6);
    if (const auto petsc =
            time_peer("petsc_cg", which, host.threads(), text("-pc_type jacobi -ksp_max_it ", iterations))) {
      const bool same = std::abs(petsc->error - ours.error) <= 1e-5 * ours.error;
      const double each = petsc->solve / static_cast<double>(petsc->iterations);
      agree = agree && same;
      std::printf(" %10.1f %7.2f  %s", each * 1e6, each / ours.seconds_per_iteration,
                  same ? "agree" : "DIFFER");
    }
    std::printf("\n");
  }
  return agree;
}

void multigrid(const conjure::Host& host) {
  // BoomerAMG's defaults are for two dimensions. These settings, which hypre takes on GPUs, are far faster.
  const std::pair<const char*, const char*> peers[] = {
      {"BoomerAMG",
       "-pc_type hypre -pc_hypre_boomeramg_coarsen_type PMIS -pc_hypre_boomeramg_interp_type ext+i "
       "-pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_relax_type_all l1scaled-Jacobi "
       "-pc_hypre_boomeramg_no_CF"},
      {"GAMG", "-pc_type gamg"}};
  std::printf("\nMultigrid CG, seconds\n%-16s %-10s %10s %8s %8s %8s %9s\n", "problem", "", "iterations",
              "set-up", "solve", "both", "error");
  for (const Case which : {Case{"diffusion3d", 128}, {"mesh3d", 128}}) {
    const auto row = [&](const char* name, const Answer& answer) {
      std::printf("%-12s %3ld %-10s %10ld %8.3f %8.3f %8.3f %9.1e", which.name, which.n, name,
                  answer.iterations, answer.set_up, answer.solve, answer.seconds(), answer.error);
    };
    const conjure::Csr csr(example::assemble<double>(host, which.problem()));
    conjure::Solver<double> solver(host, conjure::Options("-pc_type amg"));
    const Answer ours = benchmark::time_answer(solver, csr, benchmark::times_ones(csr));
    row("conjure", ours);
    std::printf("  new values take %.0f%% of the set-up\n",
                100 * benchmark::time_update(solver) / ours.set_up);
    const auto compare = [&](const char* name, const Answer& theirs) {
      row(name, theirs);
      std::printf("  %.2f times conjure's\n", theirs.seconds() / ours.seconds());
    };
    for (const auto& [name, flags] : peers) {
      if (const auto theirs = time_peer("petsc_cg", which, host.threads(), flags)) compare(name, *theirs);
    }
#ifdef HAS_PFMG
    if (which.problem().kind != example::Problem::Kind::diffusion3d) continue;
    std::vector<Answer> tried;
    for (const char* flags : {"-galerkin", "", "-red_black"})
      tried.push_back(time_peer("hypre_pfmg", which, host.threads(), flags).value());
    compare("PFMG", std::ranges::min(tried, {}, &Answer::seconds));
#endif
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const conjure::Options options(argc, argv);
  const int parts = options.choice<int>("-part", {{"all", 3}, {"jacobi", 1}, {"multigrid", 2}});
  const conjure::Host host;
  std::printf("%s\n", host.description().c_str());
  const bool agree = (parts & 1) == 0 || jacobi(host, options);
  if ((parts & 2) != 0) multigrid(host);
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "host: %s\n", error.what());
  return 2;
}
