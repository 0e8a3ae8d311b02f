// CG with PFMG, hypre's multigrid for structured grids, on diffusion3d in slabs. It is given the stencil in
// its own form, and prints what petsc_cg does.
#include <HYPRE_struct_ls.h>
#include <mpi.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <vector>

#include "cli/problems.hpp"

namespace {

using conjure::Index;
using Corner = std::array<HYPRE_Int, 3>;

/// This rank's planes.
struct Slab {
  Corner lower;
  Corner upper;
  std::vector<double> stencils;  // of each cell: the diagonal, and the entries before it along each axis
  std::vector<double> b;

  Slab(const example::Problem& problem, int rank, int ranks) {
    const auto n = static_cast<HYPRE_Int>(problem.n);
    lower = {0, 0, n * rank / ranks};
    upper = {n - 1, n - 1, n * (rank + 1) / ranks - 1};
    const Index plane = problem.n * problem.n;
    for (Index row = plane * lower[2]; row < plane * (upper[2] + 1); ++row) {
      std::array<double, 4> stencil{};
      b.push_back(0);
      problem.for_each_entry(row, [&](Index column, double value) {
        const Index before = row - column;
        if (before >= 0) stencil[before == 0 ? 0 : before == 1 ? 1 : before == problem.n ? 2 : 3] = value;
        b.back() += value;
      });
      stencils.insert(stencils.end(), stencil.begin(), stencil.end());
    }
  }
};

HYPRE_StructVector vector_of(HYPRE_StructGrid grid, Slab& slab, std::vector<double>& values) {
  HYPRE_StructVector v = nullptr;
  HYPRE_StructVectorCreate(MPI_COMM_WORLD, grid, &v);
  HYPRE_StructVectorInitialize(v);
  HYPRE_StructVectorSetBoxValues(v, slab.lower.data(), slab.upper.data(), values.data());
  HYPRE_StructVectorAssemble(v);
  return v;
}

HYPRE_StructMatrix matrix_of(HYPRE_StructGrid grid, Slab& slab) {
  std::array<HYPRE_Int, 4> entries{0, 1, 2, 3};
  std::array<Corner, 4> offsets{{{0, 0, 0}, {-1, 0, 0}, {0, -1, 0}, {0, 0, -1}}};
  HYPRE_StructStencil stencil = nullptr;
  HYPRE_StructStencilCreate(3, 4, &stencil);
  for (std::size_t k = 0; k < entries.size(); ++k)
    HYPRE_StructStencilSetElement(stencil, entries[k], offsets[k].data());
  HYPRE_StructMatrix a = nullptr;
  HYPRE_StructMatrixCreate(MPI_COMM_WORLD, grid, stencil, &a);
  HYPRE_StructMatrixSetSymmetric(a, 1);
  HYPRE_StructMatrixInitialize(a);
  HYPRE_StructMatrixSetBoxValues(a, slab.lower.data(), slab.upper.data(), 4, entries.data(),
                                 slab.stencils.data());
  HYPRE_StructMatrixAssemble(a);
  return a;
}

/// One V-cycle. `-galerkin` and `-red_black` choose its levels and its smoother.
HYPRE_StructSolver pfmg_of(const conjure::Options& options) {
  HYPRE_StructSolver pfmg = nullptr;
  HYPRE_StructPFMGCreate(MPI_COMM_WORLD, &pfmg);
  HYPRE_StructPFMGSetMaxIter(pfmg, 1);
  HYPRE_StructPFMGSetTol(pfmg, 0);
  HYPRE_StructPFMGSetZeroGuess(pfmg);
  HYPRE_StructPFMGSetRAPType(pfmg, options.flag("-galerkin") ? 0 : 1);
  HYPRE_StructPFMGSetRelaxType(pfmg, options.flag("-red_black") ? 2 : 1);
  return pfmg;
}

void measure(const conjure::Options& options) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Slab slab({example::Problem::Kind::diffusion3d, options.integer("-n").value_or(32)}, rank, ranks);
  HYPRE_StructGrid grid = nullptr;
  HYPRE_StructGridCreate(MPI_COMM_WORLD, 3, &grid);
  HYPRE_StructGridSetExtents(grid, slab.lower.data(), slab.upper.data());
  HYPRE_StructGridAssemble(grid);
  std::vector<double> answer(slab.b.size());
  HYPRE_StructMatrix a = matrix_of(grid, slab);
  HYPRE_StructVector b = vector_of(grid, slab, slab.b);
  HYPRE_StructVector x = vector_of(grid, slab, answer);

  HYPRE_StructSolver cg = nullptr;
  HYPRE_StructPCGCreate(MPI_COMM_WORLD, &cg);
  HYPRE_StructPCGSetTol(cg, 1e-8);
  HYPRE_StructPCGSetTwoNorm(cg, 1);
  HYPRE_StructPCGSetPrecond(cg, HYPRE_StructPFMGSolve, HYPRE_StructPFMGSetup, pfmg_of(options));
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  HYPRE_StructPCGSetup(cg, a, b, x);
  const double ready = MPI_Wtime();
  HYPRE_StructPCGSolve(cg, a, b, x);
  const double end = MPI_Wtime();
  if (HYPRE_GetError() != 0) conjure::detail::fail("hypre failed with the code ", HYPRE_GetError());

  HYPRE_Int iterations = 0;
  HYPRE_StructPCGGetNumIterations(cg, &iterations);
  HYPRE_StructVectorGetBoxValues(x, slab.lower.data(), slab.upper.data(), answer.data());
  double squares = 0;
  for (const double value : answer) squares += (value - 1) * (value - 1);
  MPI_Allreduce(MPI_IN_PLACE, &squares, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    std::printf("%.9e %.9e %d %.9e\n", ready - start, end - ready, iterations, std::sqrt(squares));
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  HYPRE_Init();
  measure(conjure::Options(argc, argv));
  HYPRE_Finalize();
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
