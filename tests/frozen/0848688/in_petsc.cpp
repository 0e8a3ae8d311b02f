#include <cmath>
#include <conjure/petsc.hpp>

// diag(2) x = 2, through the KSP type that the program itself links.
int main(int argc, char** argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscCall(conjure::register_petsc_ksp());
  PetscCall(PetscOptionsInsertString(
      nullptr,
      "-ksp_type conjure -pc_type jacobi -conjure_space host -conjure_ksp_type gmres "
      "-conjure_pc_type chebyshev -conjure_mat_type csr -conjure_ksp_gmres_restart 5 "
      "-ksp_error_if_not_converged"));
  Mat a = nullptr;
  Vec b = nullptr;
  Vec x = nullptr;
  KSP ksp = nullptr;
  PetscCall(
      MatCreateAIJ(PETSC_COMM_WORLD, 4, 4, PETSC_DETERMINE, PETSC_DETERMINE, 1, nullptr, 0, nullptr, &a));
  PetscCall(MatCreateVecs(a, &x, &b));
  PetscCall(VecSet(b, 2));
  PetscCall(MatDiagonalSet(a, b, INSERT_VALUES));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, a, a));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(KSPSolve(ksp, b, x));
  PetscReal least = 0;
  PetscCall(VecMin(x, nullptr, &least));
  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&a));
  PetscCall(PetscFinalize());
  return std::abs(least - 1) < 1e-8 ? 0 : 1;
}
