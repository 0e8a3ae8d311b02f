// The time to the answer, set-up included, with Jacobi and with multigrid, against the size.
#pragma once

#include <cstdio>
#include <optional>
#include <ostream>
#include <vector>

#include "measure.hpp"

namespace benchmark {

template <class Space>
void time_multigrid(const Space& space, const std::optional<std::string>& only, std::ostream& csv) {
  using Solver = conjure::Solver<double, Space>;
  std::printf("\nCG to 1e-8, milliseconds\n%-18s %10s %9s | %10s %9s %9s %9s %11s %9s\n", "problem",
              "Jacobi its", "both", "amg its", "set-up", "solve", "both", "new values", "error");
  const std::pair<const char*, std::vector<Index>> sizes[] = {
      {"diffusion3d", {16, 32, 64, 96, 128, 192, 256}},
      {"mesh3d", {16, 32, 64, 128, 256}},
      {"laplace2d", {100, 300, 1000, 2000, 4000, 10'000}}};
  for (const auto& [name, sides] : sizes) {
    for (const Index n : only.value_or(name) == name ? sides : std::vector<Index>()) {
      const conjure::Csr csr(example::assemble<double>(space, Case{name, n}.problem()));
      const auto b = times_ones(csr);
      double update = 0;
      const auto answer = [&](const char* flags) {
        const auto once = [&] {
          Solver solver(space, jacobi_cg(flags));
          const Answer ours = time_answer(solver, csr, b);
          update = time_update(solver);
          return ours;
        };
        const Answer first = once();  // which may load kernels
        return first.seconds() > 1 ? first : once();
      };
      const Answer jacobi = answer("-pc_type jacobi");
      const Answer amg = answer("-pc_type amg");
      std::printf("%-12s %5ld %10ld %9.1f | %10ld %9.1f %9.1f %9.1f %11.1f %9.1e\n", name, n,
                  jacobi.iterations, 1e3 * jacobi.seconds(), amg.iterations, 1e3 * amg.set_up,
                  1e3 * amg.solve, 1e3 * amg.seconds(), 1e3 * update, amg.error);
      csv << name << "," << csr.rows() << ",Jacobi," << 1e3 * jacobi.seconds() << "\n"
          << name << "," << csr.rows() << ",multigrid," << 1e3 * amg.seconds() << "\n";
    }
  }
}

}  // namespace benchmark
