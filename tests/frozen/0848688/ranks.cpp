#include <conjure/mpi.hpp>
#include <filesystem>
#include <sstream>

#include "chain.hpp"

using Matrix = conjure::Distributed<conjure::Csr<>>;

struct SpreadOperator : MyOperator<Matrix> {
  const conjure::Mpi& comm() const { return a.comm(); }
};

void use_distributed(const conjure::Mpi& comm, const conjure::Rows own) {
  const conjure::Host space = conjure::host_share(comm);
  const conjure::Coo<double> coo = chain(own.first, own.count);
  Matrix a(space, comm, own.count, coo.row_indices, coo.column_indices, coo.values, 0, {},
           conjure::Halo::host);
  EXPECT(a.rows() == own.count && a.first_row() == own.first && a.global_rows() == n &&
         a.nonzeros() == 3 * n - 2);
  EXPECT(a.format() == "csr" && !a.description().empty() && a.comm().size() == comm.size());
  const conjure::Vector b(a.space(), own.count, 1.0);
  conjure::Vector x(space, own.count);
  EXPECT(conjure::Cg(a, conjure::Amg(a)).solve(b, x).converged && is_answer(x.to_host(), 1, own.first));
  a.update_values(doubled(coo.values));
  const SpreadOperator mine{{a}};
  EXPECT(conjure::Gmres(mine, conjure::Jacobi(mine)).solve(b, x).converged &&
         is_answer(x.to_host(), 0.5, own.first));

  const std::vector<conjure::Index> offsets{0, 1};
  const std::vector<conjure::Index> columns{comm.rank()};
  const std::vector<double> values{4};
  const conjure::CsrArrays<double> row{1, comm.size(), offsets, columns, values};
  EXPECT(conjure::Distributed<conjure::Csr<>>(space, comm, row).nonzeros() == comm.size());
  conjure::Solver<double, conjure::Host, conjure::Mpi> solver(MPI_COMM_WORLD, space);
  solver.assemble(row);
  std::vector<double> one(1);
  EXPECT(solver.solve(values, one).converged && one[0] == 1);
}

void use_solver(const conjure::Mpi& comm, const conjure::Rows own) {
  const conjure::Coo<double> coo = chain(own.first, own.count);
  const std::vector<double> b(static_cast<std::size_t>(own.count), 1);
  std::vector<double> x(b.size());
  std::ostringstream out;
  conjure::Solver<double, conjure::AnySpace, conjure::Mpi> solver(
      comm, conjure::Options("-space host -solver_ranks 1 -halo auto -log_view"));
  solver.set_output(out);
  solver.settings().rtol = 1e-10;
  solver.assemble(coo);
  solver.set_null_space({});
  solver.set_near_null_space({b});
  solver.set_up();
  EXPECT(solver.solve(b, x).converged && is_answer(x, 1, own.first));
  EXPECT(solver.rows() == own.count && solver.first_row() == own.first && solver.nonzeros() == 3 * n - 2);
  EXPECT(solver.solver_ranks() == 1 && solver.is_solver_rank() == (comm.rank() == 0) &&
         solver.format().size() == 3);
  solver.assemble(own.count, coo.row_indices, coo.column_indices, coo.values);
  std::vector<double> y(b.size());
  EXPECT(is_eigenvalue(solver.eigenpairs(y).eigenvalues[0], 1));
  solver.assemble_mass(coo.row_indices, coo.column_indices, coo.values);
  solver.update_values(doubled(coo.values));
  solver.solve_begin(b, x);
  EXPECT(solver.solve_end().converged && is_answer(x, 0.5, own.first) && !solver.description().empty());
  solver.apply(x, y);
  EXPECT(std::abs(y[0] - 1) < 1e-8 && !solver.profile().lines.empty());
  const std::vector<conjure::MemoryEstimate> needs =
      solver.estimate_memory(coo, own.count, std::ssize(coo.values));
  EXPECT(needs.size() == 1 && needs[0].fits());

  const std::filesystem::path path = "frozen_ranks.data";
  conjure::write_vector(comm, path, x);
  EXPECT(conjure::read_vector(comm, path, own.count) == x && conjure::read_matrix(comm, path).rows == n);
  if (comm.rank() == 0) std::filesystem::remove(path);
}

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const conjure::Mpi comm(MPI_COMM_WORLD);
  use_distributed(comm, conjure::even_share(comm, n));
  use_solver(comm, conjure::even_share(comm, n));
  MPI_Finalize();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
