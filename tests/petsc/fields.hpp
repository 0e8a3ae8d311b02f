// The index sets and the gradient that a program has given its PC.
#pragma once

#include "support.hpp"

namespace test {

/// Gives the system another matrix, from the entries that the first rank adds.
inline void replace_matrix(System& system, PetscInt rows, const auto& add_entries) {
  must(MatDestroy(system.a.out()));
  must(VecDestroy(system.b.out()));
  must(MatCreateAIJ(system.comm, PETSC_DECIDE, PETSC_DECIDE, rows, rows, 12, nullptr, 12, nullptr,
                    system.a.out()));
  if (rank_in(system.comm) == 0)
    add_entries(
        [&](PetscInt i, PetscInt j, double value) { must(MatSetValue(system.a, i, j, value, ADD_VALUES)); });
  assemble(system.a);
  must(MatCreateVecs(system.a, nullptr, system.b.out()));
  fill(system.b, 0.7);
}

/// Flow on a staggered grid, with the three unknowns of each cell together.
inline void index_sets() {
  constexpr PetscInt n = 24;
  System system({.side = 2});
  replace_matrix(system, 3 * n * n, [](const auto& add) {
    for (PetscInt row = 0; row < 3 * n * n; ++row) {
      const PetscInt cell = row / 3;
      add(row, row, row % 3 == 2 ? 0 : 4);
      if (row % 3 == 2) continue;
      add(row, 3 * cell + 2, -1);
      add(3 * cell + 2, row, -1);
      for (const PetscInt step : {PetscInt{1}, n}) {
        if (cell / step % n == n - 1) continue;
        add(row, row + 3 * step, -1);
        add(row + 3 * step, row, -1);
        if ((step == 1) != (row % 3 == 0)) continue;
        add(row, 3 * (cell + step) + 2, 1);
        add(3 * (cell + step) + 2, row, 1);
      }
    }
  });
  PetscInt first = 0;
  PetscInt last = 0;
  must(MatGetOwnershipRange(system.a, &first, &last));
  for (const bool sets_up : {false, true}) {
    const Solve own(system, "-ksp_type conjure -ksp_rtol 1e-8 -conjure_pc_auto_direct false " + added_flags);
    must(PCSetType(own.pc(), PCFIELDSPLIT));
    must(PCFieldSplitSetType(own.pc(), PC_COMPOSITE_SCHUR));
    must(PCFieldSplitSetSchurPre(own.pc(), PC_FIELDSPLIT_SCHUR_PRE_SELFP, nullptr));
    for (const bool pressure : {false, true}) {
      std::vector<PetscInt> rows;
      for (PetscInt i = first; i < last; ++i) {
        if ((i % 3 == 2) == pressure) rows.push_back(i);
      }
      Owned<IS, ISDestroy> set;
      must(ISCreateGeneral(system.comm, static_cast<PetscInt>(rows.size()), rows.data(), PETSC_COPY_VALUES,
                           set.out()));
      must(PCFieldSplitSetIS(own.pc(), pressure ? "p" : "u", set));
    }
    must(KSPSetFromOptions(own.ksp));
    if (sets_up) {
      Mat complement = nullptr;
      must(KSPSetUp(own.ksp));
      must(PCFieldSplitSchurGetS(own.pc(), &complement));
      EXPECT(complement != nullptr);
    } else {
      own.run();
      EXPECT(has_solved(own, system.a) && own.iterations() <= 45);
      EXPECT(own.shows("576 constraints, by the caller's fields"));
    }
    PetscInt count = 0;
    KSP* parts = nullptr;
    must(PCFieldSplitGetSubKSP(own.pc(), &count, &parts));
    EXPECT(count == 2);
    must(PetscFree(parts));
  }
}

#ifdef PETSC_HAVE_HYPRE
/// curl curl + a little, on the edges of a grid.
inline void gradient() {
  constexpr PetscInt n = 30;
  constexpr PetscInt edges = 2 * n * (n - 1);
  const auto edge = [](PetscInt axis, PetscInt along, PetscInt across) {
    return (axis * n + across) * (n - 1) + along;
  };
  System system({.side = 2});
  OwnedMat g;
  must(MatCreateAIJ(system.comm, PETSC_DECIDE, PETSC_DECIDE, edges, n * n, 2, nullptr, 2, nullptr, g.out()));
  replace_matrix(system, edges, [&](const auto& add) {
    for (PetscInt v = 0; v < n * n; ++v) {
      const PetscInt x = v % n;
      const PetscInt y = v / n;
      for (const PetscInt axis : {0, 1}) {
        if ((axis == 0 ? x : y) == n - 1) continue;
        const PetscInt e = axis == 0 ? edge(0, x, y) : edge(1, y, x);
        must(MatSetValue(g, e, v, -1, INSERT_VALUES));
        must(MatSetValue(g, e, v + (axis == 0 ? 1 : n), 1, INSERT_VALUES));
        add(e, e, 0.01);
      }
      const PetscInt around[] = {edge(0, x, y), edge(1, y, x + 1), edge(0, x, y + 1), edge(1, y, x)};
      for (int k = 0; k < 16 && x < n - 1 && y < n - 1; ++k)
        add(around[k / 4], around[k % 4], k / 8 == k % 4 / 2 ? 1 : -1);
    }
  });
  assemble(g);
  PetscInt first = 0;
  PetscInt last = 0;
  must(MatGetOwnershipRangeColumn(g, &first, &last));
  std::vector<PetscReal> at;
  for (PetscInt v = first; v < last; ++v)
    at.insert(at.end(), {static_cast<double>(v % n), std::floor(static_cast<double>(v) / n)});
  OwnedVec along[2];
  for (PetscInt axis = 0; axis < 2; ++axis) {
    must(VecDuplicate(system.b, along[axis].out()));
    for (PetscInt e = 0; e < edges; ++e)
      must(VecSetValue(along[axis], e, 2 * e / edges == axis ? 1 : 0, INSERT_VALUES));
    must(VecAssemblyBegin(along[axis]));
    must(VecAssemblyEnd(along[axis]));
  }
  for (const bool by_coordinates : {true, false}) {
    const Solve own(system, "-ksp_type conjure -ksp_rtol 1e-8 -conjure_pc_auto_direct false " + added_flags);
    must(PCSetType(own.pc(), PCHYPRE));
    must(PCHYPRESetType(own.pc(), "ams"));
    must(PCHYPRESetDiscreteGradient(own.pc(), g));
    must(by_coordinates ? PCSetCoordinates(own.pc(), 2, last - first, at.data())
                        : PCHYPRESetEdgeConstantVectors(own.pc(), along[0], along[1], nullptr));
    own.run();
    EXPECT(has_solved(own, system.a) && own.iterations() <= 15);
    EXPECT(own.shows("ams, on 900 vertices"));
  }
}
#endif

inline void run_field_cases() {
  index_sets();
#ifdef PETSC_HAVE_HYPRE
  gradient();
#endif
}

}  // namespace test
