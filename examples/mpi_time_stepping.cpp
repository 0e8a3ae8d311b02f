// Implicit heat steps on a rod, from any number of ranks. Each rank assembles its own elements, which also
// touch a row of the next rank.
//
//   mpirun -n 4 build/examples/mpi_time_stepping -solver_ranks 1
#include <conjure/mpi.hpp>
#include <iostream>
#include <vector>

namespace {

/// This rank's part of I + dt K.
conjure::Coo<double> step_matrix(conjure::Index n, conjure::Rows own, double dt) {
  conjure::Coo<double> a{n, n};
  for (conjure::Index i = own.first; i < own.first + own.count; ++i) {
    a.add(i, i, 1);
    if (i + 1 == n) break;
    a.add(i, i, dt);
    a.add(i, i + 1, -dt);
    a.add(i + 1, i, -dt);
    a.add(i + 1, i + 1, dt);
  }
  return a;
}

void simulate(const conjure::Options& options) {
  constexpr conjure::Index n = 200;
  const conjure::Mpi comm(MPI_COMM_WORLD);
  const conjure::Rows own = conjure::even_share(comm, n);
  std::vector<double> u(static_cast<std::size_t>(own.count));
  if (comm.rank() == 0) u[0] = 100;

  conjure::Solver<double, conjure::Host, conjure::Mpi> solver(comm, options);  // or conjure::Cuda
  solver.assemble(step_matrix(n, own, 1));
  for (int step = 1; step <= 5; ++step) {
    const std::vector<double> before = u;
    solver.solve_begin(before, u);
    const conjure::Coo<double> next =
        step_matrix(n, own, step + 1);  // ranks that do not solve work meanwhile
    const conjure::Result result = solver.solve_end();
    if (!result.converged) throw conjure::Error(result.message);
    if (comm.rank() == 0)
      std::cout << "step " << step << ": " << result.iterations << " iterations, peak " << u[0] << "\n";
    solver.update_values(next.values);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    simulate(conjure::Options(argc, argv));
  } catch (const std::exception& error) {  // the same on every rank
    std::cerr << error.what() << "\n";
    status = 2;
  }
  MPI_Finalize();
  return status;
}
