// What ordinary programs ask of a KSP, with -ksp_type conjure alone.
#pragma once

#include "support.hpp"

namespace test {

inline std::string alone(const std::string& flags = "") {
  return "-ksp_type conjure -ksp_rtol 1e-10 " + added_flags + " " + flags;
}

inline void method_follows_matrix() {
  const System windy({.wind = 2});
  for (const std::string flags : {"", "-ksp_gmres_restart 7", "-ksp_pc_side right"}) {
    const Solve own(windy, ours(flags));
    const Solve reference(windy, theirs("-ksp_type gmres " + flags));
    own.run();
    reference.run();
    EXPECT(own.reason() == reference.reason() && std::abs(own.iterations() - reference.iterations()) <= 1);
  }
  const System indefinite({.shift = -1});
  for (const char* flags :
       {"-pc_type jacobi", "",
        "-pc_type jacobi -ksp_monitor_true_residual :/dev/null -ksp_error_if_not_converged"}) {
    const Solve own(indefinite, alone(flags));
    own.run();
    EXPECT(has_solved(own, indefinite.a));
  }
}

inline void any_preconditioner() {
  const System system({.side = 20, .shift = 0.01});
  const std::pair<const char*, const char*> shown[] = {
      {"", "Chosen by -pc_type auto"},
      {"-pc_type conjure", "Chosen by -pc_type auto"},
      {"-pc_type ilu", "conjure's ilu stands in"},
      {"-pc_type icc", "conjure's icc stands in"},
      {"-pc_type sor", "conjure's sor stands in"},
      {"-pc_type bjacobi", "conjure's ilu stands in"},
      {"-pc_type asm", "conjure's ilu stands in"},
      {"-pc_type mg", "conjure's multigrid stands in"},
      {"-pc_type redundant", "cannot stand in for this PC of type redundant"}};
  for (const auto& [flags, line] : shown) {
    const Solve own(system, alone(flags));
    own.run();
    EXPECT(has_solved(own, system.a) && own.shows(line));
  }

  const Solve never_set(system, "");
  must(KSPSetType(never_set.ksp, "conjure"));
  must(KSPSetTolerances(never_set.ksp, 1e-10, 0, 1e4, 100));
  must(KSPSolve(never_set.ksp, never_set.b, never_set.x));
  EXPECT(has_solved(never_set, system.a) && never_set.shows("Chosen by -pc_type auto"));

  const Solve in_parts(system, alone("-pc_type bjacobi"));
  PetscInt count = 0;
  KSP* blocks = nullptr;
  must(KSPSetFromOptions(in_parts.ksp));
  must(KSPSetUp(in_parts.ksp));
  if (rank_in(system.comm) == 0) {
    must(PCBJacobiGetSubKSP(in_parts.pc(), &count, nullptr, &blocks));
    EXPECT(count == 1 && blocks[0] != nullptr);
  }
  in_parts.run();
  EXPECT(has_solved(in_parts, system.a) && in_parts.shows("the program uses its parts"));
}

inline void second_matrix() {
  const System system;
  const System other({.shift = 3});
  const Solve own(system, ours("-ksp_reuse_preconditioner"));
  const Solve reference(system, theirs("-ksp_reuse_preconditioner"));
  for (const Solve* solve : {&own, &reference}) must(KSPSetOperators(solve->ksp, system.a, other.a));
  for (int step = 0; step < 2; ++step) {
    run_both(own, reference);
    must(MatShift(system.a, 1));
    must(MatShift(other.a, 20));
  }
  must(KSPSetOperators(own.ksp, system.a, system.a));
  run_both(own, {system, theirs()});

  OwnedMat shell;
  PetscInt rows = 0;
  must(MatGetLocalSize(system.a, &rows, nullptr));
  must(MatCreateShell(system.comm, rows, rows, 64, 64, Mat{system.a}, shell.out()));
  PetscErrorCode (*multiply)(Mat, Vec, Vec) = [](Mat self, Vec x, Vec y) {
    Mat a = nullptr;
    PetscCall(MatShellGetContext(self, static_cast<void*>(&a)));
    return MatMult(a, x, y);
  };
  must(MatShellSetOperation(shell, MATOP_MULT, reinterpret_cast<void (*)()>(multiply)));
  for (Mat p : {Mat{other.a}, Mat{shell}}) {
    const Solve free(system, alone());
    must(KSPSetOperators(free.ksp, shell, p));
    free.run();
    EXPECT(has_solved(free, system.a) && free.shows("the operator is of type shell"));
  }
}

inline void matrix_types() {
  const System system;
  must(MatSetOption(system.a, MAT_SYMMETRIC, PETSC_TRUE));
  const Solve reference(system, theirs());
  const auto check = [&](Mat a, Mat part) {
    const Solve own(system, ours());
    must(KSPSetOperators(own.ksp, a, a));
    for (int step = 0; step < 2; ++step) {
      run_both(own, reference);
      EXPECT(own.shows("Taken from PETSc"));
      for (Mat changed : {part, Mat{system.a}}) must(MatScale(changed, 2));
    }
  };
  for (const char* type : {MATSBAIJ, MATSELL, MATDENSE, MATIS}) {
    OwnedMat converted;
    must(MatConvert(system.a, type, MAT_INITIAL_MATRIX, converted.out()));
    check(converted, converted);
  }
  OwnedMat block;
  OwnedMat nest;
  must(MatDuplicate(system.a, MAT_COPY_VALUES, block.out()));
  Mat blocks[] = {block};
  must(MatCreateNest(system.comm, 1, nullptr, 1, nullptr, blocks, nest.out()));
  check(nest, block);
}

inline void transposed() {
  const System system({.side = 20, .wind = 2});
  for (const char* flags :
       {"", "-pc_type ilu", "-ksp_use_explicittranspose", "-ksp_monitor_true_residual :/dev/null"}) {
    const Solve own(system, alone(flags));
    own.run_transposed();
    EXPECT(has_solved(own, system.a, true));
  }
  const System marked;
  const PetscInt corner = 0;
  must(MatSetOption(marked.a, MAT_SYMMETRIC, PETSC_TRUE));
  must(MatZeroRows(marked.a, 1, &corner, 1, nullptr, nullptr));
  const Solve lopsided(marked, alone());
  lopsided.run_transposed();
  EXPECT(has_solved(lopsided, marked.a, true));
  const Solve watched(marked, alone("-pc_type jacobi -ksp_monitor_true_residual :/dev/null"));
  watched.run();
  EXPECT(has_solved(watched, marked.a) && watched.shows("PETSc's gmres"));

  const Solve both(system, alone());
  for (int step = 0; step < 2; ++step) {
    both.run();
    EXPECT(has_solved(both, system.a));
    both.run_transposed();
    EXPECT(has_solved(both, system.a, true));
    must(MatShift(system.a, 1));
  }
}

inline void host_in_each_iteration() {
  const System system;
  for (const char* flags : {"-ksp_monitor_true_residual :/dev/null", "-ksp_check_norm_iteration 3",
                            "-ksp_initial_guess_nonzero -ksp_converged_use_min_initial_residual_norm"}) {
    const Solve own(system, ours(flags));
    run_both(own, {system, theirs(flags)});
    EXPECT(own.shows("the slower way: PETSc's cg"));
  }

  const Solve own(system, ours());
  const Solve reference(system, theirs());
  const auto fourth = [](KSP, PetscInt iteration, PetscReal, KSPConvergedReason* reason, void*) {
    *reason = iteration == 4 ? KSP_CONVERGED_ATOL : KSP_CONVERGED_ITERATING;
    return PetscErrorCode{};
  };
  for (const Solve* solve : {&own, &reference})
    must(KSPSetConvergenceTest(solve->ksp, fourth, nullptr, nullptr));
  run_both(own, reference);
  EXPECT(own.iterations() == 4);

  const Solve stagnant(system, ours("-ksp_rtol 1e-30 -ksp_monitor_true_residual :/dev/null"));
  stagnant.run();
  EXPECT(stagnant.reason() == KSP_DIVERGED_BREAKDOWN && stagnant.shows("stagnated"));
}

inline void counting_and_estimates() {
  const System system;
  for (const char* flags :
       {"-ksp_norm_type none -ksp_max_it 4", "-ksp_convergence_test skip -ksp_max_it 4"}) {
    const Solve own(system, ours(flags));
    const Solve reference(system, theirs(flags));
    own.run();
    reference.run();
    EXPECT(own.reason() == KSP_CONVERGED_ITS && own.iterations() == 4 &&
           distance(own.x, reference.x) < 1e-12);
  }

  const auto extremes = [&](const std::string& flags) {
    const Solve solve(system, flags);
    std::pair<PetscReal, PetscReal> found;
    must(KSPSetComputeSingularValues(solve.ksp, PETSC_TRUE));
    solve.run();
    const PetscInt iterations = solve.iterations();
    must(KSPComputeExtremeSingularValues(solve.ksp, &found.first, &found.second));
    EXPECT(solve.iterations() == iterations && solve.reason() == KSP_CONVERGED_RTOL);
    return found;
  };
  const auto own = extremes(ours());
  const auto wanted = extremes(theirs());
  EXPECT(close(own.first, wanted.first) && close(own.second, wanted.second));

  const System large({.side = 30, .shift = 0.01});
  const Solve outer(large,
                    "-ksp_type fgmres -ksp_rtol 1e-10 -pc_type gamg -mg_levels_ksp_type conjure "
                    "-mg_levels_pc_type sor -mg_coarse_ksp_type conjure");
  outer.run();
  EXPECT(has_solved(outer, large.a) && outer.iterations() < 50);
}

inline void sequences() {
  const System system({.side = 20});
  const Solve own(system, alone("-ksp_guess_type fischer"));
  for (const double frequency : {0.1, 0.2, 0.3, 0.2}) {
    fill(system.b, frequency);
    own.run();
    EXPECT(has_solved(own, system.a));
  }
  EXPECT(own.iterations() <= 1 && own.shows("projected onto the last"));

  PetscInt rows = 0;
  OwnedMat b;
  OwnedMat x;
  PetscReal error = 0;
  must(VecGetLocalSize(system.b, &rows));
  must(MatCreateDense(system.comm, rows, PETSC_DECIDE, 400, 7, nullptr, b.out()));
  must(MatSetRandom(b, nullptr));
  must(MatDuplicate(b, MAT_DO_NOT_COPY_VALUES, x.out()));
  const Solve in_blocks(system, alone("-pc_type gamg"));
  must(KSPSetFromOptions(in_blocks.ksp));
  for (const Solve* solve : {&own, &in_blocks}) {
    OwnedMat image;
    must(KSPMatSolve(solve->ksp, b, x));
    must(MatMatMult(system.a, x, MAT_INITIAL_MATRIX, PETSC_DEFAULT, image.out()));
    must(MatAXPY(image, -1, b, SAME_NONZERO_PATTERN));
    must(MatNorm(image, NORM_FROBENIUS, &error));
    EXPECT(error < 1e-6 && solve->reason() > 0 && solve->shows("patterns 1, updates of values 0"));
  }

  // As a smoother, it makes its iterations once.
  must(KSPSetNormType(in_blocks.ksp, KSP_NORM_NONE));
  must(KSPSetTolerances(in_blocks.ksp, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT, 1));
  must(KSPSetInitialGuessNonzero(in_blocks.ksp, PETSC_TRUE));
  must(MatZeroEntries(x));
  must(KSPMatSolve(in_blocks.ksp, b, x));
  must(MatGetColumnVector(b, system.b, 6));
  must(VecZeroEntries(in_blocks.x));
  must(KSPSolve(in_blocks.ksp, system.b, in_blocks.x));
  must(MatGetColumnVector(x, system.b, 6));
  PetscReal size = 0;
  must(VecNorm(system.b, NORM_2, &size));
  must(VecAXPY(system.b, -1, in_blocks.x));
  must(VecNorm(system.b, NORM_2, &error));
  EXPECT(error < 1e-4 * size);
}

inline void run_ordinary_cases() {
  for (void (*const run)() : {method_follows_matrix, any_preconditioner, second_matrix, matrix_types,
                              transposed, host_in_each_iteration, counting_and_estimates, sequences}) {
    run();
  }
}

}  // namespace test
