// What PETSc allows a program to do, and a plug-in must live with.
#pragma once

#include <cfenv>

#include "ordinary.hpp"

namespace test {

inline void in_place_of_a_direct_solver() {
  const System system({.side = 40, .shift = 0.01, .wind = 1});
  const Solve own(system, "-pc_type conjure " + added_flags);
  must(KSPSetType(own.ksp, KSPPREONLY));
  must(PCSetType(own.pc(), PCLU));
  OwnedVec exact;
  must(VecDuplicate(system.b, exact.out()));
  fill(exact, 0.3);
  for (int step = 0; step < 2; ++step) {
    must(MatShift(system.a, 0.01));
    must(MatMult(system.a, exact, system.b));
    own.run();
    EXPECT(own.reason() > 0 && distance(own.x, exact) < 1e-9);
  }
  own.run_transposed();
  EXPECT(has_solved(own, system.a, true));

  const Solve several(system, "-pc_type conjure " + added_flags);
  must(KSPSetType(several.ksp, KSPPREONLY));
  must(KSPSetFromOptions(several.ksp));
  OwnedMat b;
  OwnedMat x;
  PetscInt rows = 0;
  must(VecGetLocalSize(exact, &rows));
  for (OwnedMat* dense : {&b, &x})
    must(MatCreateDense(system.comm, rows, PETSC_DECIDE, PETSC_DECIDE, 2, nullptr, dense->out()));
  Vec column = nullptr;
  must(MatDenseGetColumnVec(b, 1, &column));
  must(VecCopy(system.b, column));
  must(MatDenseRestoreColumnVec(b, 1, &column));
  assemble(b);
  assemble(x);
  must(KSPMatSolve(several.ksp, b, x));
  must(MatGetColumnVector(x, several.x, 1));
  EXPECT(distance(several.x, exact) < 1e-9);

  const System singular({.shift = 0});
  const Solve failing(singular, "-ksp_type preonly -pc_type conjure " + added_flags);
  failing.run();
  EXPECT(failing.reason() == KSP_DIVERGED_PC_FAILED && failing.shows("inconsistent"));
  fill(failing.x, 0.3);
  must(MatMult(singular.a, failing.x, singular.b));
  failing.run();
  EXPECT(has_solved(failing, singular.a));
}

/// An exact inner solve would leave one iteration.
inline void one_cycle_in_a_block() {
  const System system({.comm = PETSC_COMM_SELF, .side = 40, .shift = 0.01});
  const Solve own(system, "-ksp_type cg -pc_type bjacobi -sub_pc_type conjure -sub_conjure_pc_type amg");
  own.run();
  EXPECT(own.reason() > 0 && own.iterations() > 3 && own.iterations() < 20);
}

inline PetscErrorCode (*plain_product)(Mat, Vec, Vec) = nullptr;
inline double added_shift = 0;

inline void replaced_product() {
  const System system;
  must(MatGetOperation(system.a, MATOP_MULT, reinterpret_cast<void (**)()>(&plain_product)));
  PetscErrorCode (*const shifted)(Mat, Vec, Vec) = [](Mat a, Vec x, Vec y) {
    PetscCall(plain_product(a, x, y));
    return VecAXPY(y, added_shift, x);
  };
  must(MatSetOperation(system.a, MATOP_MULT, reinterpret_cast<void (*)()>(shifted)));
  const Solve own(system, alone());
  for (const double shift : {3.0, 0.0, 1e-3, 0.0}) {
    added_shift = shift;
    own.run();
    EXPECT(has_solved(own, system.a));
    EXPECT(own.shows(shift != 0 ? "MatMult is not the product" : "type: cg"));
  }
}

inline void dense_edited_in_place() {
  const System system;
  OwnedMat dense;
  must(MatConvert(system.a, MATDENSE, MAT_INITIAL_MATRIX, dense.out()));
  double* values = nullptr;
  must(MatDenseGetArray(dense, &values));
  double* const corner = values;
  must(MatDenseRestoreArray(dense, &values));
  const Solve own(system, ours("-ksp_rtol 1e-9"));
  must(KSPSetOperators(own.ksp, dense, dense));
  for (int step = 0; step < 2; ++step) {
    own.run();
    EXPECT(has_solved(own, dense));
    if (rank_in(system.comm) == 0) *corner *= 3;
  }
  EXPECT(own.shows("patterns 1, updates of values 1"));
}

inline void nests() {
  const System system;
  const auto nest_of = [&](Mat first, Mat second, OwnedMat& nest) {
    Mat blocks[] = {first, nullptr, nullptr, second};
    must(MatCreateNest(system.comm, 2, nullptr, 2, nullptr, blocks, nest.out()));
  };
  OwnedMat inner;
  OwnedMat repeated;
  OwnedMat transposed;
  nest_of(system.a, system.a, inner);
  must(MatCreateMAIJ(system.a, 2, repeated.out()));
  must(MatCreateTranspose(inner, transposed.out()));
  for (Mat block : {Mat{system.a}, Mat{inner}, Mat{repeated}, Mat{transposed}}) {
    OwnedMat nest;
    nest_of(system.a, block, nest);
    OwnedVec b;
    OwnedVec x;
    OwnedVec image;
    must(MatCreateVecs(nest, x.out(), b.out()));
    must(VecDuplicate(b, image.out()));
    fill(b, 0.7);
    for (const char* flags : {"-ksp_type conjure ", "-ksp_type gmres -pc_type conjure "}) {
      const Solve own(system, "-ksp_rtol 1e-9 " + (flags + added_flags));
      must(KSPReset(own.ksp));
      must(KSPSetOperators(own.ksp, nest, nest));
      must(KSPSetFromOptions(own.ksp));
      for (int step = 0; step < 3; ++step) must(KSPSolve(own.ksp, b, x));
      must(MatMult(nest, x, image));
      EXPECT(own.reason() > 0 && distance(image, b) < 1e-6);
      EXPECT(own.shows("patterns 1, updates of values 0"));
    }
  }
}

inline void parts_of_gamg() {
  const System system({.side = 20});
  for (const char* flags : {"-ksp_type conjure -pc_type gamg ", "-ksp_type cg -pc_type conjure "}) {
    const Solve own(system, flags + added_flags);
    must(KSPSetFromOptions(own.ksp));
    PetscInt rows = 0;
    must(VecGetLocalSize(system.b, &rows));
    must(PCSetCoordinates(own.pc(), 1, rows, nullptr));
    own.run();
    EXPECT(own.reason() > 0);
  }

  const Solve own(system, alone("-pc_type gamg"));
  must(KSPSetFromOptions(own.ksp));
  must(KSPSetUp(own.ksp));
  PetscInt levels = 0;
  must(PCMGGetLevels(own.pc(), &levels));
  KSP level = nullptr;
  must(PCMGGetSmoother(own.pc(), levels - 1, &level));
  must(KSPSetType(level, KSPRICHARDSON));
  must(PCMGGetCoarseSolve(own.pc(), &level));
  PC coarse = nullptr;
  KSP* blocks = nullptr;
  must(KSPGetPC(level, &coarse));
  must(PCBJacobiGetSubKSP(coarse, nullptr, nullptr, &blocks));
  must(KSPSetType(*blocks, KSPPREONLY));
  must(KSPSolve(own.ksp, own.b, own.x));
  EXPECT(own.reason() > 0 && own.shows("stands in"));
  must(KSPSetType(own.ksp, KSPGMRES));
  must(KSPSolve(own.ksp, own.b, own.x));
  const Solve theirs(system, "-ksp_rtol 1e-10 -pc_type gamg");
  theirs.run();
  EXPECT(own.reason() > 0 && own.iterations() <= theirs.iterations() + 2);
}

inline void under_traps() {
  const System system({.side = 20});
  const Solve own(system, alone());
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  own.run();
  EXPECT(fedisableexcept(FE_ALL_EXCEPT) == (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) && own.reason() > 0);
}

inline void run_liberties() {
  for (void (*const run)() : {in_place_of_a_direct_solver, one_cycle_in_a_block, replaced_product,
                              dense_edited_in_place, nests, parts_of_gamg, under_traps})
    run();
}

}  // namespace test
