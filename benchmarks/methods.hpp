// How near each method comes to the memory's bandwidth.
#pragma once

#include <cstdio>
#include <optional>
#include <sstream>

#include "measure.hpp"

namespace benchmark {

/// The bytes that the work's passes move, as a solver's profile counts them.
template <class Solver, class Work>
double bytes_moved(Solver& profiled, const Work& work) {
  work(profiled);
  double bytes = 0;
  for (const conjure::Profile::Line& line : profiled.profile().lines)
    bytes += line.stage == "solve" ? static_cast<double>(line.bytes) : 0;
  return bytes;
}

/// Whole solves of at most 60 iterations, which is two cycles of GMRES.
template <class Space>
void time_methods(const Space& space, double bandwidth, const std::optional<std::string>& only) {
  using Solver = conjure::Solver<double, Space>;
  std::printf("\nOther methods\n%-18s %-40s %9s %9s %7s\n", "problem", "flags", "us/iter", "bytes/row",
              "of copy");
  for (const Case which : std::vector<Case>{{"laplace2d", 10'000},
                                            {"poisson3d", 256},
                                            {"diffusion3d", 256},
                                            {"mesh3d", 256},
                                            {"flow3d", 74}}) {
    if (only.value_or(which.name) != which.name) continue;
    const conjure::Csr csr(example::assemble<double>(space, which.problem()));
    const auto b = times_ones(csr);
    conjure::Vector x(space, csr.rows());
    const auto time = [&](const char* name, const std::string& flags, const auto& work) {
      const auto ready = [&](const char* more) {
        Solver solver(space, jacobi_cg(flags + more + " -ksp_max_it 60 -ksp_initial_guess_nonzero false"));
        solver.assemble(csr);
        return solver;
      };
      std::ostringstream unread;
      const double bytes = [&] {
        Solver profiled = ready(" -log_view");
        profiled.set_output(unread);
        return bytes_moved(profiled, work);
      }();
      Solver solver = ready("");
      double iterations = 0;
      const double seconds = median_seconds(space, [&] { iterations = static_cast<double>(work(solver)); });
      std::printf("%-12s %5ld %-40s %9.0f %9.0f %6.0f%%\n", which.name, which.n, name,
                  1e6 * seconds / iterations, bytes / iterations / static_cast<double>(csr.rows()),
                  100 * bytes / seconds / bandwidth);
    };
    const auto solve = [&](const char* flags) {
      time(flags, flags, [&](Solver& solver) { return solver.solve(b, x).iterations; });
    };
    solve("-ksp_type gmres");
    solve("-ksp_type bcgs");
    if (which.name == std::string("flow3d")) {
      solve("-ksp_type gmres -pc_type pbjacobi -mat_block_size 5");
      continue;
    }
    solve("-pc_type chebyshev");
    for (const Index count : {1, 4}) {
      conjure::Vector vectors(space, count * csr.rows());
      time(count == 1 ? "LOBPCG, 1 pair" : "LOBPCG, 4 pairs", "", [&](Solver& solver) {
        return solver.eigenpairs(vectors, conjure::EigenSettings{.count = count, .max_iterations = 60})
            .iterations;
      });
      if (csr.rows() > 50'000'000) break;
    }
  }
}

}  // namespace benchmark
