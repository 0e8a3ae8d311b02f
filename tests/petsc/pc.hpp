// -pc_type conjure inside PETSc's methods.
#pragma once

#include "support.hpp"

namespace test {

inline std::string with_pc(const std::string& flags) {
  return "-pc_type conjure -ksp_rtol 1e-10 " + added_flags + " " + flags;
}

inline void inside_methods() {
  const System symmetric({.side = 30, .shift = 0.01});
  const System windy({.side = 30, .wind = 10});
  const auto check = [](const System& system, const std::string& method, PetscInt most) {
    const Solve own(system, with_pc("-ksp_type " + method));
    for (int step = 0; step < 2; ++step) {
      own.run();
      EXPECT(has_solved(own, system.a) && own.iterations() <= most);
      must(MatScale(system.a, 2));
    }
  };
  for (const char* method : {"cg", "minres", "gmres"}) check(symmetric, method, 30);
  for (const char* method : {"gmres", "bcgs", "bicg"}) check(windy, method, 30);
  check(System({.shift = -1}), "minres", 300);

  const Solve own(windy, with_pc(""));
  own.run_transposed();
  EXPECT(has_solved(own, windy.a, true) && own.iterations() <= 30);
  EXPECT(own.shows("amg") && own.shows("Taken from PETSc: patterns 1"));
  EXPECT(says(error_of({windy, with_pc("-conjure_pc_typo ilu")}), "the nearest is"));
}

inline void same_as_petscs() {
  const System system({.comm = PETSC_COMM_SELF, .wind = 2});
  for (const std::string type : {"jacobi", "ilu", "sor"}) {
    const char* order = type == "jacobi" ? "" : " -conjure_pc_factor_mat_ordering_type natural";
    const std::string method = "-ksp_type gmres -pc_type ";
    run_both({system, (method + "conjure -conjure_pc_type " += type) + order}, {system, method + type});
  }
}

inline void in_a_fieldsplit() {
  const System system({.side = 20, .block_size = 2});
  const Solve own(
      system,
      "-ksp_rtol 1e-10 -pc_type fieldsplit -fieldsplit_0_pc_type conjure -fieldsplit_1_pc_type conjure");
  own.run();
  EXPECT(has_solved(own, system.a));
}

/// A truss of bars along the edges and diagonals of a long grid, held at one end.
inline void coordinates() {
  constexpr PetscInt length = 120;
  constexpr PetscInt width = 6;
  const System system({.side = 2});
  OwnedMat a;
  must(MatCreate(PETSC_COMM_WORLD, a.out()));
  must(MatSetSizes(a, PETSC_DECIDE, PETSC_DECIDE, 2 * length * width, 2 * length * width));
  must(MatSetBlockSize(a, 2));
  must(MatSetUp(a));
  must(MatSetOption(a, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  PetscInt first = 0;
  PetscInt last = 0;
  must(MatGetOwnershipRange(a, &first, &last));
  std::vector<PetscReal> at;
  for (PetscInt node = first / 2; node < last / 2; ++node) {
    const PetscInt x = node / width;
    const PetscInt y = node % width;
    at.insert(at.end(), {static_cast<double>(x), static_cast<double>(y)});
    for (const auto& [dx, dy] : {std::pair(-1, 0), {0, -1}, {-1, -1}, {-1, 1}}) {
      if (y + dy < 0 || y + dy >= width) continue;
      const PetscInt other = node + dx * width + dy;
      const PetscInt rows[] = {2 * node, 2 * node + 1, 2 * other,
                               2 * other + 1};  // PETSc skips negative ones
      const double along[] = {1.0 * dx, 1.0 * dy, -1.0 * dx, -1.0 * dy};
      double bar[16];
      for (int k = 0; const double one : along) {
        for (const double second : along) bar[k++] = one * second;
      }
      must(MatSetValues(a, 4, rows, 4, rows, bar, ADD_VALUES));
    }
  }
  assemble(a);
  OwnedVec b;
  OwnedVec x;
  must(MatCreateVecs(a, x.out(), b.out()));
  fill(b, 0.7);
  for (const std::string flags : {"-ksp_type cg -pc_type conjure ", "-ksp_type conjure -pc_type gamg "}) {
    const auto iterations = [&](bool given) {
      const Solve solve(system, flags + added_flags);
      must(KSPReset(solve.ksp));
      must(KSPSetOperators(solve.ksp, a, a));
      must(KSPSetFromOptions(solve.ksp));
      if (given) must(PCSetCoordinates(solve.pc(), 2, (last - first) / 2, at.data()));
      must(KSPSolve(solve.ksp, b, x));
      EXPECT(solve.reason() > 0);
      return solve.iterations();
    };
    EXPECT(3 * iterations(true) < 2 * iterations(false));
  }
}

inline void run_pc_cases() {
  for (void (*const run)() : {inside_methods, same_as_petscs, in_a_fieldsplit, coordinates}) run();
}

}  // namespace test
