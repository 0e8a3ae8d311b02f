// PETSc's CG on a model problem, on any number of ranks. It prints the seconds of the set-up and of a solve,
// the iterations and the error norm.
#include <petscksp.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <vector>

#include "cli/problems.hpp"

namespace {

PetscErrorCode build(const example::Problem& problem, Mat* a) {
  const auto size = static_cast<PetscInt>(problem.rows());
  const auto longest = static_cast<PetscInt>(problem.longest_row());
  PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, size, size, longest, nullptr, longest,
                         nullptr, a));
  PetscInt first = 0;
  PetscInt last = 0;
  PetscCall(MatGetOwnershipRange(*a, &first, &last));
  for (PetscInt row = first; row < last; ++row) {
    std::vector<PetscInt> columns;
    std::vector<double> values;
    problem.for_each_entry(row, [&](conjure::Index column, double value) {
      columns.push_back(static_cast<PetscInt>(column));
      values.push_back(value);
    });
    PetscCall(MatSetValues(*a, 1, &row, static_cast<PetscInt>(columns.size()), columns.data(), values.data(),
                           INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(*a, MAT_FINAL_ASSEMBLY));
  return MatAssemblyEnd(*a, MAT_FINAL_ASSEMBLY);
}

PetscErrorCode measure(const conjure::Options& options) {
  Mat a = nullptr;
  Vec b = nullptr;
  Vec x = nullptr;
  KSP ksp = nullptr;
  PetscCall(build({example::Problem::named(options), options.integer("-n").value_or(32)}, &a));
  PetscCall(MatCreateVecs(a, &x, &b));
  PetscCall(VecSet(x, 1));
  PetscCall(MatMult(a, x, b));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, a, a));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(PetscBarrier(nullptr));
  const double before = MPI_Wtime();
  PetscCall(KSPSetUp(ksp));
  const double set_up = MPI_Wtime() - before;
  std::vector<double> times;
  for (int k = 0; k < 3; ++k) {
    const double start = MPI_Wtime();
    PetscCall(KSPSolve(ksp, b, x));
    times.push_back(MPI_Wtime() - start);
  }
  std::sort(times.begin(), times.end());
  PetscInt iterations = 0;
  double error = 0;
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(VecShift(x, -1));
  PetscCall(VecNorm(x, NORM_2, &error));
  return PetscPrintf(PETSC_COMM_WORLD, "%.9e %.9e %d %.9e\n", set_up, times[1], static_cast<int>(iterations),
                     error);
}

}  // namespace

int main(int argc, char** argv) try {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscCall(measure(conjure::Options(argc, argv)));
  return PetscFinalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
