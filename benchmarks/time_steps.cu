// Whole time steps of diffusion3d from every rank's host arrays: new values, update, solve. It prints one row
// of the table in docs/performance.md, or with -json one object, and takes -n and a Solver's flags. With
// -eigen it times the smallest eigenpair instead.
//
//   for ranks in 1 2 4 8 16; do mpirun -n $ranks build/benchmarks/time_steps -pc_type amg; done
#include <algorithm>
#include <conjure/cuda.cuh>
#include <conjure/mpi.hpp>
#include <cstdio>

#include "measure.hpp"

namespace {

using example::seconds_on_all;

void measure(const conjure::Options& options) {
  const conjure::Mpi comm(MPI_COMM_WORLD);
  const conjure::Host host = conjure::host_share(comm);
  const example::Problem problem{example::Problem::Kind::diffusion3d, options.integer("-n").value_or(256)};
  problem.check();
  const conjure::Rows rows = conjure::even_share(comm, problem.rows());
  const auto local = example::triplets<double>(host, problem, rows.first, rows.count);
  const auto median = [&](const auto& work) {
    return benchmark::median_of_three([&] { return seconds_on_all(comm, work); });
  };

  conjure::Solver<double, conjure::Cuda, conjure::Mpi> solver(comm, options);
  const double assemble =
      seconds_on_all(comm, [&] { solver.assemble(rows.count, local.rows, local.columns, local.values); });
  if (options.flag("-eigen")) {
    std::vector<double> vector(static_cast<std::size_t>(rows.count));
    conjure::EigenResult pair;
    const double seconds = median([&] { pair = solver.eigenpairs(vector); });
    if (!pair.converged) throw conjure::Error(pair.message);
    if (comm.rank() == 0) {
      std::printf("ranks %2d solvers %2d | eigenvalue %.9e in %ld iterations, %.1f ms\n", comm.size(),
                  solver.solver_ranks(), pair.eigenvalues[0], pair.iterations, seconds * 1e3);
    }
    return;
  }
  std::vector<double> b(static_cast<std::size_t>(rows.count));
  std::vector<double> x(b.size());
  solver.apply(std::vector<double>(b.size(), 1), b);

  // The matrix grows by 2%, almost uniformly, and stays symmetric: the best case for keeping the levels.
  const auto change = [&](int step) {
    const auto factor = [&](conjure::Index row) {
      return 1 + 0.01 * static_cast<double>((row / problem.n + step) % 3);
    };
    for (conjure::Index k = 0; k < local.values.size(); ++k) {
      const bool diagonal = local.rows.data()[k] == local.columns.data()[k];
      local.values.data()[k] *=
          diagonal ? 1.02 : 1.02 - 1e-6 * factor(local.rows.data()[k] + local.columns.data()[k]);
    }
  };
  solver.settings().use_guess = false;
  conjure::Result result = solver.solve(b, x);
  struct Step {
    double update, refresh, solve;
    double all() const { return update + refresh + solve; }
  };
  std::vector<Step> steps;
  for (int step = 0; step < 5; ++step) {
    change(step);
    steps.push_back({seconds_on_all(comm, [&] { solver.update_values(local.values); }),
                     seconds_on_all(comm, [&] { solver.set_up(); }),
                     seconds_on_all(comm, [&] { result = solver.solve(b, x); })});
    if (!result.converged) throw conjure::Error(result.message);
  }
  std::ranges::sort(steps, {}, &Step::all);
  const Step step = steps[2];

  // Ranks that do not solve must have kept off the GPU.
  unsigned flags = 0;
  int active = 0;
  conjure::detail::driver_function<decltype(cuDevicePrimaryCtxGetState)>("cuDevicePrimaryCtxGetState")(
      0, &flags, &active);
  double strays = !solver.is_solver_rank() && active != 0 ? 1 : 0;
  comm.sum(&strays, 1);
  if (comm.rank() != 0) return;
  std::printf(
      options.flag("-json")
          ? R"({"ranks": %d, "solver_ranks": %d, "assembly_seconds": %g, "update_seconds": %g, "refresh_seconds": %g, )"
            R"("solve_seconds": %g, "step_seconds": %g, "iterations": %ld, "stray_contexts": %.0f})"
            "\n"
          : "ranks %2d solvers %2d | seconds: assemble %.3f | update %.4f, refresh %.4f, solve %.4f, step "
            "%.4f | "
            "%ld iterations | stray contexts %.0f\n",
      comm.size(), solver.solver_ranks(), assemble, step.update, step.refresh, step.solve, step.all(),
      result.iterations, strays);
}

}  // namespace

int main(int argc, char** argv) {
  int status = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &status);
  try {
    measure(conjure::Options(argc, argv));
    status = 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "time_steps: %s\n", error.what());
    status = 2;
  }
  MPI_Finalize();
  return status;
}
