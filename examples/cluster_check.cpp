// Shows where the ranks of a job solve, and whether each halo transport works there, and how fast.
//
//   srun -N 2 --ntasks-per-node 4 --gpus-per-node 4 --gpu-bind none build/examples/cluster_check
#include <algorithm>
#include <cmath>
#include <conjure/mpi.hpp>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "cli/problem.hpp"
#include "cli/stopwatch.hpp"

namespace {

using conjure::Index;
using Solver = conjure::Solver<double, conjure::AnySpace, conjure::Mpi>;

double answer_at(Index row) { return 1 + std::sin(static_cast<double>(row)); }

/// A rank's part of diffusion3d. b is summed here, so no transport has touched it.
struct System {
  conjure::Coo<double> a;
  std::vector<double> answer;
  std::vector<double> b;

  System(const conjure::Mpi& comm, const example::Problem& problem) : a{problem.rows(), problem.rows()} {
    const conjure::Rows owned = conjure::even_share(comm, problem.rows());
    for (Index row = owned.first; row < owned.first + owned.count; ++row) {
      answer.push_back(answer_at(row));
      b.push_back(0);
      problem.for_each_entry(row, [&](Index column, double value) {
        a.add(row, column, value);
        b.back() += value * answer_at(column);
      });
    }
  }
};

/// ‖got - wanted‖ / ‖wanted‖, over all ranks.
double distance(const std::vector<double>& got, const std::vector<double>& wanted) {
  double squares[2] = {};
  for (std::size_t i = 0; i < got.size(); ++i) {
    squares[0] += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    squares[1] += wanted[i] * wanted[i];
  }
  MPI_Allreduce(MPI_IN_PLACE, squares, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return std::sqrt(squares[0] / squares[1]);
}

/// Prints the rest of a transport's line. False if an answer is wrong or missing.
bool check(const conjure::Mpi& comm, Solver& solver, const System& system) {
  std::vector<double> x(system.b.size());
  solver.apply(system.answer, x);
  const double product_error = distance(x, system.b);
  const double set_up = 1e3 * example::seconds_on_all(comm, [&] { solver.set_up(); });
  conjure::Result result;
  double solve = 0;
  for (int run = 0; run < 2; ++run) {  // the first also loads kernels
    std::fill(x.begin(), x.end(), 0);
    solve = 1e3 * example::seconds_on_all(comm, [&] { result = solver.solve(system.b, x); });
  }
  const double error = distance(x, system.answer);
  const bool sound = product_error < 1e-12 && error < std::max(1e-4, 1e4 * result.relative_residual);
  std::cout << std::setprecision(3)
            << (!sound             ? "WRONG"
                : result.converged ? "right"
                                   : "NOT CONVERGED")
            << ": " << result.iterations << " iterations, set-up " << set_up << " ms, solve " << solve
            << " ms; errors of A x " << product_error << " and of x " << error
            << (result.converged ? "" : "; " + result.message) << "\n";
  return sound && result.converged;
}

int run(conjure::Options options) {
  const conjure::Mpi comm(MPI_COMM_WORLD);
  if (options.flag("-help")) {
    std::cout << "cluster_check [-n N] [-halo NAME] [the solver's flags]\n"
                 "Solves diffusion3d on an N x N x N grid with each halo transport, or with one.\n";
    return 0;
  }
  if (!options.text("-pc_type")) options.set("-pc_type", "amg");
  if (!options.text("-space"))
    options.set("-space", "cuda");    // a job that has not got its GPUs must not pass
  options.set("-ksp_view", "false");  // it is printed once, below
  const Solver first(comm, options);
  const double side = (first.uses_gpu() ? 128 : 32) * std::cbrt(first.solver_ranks());
  const example::Problem problem{example::Problem::Kind::diffusion3d,
                                 options.integer("-n").value_or(std::lround(std::min(side, 1200.0)))};
  problem.check();
  for (const auto& unused : options.unused())
    throw conjure::Error("unknown flag " + (unused.name.empty() ? unused.value : unused.name) +
                         (unused.nearest.empty() ? "" : "; did you mean " + unused.nearest + "?"));
  const System system(comm, problem);

  // mpi comes last, since an MPI that is not CUDA-aware may crash.
  std::vector<std::string> halos{"auto", "host", "ipc", "nccl", "mpi"};
  if (const auto only = options.text("-halo")) halos = {*only};
  if (first.solver_ranks() == 1 || !first.uses_gpu()) halos.resize(1);
  std::cout << "diffusion3d " << problem.n << "^3 on " << comm.size() << " ranks, of which "
            << first.solver_ranks() << " solve\n";
  bool right = true;
  for (const std::string& halo : halos) {
    std::cout << "-halo " << std::left << std::setw(5) << halo;
    options.set("-halo", halo);
    Solver solver(comm, options);
    try {
      solver.assemble(system.a);
    } catch (const conjure::Error& refusal) {
      std::cout << "refused: " << refusal.what() << "\n";
      right = right && halo != halos.front();
      continue;
    }
    right = check(comm, solver, system) && right;
    if (halo == halos.front()) std::cout << "\n" << solver.description() << "\n";
  }
  std::cout << (right ? "passed" : "FAILED") << (first.uses_gpu() ? "" : " on the host; no GPU was checked")
            << "\n";
  return right ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::cout << std::unitbuf;  // so that a crash shows which transport it was
  if (rank != 0) std::cout.setstate(std::ios::badbit);
  int status = 2;
  try {
    status = run(conjure::Options(argc, argv));
  } catch (const std::exception& error) {  // the same on every rank
    if (rank == 0) std::cerr << "cluster_check: " << error.what() << "\n";
  }
  MPI_Finalize();
  return status;
}
