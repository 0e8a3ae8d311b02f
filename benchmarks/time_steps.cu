// Whole time steps of diffusion3d from every rank's host arrays: new values, update, solve. It prints one row
// of the table in docs/performance.md, and takes -n and a Solver's flags. With -eigen it times the smallest
// eigenpair instead.
//
//   for ranks in 1 2 4 8 16; do mpirun -n $ranks build/benchmarks/time_steps; done
#include <conjure/cuda.cuh>
#include <conjure/mpi.hpp>
#include <cstdio>

#include "measure.hpp"

namespace {

/// The seconds from when all ranks are ready to when all are done.
template <class Work>
double seconds_on_all(const conjure::Mpi& comm, const Work& work) {
  comm.agree([] {});
  const double start = MPI_Wtime();
  work();
  comm.agree([] {});
  return MPI_Wtime() - start;
}

void measure(const conjure::Options& options) {
  const conjure::Mpi comm(MPI_COMM_WORLD);
  const conjure::Host host = conjure::host_share(comm);
  const example::Problem problem{example::Problem::Kind::diffusion3d, options.integer("-n").value_or(256)};
  problem.check();
  const conjure::Rows rows = conjure::even_share(comm, problem.rows());
  const auto own = example::triplets<double>(host, problem, rows.first, rows.count);
  const auto median = [&](const auto& work) {
    return benchmark::median_of_three([&] { return seconds_on_all(comm, work); });
  };

  conjure::Solver<double, conjure::Cuda, conjure::Mpi> solver(comm, options);
  const double assemble =
      seconds_on_all(comm, [&] { solver.assemble(rows.count, own.rows, own.columns, own.values); });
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
  const double compute = median([&] {
    for (conjure::Index k = 0; k < own.values.size(); ++k) own.values.data()[k] *= 2;
  });
  const double update = median([&] {
    solver.update_values(own.values);
    solver.set_up();
  });
  std::vector<double> b(static_cast<std::size_t>(rows.count));
  std::vector<double> x(b.size());
  solver.apply(std::vector<double>(b.size(), 1), b);

  conjure::Result result;
  const auto solve_for = [&](conjure::Index iterations) {
    solver.settings().max_iterations = iterations;
    solver.settings().use_guess = iterations == 0;  // so that x travels both ways
    return median([&] { result = solver.solve(b, x); });
  };
  const double moving = solve_for(0);
  const double short_solve = solve_for(20);
  const double solve = solve_for(100'000);
  if (!result.converged) throw conjure::Error(result.message);

  // Ranks that do not solve must have kept off the GPU.
  unsigned flags = 0;
  int active = 0;
  conjure::detail::driver_function<decltype(cuDevicePrimaryCtxGetState)>("cuDevicePrimaryCtxGetState")(
      0, &flags, &active);
  double strays = !solver.is_solver_rank() && active != 0 ? 1 : 0;
  comm.sum(&strays, 1);
  if (comm.rank() != 0) return;
  std::printf(
      "ranks %2d solvers %2d | assemble %5.0f ms | new values %5.1f, update %5.1f, solve %6.1f, step %6.1f "
      "ms | "
      "%ld iterations of %5.1f us | b in, x in and out %5.1f ms | stray contexts %.0f\n",
      comm.size(), solver.solver_ranks(), assemble * 1e3, compute * 1e3, update * 1e3, solve * 1e3,
      (compute + update + solve) * 1e3, result.iterations,
      (solve - short_solve) / static_cast<double>(result.iterations - 20) * 1e6, moving * 1e3, strays);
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
