// The 27-point problem of PETSc's bench_kspsolve, assembled from triplets on the host.
#include <iomanip>
#include <iostream>

#include "cli/job.hpp"

namespace {

constexpr const char* help = R"(solves the 27-point Poisson problem of PETSc's bench_kspsolve

  -n N                           points a side (100)
)";

void read_flags(example::Job& job) {
  job.problem = {example::Problem::Kind::poisson3d, job.options.integer("-n").value_or(100)};
  job.triplets_on_host = true;
}

void print(const example::Job& job, const example::Report& report) {
  std::cout << "27-point Poisson problem, -n " << job.problem.n << ", as " << report.format << " on "
            << report.space << "\nDoFs:          " << report.rows << "\nNonzeros:      " << report.nonzeros
            << "\nError norm:    " << std::scientific << std::setprecision(3) << report.error_norm.value_or(0)
            << "\nKSP iters:     " << report.result.iterations << std::fixed << std::setprecision(5)
            << "\nAssembly:      " << report.assembly_seconds
            << " seconds\nSet-up:        " << report.setup_seconds
            << " seconds\nKSPSolve:      " << report.solve_seconds << " seconds\n";
}

}  // namespace

int main(int argc, char** argv) { return example::run({"poisson3d", help, read_flags, print}, argc, argv); }
