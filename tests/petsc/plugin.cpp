// The plug-in against PETSc's own solvers, from a plain PETSc program that gets it by -dll_append.
// CONJURE_TEST_FLAGS adds flags to every KSP of type conjure. With -once it only solves one system, as the
// command line says.
#include <petscsnes.h>

#include <algorithm>
#include <limits>

#include "fields.hpp"
#include "liberties.hpp"
#include "on_gpu.hpp"
#include "ordinary.hpp"
#include "pc.hpp"

namespace test {
namespace {

void compare(const System& system, const std::string& flags = "") {
  run_both({system, ours(flags)}, {system, theirs(flags)});
}

void stopping() {
  const System system;
  for (const char* flags :
       {"", "-pc_type none", "-ksp_rtol 1e-7", "-ksp_rtol 0 -ksp_atol 1e-3", "-ksp_max_it 5",
        "-ksp_max_it 5 -ksp_converged_maxits", "-ksp_norm_type unpreconditioned", "-ksp_norm_type natural",
        "-ksp_initial_guess_nonzero", "-ksp_initial_guess_nonzero -ksp_norm_type natural", "-ksp_knoll",
        "-ksp_converged_use_initial_residual_norm",
        "-ksp_initial_guess_nonzero -ksp_converged_use_initial_residual_norm"})
    compare(system, flags);
  run_both({system, ours("-conjure_ksp_type pipecg")}, {system, theirs()});

  const Solve stagnant(system, ours("-ksp_rtol 1e-30"));
  stagnant.run();
  EXPECT(stagnant.reason() == KSP_DIVERGED_BREAKDOWN);
  EXPECT(stagnant.shows("stagnated"));
  EXPECT(says(error_of({system, ours("-ksp_max_it 2 -ksp_error_if_not_converged")}), "DIVERGED_ITS"));
}

void layouts() {
  const int rank = rank_in(PETSC_COMM_WORLD);
  const int size = size_of(PETSC_COMM_WORLD);
  compare(System({.own_rows = rank == size - 1 ? 64 : 0}));
  compare(System({.own_rows = rank == 0 ? 64 : 0}));
  compare(System({.block_size = 2, .type = MATBAIJ}));
  compare(System({.comm = PETSC_COMM_SELF, .side = 7 + rank}));
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(PETSC_COMM_WORLD, rank % 2, -rank, &half);
  compare(System({.comm = half, .side = 7 + rank % 2}));
  MPI_Comm_free(&half);
}

void changing_matrix() {
  const System system;
  const Solve own(system, ours());
  const Solve reference(system, theirs());
  const Solve beside(system, ours("-pc_type none -conjure_mat_type ell"));
  const Solve beside_reference(system, theirs("-pc_type none"));
  const auto step = [&](const std::string& taken) {
    run_both(own, reference);
    run_both(beside, beside_reference);
    EXPECT(own.shows(taken));
  };
  step("patterns 1, updates of values 0");
  fill(system.b, 0.4);
  step("patterns 1, updates of values 0");
  must(MatShift(system.a, 1));
  step("patterns 1, updates of values 1");
  if (rank_in(system.comm) == 0) system.link(0, 3, 2, 0);  // one rank's pattern only
  assemble(system.a);
  step("patterns 2, updates of values 1");

  OwnedMat twin;
  must(MatDuplicate(system.a, MAT_COPY_VALUES, twin.out()));
  must(MatShift(twin, 2));
  for (const Solve* solve : {&own, &reference}) must(KSPSetOperators(solve->ksp, twin, twin));
  step("patterns 2, updates of values 2");
  for (const Solve* solve : {&own, &reference}) must(KSPReset(solve->ksp));
  for (const Solve* solve : {&own, &reference}) must(KSPSetOperators(solve->ksp, system.a, system.a));
  step("patterns 1, updates of values 0");

  if (rank_in(system.comm) == 0) system.link(0, 1, 2, 0);
  EXPECT(says(error_of(own), "not assembled"));
  assemble(system.a);
}

void values_changed_in_place() {
  const System system;
  const Solve own(system, ours("-pc_type none"));
  const Solve reference(system, theirs("-pc_type none"));
  Mat block = nullptr;
  double* values = nullptr;
  must(MatGetDiagonalBlock(system.a, &block));
  must(MatSeqAIJGetArray(block, &values));
  double& corner = values[0];
  must(MatSeqAIJRestoreArray(block, &values));
  run_both(own, reference);
  if (rank_in(system.comm) == 0) corner *= 2;
  run_both(own, reference);
  EXPECT(own.shows("patterns 1, updates of values 1"));
}

void null_space() {
  const System system({.shift = 0});
  OwnedVec unit;
  must(VecDuplicate(system.b, unit.out()));
  must(VecSet(unit, 1.0 / 8));
  OwnedNullSpace constant;
  OwnedNullSpace spanned;
  must(MatNullSpaceCreate(system.comm, PETSC_TRUE, 0, nullptr, constant.out()));
  must(MatNullSpaceCreate(system.comm, PETSC_FALSE, 1, unit.out(), spanned.out()));
  must(MatNullSpaceRemove(constant, system.b));
  const Solve own(system, ours("-ksp_norm_type natural"));
  const Solve reference(system, theirs("-ksp_norm_type natural"));
  for (const OwnedNullSpace* space : {&constant, &spanned}) {
    must(MatSetNullSpace(system.a, *space));
    run_both(own, reference);
    const Solve preconditioned(system, ours());  // the one norm that is not quite PETSc's here
    preconditioned.run();
    EXPECT(preconditioned.reason() == KSP_CONVERGED_RTOL && distance(preconditioned.x, reference.x) < 1e-4);
  }
  must(MatSetNullSpace(system.a, nullptr));
  must(MatShift(system.a, 1));
  run_both(own, reference);

  const auto remove_mean = [](MatNullSpace, Vec v, void*) {
    PetscScalar sum = 0;
    PetscCall(VecSum(v, &sum));
    return VecShift(v, -sum / 64);
  };
  OwnedNullSpace function;
  must(MatNullSpaceCreate(system.comm, PETSC_FALSE, 0, nullptr, function.out()));
  must(MatNullSpaceSetFunction(function, remove_mean, nullptr));
  must(MatShift(system.a, -1));
  must(MatSetNullSpace(system.a, function));
  run_both(own, reference);
  EXPECT(own.shows("the null space is a function"));
}

void monitors() {
  const System system;
  const Solve own(system, ours());
  std::vector<double> heard;
  const auto monitor = [](KSP ksp, PetscInt iteration, PetscReal norm, void* into) {
    auto& norms = *static_cast<std::vector<double>*>(into);
    PetscInt current = -1;
    PetscCall(KSPGetIterationNumber(ksp, &current));
    EXPECT(iteration == std::ssize(norms) && current == iteration);
    norms.push_back(norm);
    return PetscBarrier(reinterpret_cast<PetscObject>(ksp));  // hangs unless every rank is called
  };
  must(KSPMonitorSet(own.ksp, monitor, &heard, nullptr));
  run_both(own, {system, theirs()});
  EXPECT(heard == own.history());

  Vec solution = nullptr;
  must(KSPBuildSolution(own.ksp, nullptr, &solution));
  EXPECT(distance(solution, own.x) == 0);
}

void options() {
  const System system;
  const Solve own(system, ours("-conjure_mat_type ell -conjure_mat_compress 0 -conjure_space host"));
  must(KSPSetFromOptions(own.ksp));
  EXPECT(own.shows("not set up"));
  own.run();
  EXPECT(own.shows("type: ell"));
  PetscBool used = PETSC_FALSE;
  must(PetscOptionsUsed(nullptr, (own.prefix + "conjure_mat_compress").c_str(), &used));
  EXPECT(used == PETSC_TRUE);
  must(PetscOptionsSetValue(nullptr, ("-" + own.prefix + "conjure_mat_type").c_str(), "csr"));
  own.run();
  EXPECT(own.shows("type: csr"));

  const Solve misspelt(system, ours("-conjure_mat_typo csr"));
  EXPECT(says(error_of(misspelt), "the nearest is -" + misspelt.prefix + "conjure_mat_type"));
  EXPECT(says(error_of({system, ours("-conjure_mat_type dense")}), "conjure_mat_type cannot be 'dense'"));
  const std::string no_gpu = error_of({system, ours("-conjure_space cuda")});
  EXPECT(no_gpu.empty() || says(no_gpu, "-space cuda needs a GPU"));
  EXPECT(says(error_of({system, ours("-conjure_ksp_rtol 1e-3")}), "the KSP decides"));
}

void scaling() {
  const System system;
  const std::string flags = "-pc_type none -ksp_diagonal_scale -ksp_diagonal_scale_fix";
  const Solve own(system, ours(flags));
  const Solve reference(system, theirs(flags));
  run_both(own, reference);
  run_both(own, reference);
}

void not_finite() {
  const System system;
  const Solve own(system, ours());
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const auto set_corner = [&](double value) {
    must(MatSetValue(system.a, 63, 63, value, INSERT_VALUES));
    assemble(system.a);
  };
  set_corner(nan);
  own.run();
  EXPECT(own.reason() == KSP_DIVERGED_NANORINF);
  set_corner(30);
  must(VecSetValue(system.b, 63, nan, INSERT_VALUES));
  must(VecAssemblyBegin(system.b));
  must(VecAssemblyEnd(system.b));
  own.run();
  EXPECT(own.reason() == KSP_DIVERGED_NANORINF);
  fill(system.b, 0.7);
  run_both(own, {system, theirs()});
}

/// Solves A x + x³ = b into x, and returns the Newton steps and the linear iterations.
std::pair<PetscInt, PetscInt> newton_solve(System& system, const std::string& flags, Vec x) {
  const auto function = [](SNES, Vec u, Vec f, void* given) {
    PetscCall(VecPointwiseMult(f, u, u));
    PetscCall(VecPointwiseMult(f, f, u));
    return MatMultAdd(static_cast<System*>(given)->a, u, f, f);
  };
  const auto derivative = [](SNES, Vec u, Mat operation, Mat j, void* given) {
    OwnedVec d;
    PetscCall(VecDuplicate(u, d.out()));
    PetscCall(VecPointwiseMult(d, u, u));
    PetscCall(VecScale(d, 3));
    PetscCall(MatCopy(static_cast<System*>(given)->a, j, SAME_NONZERO_PATTERN));
    PetscCall(MatDiagonalSet(j, d, ADD_VALUES));
    assemble(operation);
    return PetscErrorCode{};
  };
  context = flags;
  OwnedMat jacobian;
  Owned<SNES, SNESDestroy> snes;
  must(MatDuplicate(system.a, MAT_COPY_VALUES, jacobian.out()));
  must(SNESCreate(system.comm, snes.out()));
  must(SNESSetOptionsPrefix(snes, prefixed(flags + " -snes_error_if_not_converged").c_str()));
  must(SNESSetFunction(snes, nullptr, function, &system));
  must(SNESSetJacobian(snes, jacobian, jacobian, derivative, &system));
  must(SNESSetFromOptions(snes));
  must(VecSet(x, 1));
  must(SNESSolve(snes, system.b, x));
  std::pair<PetscInt, PetscInt> counts;
  must(SNESGetIterationNumber(snes, &counts.first));
  must(SNESGetLinearSolveIterations(snes, &counts.second));
  return counts;
}

void newton() {
  System system;
  OwnedVec x;
  OwnedVec wanted;
  must(MatCreateVecs(system.a, x.out(), wanted.out()));
  for (const char* flags :
       {"", "-snes_ksp_ew", "-snes_lag_jacobian 2", "-snes_lag_preconditioner 2 -pc_type none"}) {
    const auto counts = newton_solve(system, theirs(flags), wanted);
    EXPECT(counts.first > 2);
    EXPECT(newton_solve(system, ours(flags), x) == counts);
    EXPECT(distance(x, wanted) < 1e-9);
  }
  for (const std::string type : {"-ksp_type conjure ", "-pc_type conjure "}) {
    for (const char* flags :
         {"-snes_mf_operator", "-snes_mf", "-snes_lag_preconditioner 2", "-snes_type newtontr"}) {
      newton_solve(system, type + added_flags + " " + flags, x);
      EXPECT(distance(x, wanted) < 1e-6);
    }
  }
}

PetscInt levels(PC pc) {
  PetscInt count = 0;
  must(PCMGGetLevels(pc, &count));
  return count;
}

void standing_in() {
  const System system;
  const Solve reference(system, theirs());
  const Solve own(system, ours("-pc_type gamg -pc_gamg_coarse_eq_limit 10 -conjure_pc_type jacobi"));
  for (int step = 0; step < 2; ++step) {
    must(MatShift(system.a, 0.25));
    must(KSPSetOperators(own.ksp, system.a, system.a));
    run_both(own, reference);
    EXPECT(own.shows("not built"));
  }
  EXPECT(own.shows("conjure's jacobi stands in for the PC of type gamg"));
  must(PCApply(own.pc(), own.b, own.x));
  must(PCApply(reference.pc(), own.b, reference.x));
  EXPECT(distance(own.x, reference.x) < 1e-15);
  must(KSPSetType(own.ksp, KSPCG));
  must(KSPSolve(own.ksp, own.b, own.x));
  EXPECT(levels(own.pc()) > 1 && own.reason() > 0 && own.iterations() < reference.iterations());
  must(KSPSetType(own.ksp, "conjure"));
  run_both(own, reference);
  must(KSPSetType(own.ksp, KSPCG));
  must(KSPSolve(own.ksp, own.b, own.x));
  EXPECT(own.reason() > 0 && own.iterations() < reference.iterations());

  // Setting up either of these would be an error.
  run_both({system, ours("-pc_type shell -conjure_pc_type jacobi")}, reference);
  run_both({system, ours("-pc_type lu -pc_factor_mat_solver_type absent -conjure_pc_type jacobi")},
           reference);
#ifdef PETSC_HAVE_HYPRE
  run_both({system, ours("-pc_type hypre -conjure_pc_type jacobi")}, reference);
#endif
}

void point_blocks() {
  compare(System({.block_size = 2}), "-pc_type pbjacobi");
  compare(System({.block_size = 4, .type = MATBAIJ}), "-pc_type pbjacobi");
}

void multigrid() {
  const System system({.side = 40, .block_size = 2, .shift = 0.01});
  const Solve jacobi(system, theirs("-ksp_rtol 1e-10"));
  jacobi.run();
  const auto check = [&](const std::string& type) {
    const Solve own(system, ours("-ksp_rtol 1e-10 -pc_type " + type));
    own.run();
    EXPECT(own.reason() == KSP_CONVERGED_RTOL && own.iterations() < jacobi.iterations() / 2);
    EXPECT(distance(own.x, jacobi.x) < 1e-6);
    EXPECT(own.shows("conjure's multigrid stands in for the PC of type " + type));
    EXPECT(own.shows("not built"));
  };
  check(PCGAMG);
#ifdef PETSC_HAVE_HYPRE
  check(PCHYPRE);
#endif
  OwnedNullSpace near;
  must(MatNullSpaceCreate(system.comm, PETSC_TRUE, 0, nullptr, near.out()));
  must(MatSetNearNullSpace(system.a, near));
  check(PCGAMG);
}

void sides() {
  const System system({.wind = 2});
  for (const std::string method : {"gmres", "fgmres", "bcgs"}) {
    for (const std::string flags : {"", "-ksp_pc_side right", "-ksp_norm_type unpreconditioned"}) {
      const Solve reference(system, theirs("-ksp_type " + (method + " ").append(flags)));
      const Solve own(system, ours("-conjure_ksp_type " + (method + " ").append(flags)));
      reference.run();
      own.run();
      EXPECT(own.get(KSPGetPCSide) == reference.get(KSPGetPCSide));
      EXPECT(own.get(KSPGetNormType) == reference.get(KSPGetNormType));
      EXPECT(own.reason() == reference.reason() && std::abs(own.iterations() - reference.iterations()) <= 1);
      EXPECT(close(own.history().at(0), reference.history().at(0)));
      EXPECT(distance(own.x, reference.x) < 1e-3);
    }
  }
}

/// A penalty ties the first two unknowns to values and to each other, and fills the norm of b.
void heavy_rows() {
  const System system({.side = 20});
  const PetscInt both[] = {0, 1};
  const double penalty[] = {2e12, 1e12, 1e12, 2e12};
  if (rank_in(system.comm) == 0) must(MatSetValues(system.a, 2, both, 2, both, penalty, ADD_VALUES));
  assemble(system.a);
  OwnedVec exact;
  must(VecDuplicate(system.b, exact.out()));
  fill(exact, 0.01);
  must(MatMult(system.a, exact, system.b));
  for (const char* flags :
       {"-pc_type jacobi", "-pc_type none -ksp_max_it 5000", "-pc_type conjure",
        "-pc_type jacobi -conjure_ksp_type fgmres", "-pc_type asm -conjure_ksp_type fgmres"}) {
    const Solve solve(system, ours(std::string("-ksp_rtol 1e-8 ") + flags));
    solve.run();
    EXPECT(solve.reason() > 0 ? distance(solve.x, exact) < 1e-4
                              : solve.given.find("none") != std::string::npos);
  }
  const Solve named(system, ours("-ksp_rtol 1e-8 -ksp_norm_type unpreconditioned"));
  named.run();
  EXPECT(named.reason() > 0 && distance(named.x, exact) > 0.1);
}

/// Two bodies that do not touch, of which one is far smaller in these units.
void small_field() {
  const System body({.side = 20, .shift = 0.01});
  OwnedMat identity;
  must(MatDuplicate(body.a, MAT_DO_NOT_COPY_VALUES, identity.out()));
  must(MatShift(identity, 1));
  Mat blocks[] = {identity, nullptr, nullptr, body.a};
  OwnedMat both;
  must(MatCreateNest(body.comm, 2, nullptr, 2, nullptr, blocks, both.out()));
  IS sets[2];
  must(MatNestGetISs(both, sets, nullptr));
  OwnedVec b;
  OwnedVec x;
  must(MatCreateVecs(both, x.out(), b.out()));
  must(VecSet(b, 1));
  must(VecScale(body.b, 1e-12));
  must(VecISCopy(b, sets[1], SCATTER_FORWARD, body.b));
  for (const char* flags : {"", "-ksp_monitor_true_residual :/dev/null"}) {
    const Solve own(body, ours(std::string("-ksp_rtol 1e-9 ") + flags));
    must(KSPReset(own.ksp));
    must(KSPSetOperators(own.ksp, both, both));
    must(KSPSetFromOptions(own.ksp));
    must(KSPSolve(own.ksp, b, x));
    must(VecISCopy(x, sets[1], SCATTER_REVERSE, own.x));
    EXPECT(own.reason() > 0 ? has_solved(own, body.a) : *flags != '\0');
  }
}

void solve_once() {
  const System system;
  const Solve solve(system, "");
  must(KSPSetOptionsPrefix(solve.ksp, nullptr));
  solve.run();
}

void run_cases() {
  for (void (*const run)() :
       {stopping, layouts, changing_matrix, values_changed_in_place, null_space, monitors, options, scaling,
        not_finite, newton, standing_in, point_blocks, multigrid, sides, heavy_rows, small_field}) {
    run();
  }
  run_ordinary_cases();
  run_pc_cases();
  run_field_cases();
  run_liberties();
}

}  // namespace
}  // namespace test

int main(int argc, char** argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  PetscBool once = PETSC_FALSE;
  PetscCall(PetscOptionsHasName(nullptr, nullptr, "-once", &once));
  PetscBool gpu = PETSC_FALSE;
  PetscCall(PetscOptionsHasName(nullptr, nullptr, "-on_gpu", &gpu));
  bool skipped = false;
  if (const char* flags = std::getenv("CONJURE_TEST_FLAGS")) test::added_flags = flags;
  if (once == PETSC_TRUE) {
    test::solve_once();
  } else if (gpu == PETSC_TRUE) {
    skipped = !test::run_gpu_cases(test::added_flags.find("solver_ranks 1") == std::string::npos);
  } else {
    test::run_cases();
  }
  PetscCall(PetscFinalize());
  return test::failures > 0 ? 1 : skipped ? 77 : 0;
}
