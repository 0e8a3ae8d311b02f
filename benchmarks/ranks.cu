// What several solver ranks cost beside one: multigrid's set-up and solve, with every array on the GPU.
//
//   mpirun -n 2 build/benchmarks/ranks -n 256
#include <algorithm>
#include <conjure/cuda.cuh>
#include <conjure/mpi.hpp>
#include <cstdio>
#include <iostream>

#include "cli/problems.hpp"
#include "cli/stopwatch.hpp"

namespace {

/// The first solver of a process also loads its kernels.
void measure(conjure::Options options) {
  const conjure::Mpi comm(MPI_COMM_WORLD);
  const auto kind = example::Problem::named(options);
  const example::Problem problem{
      kind != example::Problem::Kind::none ? kind : example::Problem::Kind::diffusion3d,
      options.integer("-n").value_or(256)};
  problem.check();
  options.set("-solver_ranks", "all");
  if (!options.text("-pc_type")) options.set("-pc_type", "amg");
  const conjure::Rows owned = conjure::even_share(comm, problem.rows());
  for (const char* which : {"first", "second", "third"}) {
    const conjure::Cuda gpu(comm.node().rank() % std::max(conjure::Cuda::device_count(), 1));
    conjure::Solver solver(comm, gpu, options);
    {
      const auto made = example::triplets<double>(gpu, problem, owned.first, owned.count);
      solver.assemble(owned.count, made.rows, made.columns, made.values);
    }
    conjure::Vector<double, conjure::Cuda> b(gpu, owned.count);
    conjure::Vector<double, conjure::Cuda> x(gpu, owned.count, 1);
    solver.apply(x, b);
    x.fill(0);
    conjure::Result result;
    const double set_up = 1e3 * example::seconds_on_all(comm, &gpu, [&] { solver.set_up(); });
    const double solve = 1e3 * example::seconds_on_all(comm, &gpu, [&] { result = solver.solve(b, x); });
    if (!result.converged) throw conjure::Error(result.message);
    if (comm.rank() == 0) {
      std::printf("%d ranks, %s solver: set-up %.1f ms, solve %.2f ms, %lld iterations\n", comm.size(), which,
                  set_up, solve, static_cast<long long>(result.iterations));
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    measure(conjure::Options(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    status = 2;
  }
  MPI_Finalize();
  return status;
}
