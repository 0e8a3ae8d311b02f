#include <conjure/mpi.hpp>
#include <iostream>

// The answer is (1, 2). On two ranks each owns one row, and rank 0 gives all the entries.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const conjure::Mpi comm(MPI_COMM_WORLD);
  const conjure::Host space = conjure::host_share(comm);
  conjure::Coo<double> given{2, 2};
  if (comm.rank() == 0) given = {2, 2, {0, 0, 1, 1}, {0, 1, 0, 1}, {4, 1, 1, 3}};
  const conjure::Distributed<conjure::Csr<>> a(space, comm, 1, given.row_indices, given.column_indices,
                                               given.values);
  const conjure::Vector b(space, 1, 6.0 + comm.rank());
  conjure::Vector x(space, 1);
  const conjure::Result result = conjure::Cg(a, conjure::Jacobi(a)).solve(b, x);
  std::cout << "rank " << comm.rank() << " of " << comm.size() << ": "
            << (result.converged ? "converged" : result.message) << " " << x.to_host()[0] << "\n";
  MPI_Finalize();  // the matrix and the communicator outlive it
}
