// The five-point Laplacian of PETSc's tutorial ex2, with its tolerances, its norm and its closing line.
#include <iomanip>
#include <iostream>

#include "cli/job.hpp"

namespace {

constexpr const char* help = R"(solves the five-point Laplacian, as PETSc's ex2 does

  -m M -n N                      the grid (8 x 7)

Unlike below, the defaults are ex2's: -ksp_rtol 0.01/((M+1)(N+1)), -ksp_atol 1e-50, -ksp_max_it 10000 and
-ksp_norm_type preconditioned (but not with fgmres or -ksp_pc_side right).
)";

void read_flags(example::Job& job) {
  const conjure::Index m = job.options.integer("-m").value_or(8);
  const conjure::Index n = job.options.integer("-n").value_or(7);
  job.problem = {example::Problem::Kind::laplace2d, n, m};
  job.problem.check();
  job.options.set_default(
      "-ksp_rtol", example::text(std::setprecision(17), 0.01 / static_cast<double>((m + 1) * (n + 1))));
  job.options.set_default("-ksp_atol", "1e-50");
  job.options.set_default("-ksp_max_it", "10000");
  if (!example::preconditions_on_the_right(job.options))
    job.options.set_default("-ksp_norm_type", "preconditioned");
}

void print(const example::Job& /*job*/, const example::Report& report) {
  std::cout << "Norm of error " << report.error_norm.value_or(0) << " iterations " << report.result.iterations
            << "\n";
}

}  // namespace

int main(int argc, char** argv) { return example::run({"laplace2d", help, read_flags, print}, argc, argv); }
