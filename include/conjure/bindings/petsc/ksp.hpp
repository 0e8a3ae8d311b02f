// The methods of the KSP type `conjure`. A solve runs in our engine wherever it can. Otherwise a method of
// PETSc's iterates, with our preconditioner or with the program's own.
#pragma once

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "conjure/bindings/petsc/engines.hpp"
#include "conjure/bindings/petsc/guess.hpp"
#include "conjure/bindings/petsc/guest.hpp"
#include "conjure/bindings/petsc/stand_in.hpp"
#include "conjure/bindings/petsc/stopping.hpp"

namespace conjure::detail::petsc {

template <class T>
class Ksp : Immovable {
 public:
  Ksp(KSP ksp, ChooseEngine<T> choose)
      : ksp_(ksp),
        engines_(comm_of(ksp), choose),
        stand_in_({[this] { engines_.outdate(); }, [this](PC held) { return held == ksp_->pc; },
                   [this](Vec r, Vec z, bool transposed) { precondition(r, z, transposed); },
                   [this] { keep_pc("the program uses its parts"); }}),
        guest_(ksp) {
    offer_norms(ksp, sides());
    keep_structure<T>(pc());
  }

  template <class Items>
  void set_from_options(Items items) {
    const std::optional<Sides> before = sides();
    flags_.read(object(ksp_));
    if (sides() != before) offer_norms(ksp_, sides());
    guest_.set_from_options(items, flags_.options().integer("-ksp_gmres_restart"));
    // Recent versions read the PC's flags only after this, and its new type would lose the next hook.
    const std::optional<std::string> named = option_of(object(pc()), "-pc_type");
    if (!is_true(ksp_->skippcsetfromoptions) && (named || type_of(pc()) == "unset"))
      call(named ? PCSetType(pc(), named->c_str()) : PCSetFromOptions(pc()));
    keep_structure<T>(pc());
    unnamed_type_ = named ? "" : type_of(pc());
    tells_cause_ = option_of(object(ksp_), "-ksp_converged_reason").has_value();
  }

  /// A matrix that is not final yet is left to the solve, and so are new values, which it must look at
  /// anyway.
  void set_up() {
    const bool first = ksp_->setupstage == KSP_SETUP_NEW;
    if (first) guest_.reset();
    plan();
    engines_.outdate();
    if (first && ours_ && !scales_matrix(ksp_) && are_assembled()) follow(is_true(ksp_->transpose_solve));
  }

  /// PETSc sets a KSP up only after KSPSetOperators, but anything may have changed since the last solve.
  void solve() {
    Mirror<T>* mirror = begin_solve();
    if (why_slower_.empty()) {
      solve_in(*mirror);
    } else {
      solve_on_host();
    }
    if (original_pc_may_help()) try_original_pc();
    if (ksp_->reason > 0) message_.clear();
    if (message_.empty()) return;
    call(PetscInfo(ksp_, "%s\n", message_.c_str()));
    if (tells_cause_) call(PetscPrintf(comm_of(ksp_), "conjure: %s\n", message_.c_str()));
  }

  /// KSPMatSolve. Whatever is out of the ordinary, a column that fails included, is left to a solve for each.
  void solve_block(Mat b, Mat x) {
    const bool transposed = is_true(ksp_->transpose_solve);
    Mirror<T>* mirror = begin_solve();
    std::vector<Result> results;
    if (why_slower_.empty() && ksp_->numbermonitors == 0 && !scales_matrix(ksp_)) {
      read_settings(ksp_, mirror->settings());
      results = mirror->solve(b, x);
    }
    KSPConvergedReason worst = KSP_CONVERGED_ITERATING;
    PetscInt most = 0;
    std::size_t k = 0;
    for_each_column(b, x, [&](Vec in, Vec out) {
      if (!results.empty()) write_outcome(ksp_, results[k++]);
      if (results.empty() || ksp_->reason < 0)
        call((transposed ? KSPSolveTranspose : KSPSolve)(ksp_, in, out));
      if (worst >= 0) worst = ksp_->reason;
      most = greater(most, ksp_->its);
      return true;
    });
    ksp_->its = most;
    ksp_->reason = worst;
  }

  /// PETSc's default would apply a right preconditioner once more.
  void build_solution(Vec into, Vec* solution) const {
    if (into != nullptr) call(VecCopy(ksp_->vec_sol, into));
    if (solution != nullptr) *solution = into != nullptr ? into : ksp_->vec_sol;
  }

  /// Calls the guest's method for an estimate. Our engine keeps none, so they cost only when asked for.
  template <class Method, class... Arguments>
  void estimate(Method _KSPOps::* method, Arguments... arguments) {
    const auto ask = [&](const _KSPOps& methods) {
      if (methods.*method == nullptr) refuse(guest_.type(), " has no such estimate; take cg or gmres");
      call((methods.*method)(ksp_, arguments...));
    };
    if (!why_slower_.empty()) return ask(guest_.methods());
    if (ksp_->vec_sol == nullptr) fail("estimates need a solve before them");
    guest_.become(method_on_host());
    guest_.rehearse(ask);
  }

  void view(PetscViewer viewer) const {
    const std::string theirs = type_of(pc());
    if (!why_slower_.empty())
      print(viewer,
            text("the slower way: PETSc's ", guest_.type(), " iterates on the host, since ", why_slower_));
    if (!ours_ && !why_slower_.empty()) return;
    if (ours_ && (theirs != ours_->name || ours_->reads == Reads::entries))
      print(viewer, text("conjure's ", ours_->noun, " stands in for the PC of type ", theirs));
    if (ours_ && is_true(pc()->reusepreconditioner) && pc()->mat == pc()->pmat)
      print(viewer, "it follows the matrix that it shares with the solve, though the PC is to be reused");
    print(viewer, engines_.description(why_slower_.empty()));
    print(viewer, last_solve_lines(inconsistency_, message_));
  }

  void reset() {
    engines_.reset();
    stand_in_.release();
    guest_.reset();
    ours_.reset();
    kept_.reset();
    not_definite_ = has_other_product_ = false;
    why_slower_.clear();
    message_.clear();
  }

 private:
  /// Why a PC that we could stand in for is built after all.
  struct Kept {
    std::string type;
    std::string why;
  };

  /// Whether KSPSetUp is yet to scale the matrix in place. Not every PETSc has -ksp_diagonal_scale.
  static bool scales_matrix([[maybe_unused]] const auto* ksp) {
    if constexpr (requires { ksp->dscale; }) return is_true(ksp->dscale);
    return false;
  }

  static bool scales_vectors([[maybe_unused]] const auto* pc) {
    if constexpr (requires { pc->diagonalscale; }) return is_true(pc->diagonalscale);
    return false;
  }

  PC pc() const {
    PC found = nullptr;
    call(KSPGetPC(ksp_, &found));
    return found;
  }

  /// Those of a method that was given. A word that is none is left for the engine to refuse.
  std::optional<Sides> sides() const {
    for (const MethodKind& kind : Methods::kinds()) {
      if (flags_.word("ksp_type") == kind.name) return kind.sides;
    }
    return std::nullopt;
  }

  bool are_assembled() const {
    return (!has_entries(pc()->mat) || is_assembled(pc()->mat)) &&
           (pc()->pmat == pc()->mat || !has_entries(pc()->pmat) || is_assembled(pc()->pmat));
  }

  /// Null where the program's own PC is built.
  Mirror<T>* begin_solve() {
    message_.clear();
    inconsistency_ = 0;
    plan();
    if (ours_ && !are_assembled()) fail("the matrix is not assembled");
    engines_.outdate();
    return ours_ ? &follow(is_true(ksp_->transpose_solve)) : nullptr;
  }

  void keep_pc(std::string why) { kept_ = {type_of(pc()), std::move(why)}; }

  /// Chooses the preconditioner, and the way.
  void plan() {
    Mat a = nullptr;
    Mat p = nullptr;
    call(KSPGetOperators(ksp_, &a, &p));
    choose_preconditioner(a, p);
    why_slower_ = why_slower(a);
    why_slower_.empty() ? guess_.hold(ksp_) : guess_.release();
    if (ours_) return stand_in(a, p);
    stand_in_.release();
    engines_.reset();
  }

  /// Leaves `ours_` empty where the program's PC is to be built.
  void choose_preconditioner(Mat a, Mat p) {
    if (kept_ && kept_->type != type_of(pc())) kept_.reset();
    // A program may ask for the blocks on some ranks only.
    if (on_any_rank(comm_of(ksp_), kept_.has_value()) && !kept_) keep_pc("the program uses its parts");
    const bool keeps = kept_ || stand_in_.is_taken_by_another(pc()) || ksp_->pc_side == PC_SYMMETRIC;
    const bool built = static_cast<bool>(pc()->setupcalled);
    if (type_of(pc()) == PCFIELDSPLIT && !built) keep_fields<T>(pc());
    const bool in_use = !StandIn::is_held(pc()) && (built || ksp_->vec_sol == nullptr);
    ours_ = keeps ? std::nullopt
                  : choose_stand_in(pc(), flags_, type_of(pc()) != unnamed_type_ && type_of(pc()) != "unset",
                                    in_use);
    if (ours_ && ours_->reads != Reads::nothing && !has_entries(p))
      refuse(flags_.full("pc_type"), " ", ours_->name, " needs a Pmat with entries, not one of type ",
             type_of(p));
    if (ours_ && ours_->reads == Reads::nothing && !has_entries(a) && type_of(pc()) == PCNONE) ours_.reset();
  }

  /// Why our engine cannot iterate, or nothing.
  std::string why_slower(Mat a) const {
    MatNullSpace space = null_space_of(a, is_true(ksp_->transpose_solve));
    const char* need = need_of_host(ksp_);
    if (kept_) return text("PETSc's PC is built, as ", kept_->why);
    if (!has_entries(a)) return text("the operator is of type ", type_of(a));
    if (!ours_) return text("conjure cannot stand in for this PC of type ", type_of(pc()));
    if (has_other_product_) return "MatMult is not the product with the matrix's entries";
    if (space != nullptr && space->remove != nullptr) return "the null space is a function";
    if (scales_vectors(pc())) return "of PCSetDiagonalScale";
    return need != nullptr ? need : "";
  }

  /// Puts `ours_` in the place of the PC.
  void stand_in(Mat a, Mat p) {
    if (type_of(pc()) == "unset") {  // PCSetUp would choose one, and build it
      call(PCSetType(pc(), is_factorable(p) ? PCBJACOBI : PCNONE));
      unnamed_type_ = type_of(pc());
      keep_structure<T>(pc());
    }
    // These two cost nothing until they are applied, and are faster on the host than ours through a GPU.
    if (ours_->reads <= Reads::diagonal && type_of(pc()) == ours_->name) {
      stand_in_.release();
    } else {
      stand_in_.hold(pc());
    }
    engines_.configure(implied_flags(has_entries(a) && !has_other_product_), *ours_, pc());
  }

  Flags implied_flags(bool solves) const {
    Flags flags = flags_;
    flags.imply("ksp_type", solves ? "auto" : "gmres");
    if (guess_.is_held()) flags.imply("ksp_guess_type", "fischer");
    if (guest_.restart() != GmresOptions{}.restart)
      flags.imply("ksp_gmres_restart", text(lesser<Index>(guest_.restart(), max_restart)));
    if (solves && sides() != Sides::none) flags.imply("ksp_norm_type", norm_name(norm_of(ksp_)));
    return flags;
  }

  /// After `plan`, which it repeats if the product has proved to be another, or the same again.
  Mirror<T>& follow(bool transposed) {
    Mirror<T>& mirror = follow_as_planned(transposed);
    if (mirror.is_faithful() != has_other_product_) return mirror;
    has_other_product_ = !has_other_product_;
    plan();
    return follow_as_planned(transposed);
  }

  Mirror<T>& follow_as_planned(bool transposed) {
    Mat a = pc()->mat;
    Mat p = pc()->pmat;
    Sources sources{has_entries(a) ? a : p};
    if (sources.a != p && ours_->reads != Reads::nothing) sources.p = p;
    sources.probes = sources.a == a;
    sources.keeps_p = is_true(pc()->reusepreconditioner);
    if (why_slower_.empty()) sources.null_space = null_space_of(a, transposed);
    return engines_.follow(sources, pc(), transposed,
                           why_slower_.empty() ? Goal::linear_solves : Goal::preconditioning);
  }

  void precondition(Vec r, Vec z, bool transposed) {
    const bool turned = is_true(ksp_->transpose_solve);
    Mirror<T>* mirror = engines_.current(turned);
    (mirror != nullptr ? *mirror : follow(turned)).precondition(r, z, transposed != turned);
  }

  void solve_in(Mirror<T>& mirror) {
    read_settings(ksp_, mirror.settings());
    const Result result = mirror.solve(ksp_->vec_rhs, ksp_->vec_sol);
    message_ = result.message;
    inconsistency_ = result.inconsistency;
    is_near_ = is_near(result);
    call(replay(ksp_, result));
    write_outcome(ksp_, result);
  }

  /// That of our engine, where it has the matrix.
  std::string method_on_host() const {
    if (sides()) return *flags_.word("ksp_type");
    if (norm_of(ksp_) == Norm::natural) return KSPCG;
    const Mirror<T>* mirror = engines_.current(is_true(ksp_->transpose_solve));
    const std::string method = mirror != nullptr ? mirror->method() : KSPGMRES;
    return method == KSPFGMRES || (method == KSPCG && !not_definite_) ? method : KSPGMRES;
  }

  void solve_on_host() {
    message_.clear();
    guest_.become(method_on_host());
    guest_.solve();
    if (ksp_->reason == KSP_DIVERGED_INDEFINITE_MAT || ksp_->reason == KSP_DIVERGED_INDEFINITE_PC) {
      not_definite_ = true;
      if (method_on_host() != guest_.type()) {
        if (is_true(ksp_->guess_zero)) call(VecSet(ksp_->vec_sol, 0));
        guest_.become(method_on_host());
        guest_.solve();
      }
    }
    // Differences and inner solves make a product inexact by design, so no residual of theirs is the true
    // one.
    const bool exact = !is_of(pc()->mat, {"mffd", "schurcomplement"}) && !scales_vectors(pc()) &&
                       ksp_->pc_side != PC_SYMMETRIC;
    is_near_ = exact && default_test(ksp_) != nullptr && !tests_nothing(ksp_) && !guest_.template verify<T>();
    if (!is_near_) return;
    ksp_->reason = KSP_DIVERGED_BREAKDOWN;
    message_ = text("the recomputed residual stagnated at ", ksp_->rnorm,
                    ": rounding allows no smaller one, or the preconditioner varies, which only ",
                    flags_.full("ksp_type"), " fgmres allows, or is nearly singular");
  }

  /// A program that runs with its own PC must not fail with ours. A low limit on the iterations is meant.
  bool original_pc_may_help() const {
    if (!ours_ || ksp_->reason > 0 || flags_.word("pc_type") || type_of(pc()) == "conjure") return false;
    if (ours_->reads != Reads::entries || type_of(pc()) == PCPBJACOBI ||
        ksp_->reason == KSP_DIVERGED_NANORINF)
      return false;
    return ksp_->reason == KSP_DIVERGED_ITS ? ksp_->max_it >= 1000 : !is_near_;
  }

  /// It stays only if it converges. That it cannot be built is no error, since nobody has asked for it.
  void try_original_pc() {
    const std::string cause = message_;
    keep_pc(text("conjure's ", ours_->noun, " has failed"));
    plan();
    call(PetscPushErrorHandler(PetscReturnErrorHandler, nullptr));
    const bool built = PCSetUp(pc()) == 0 && PCSetUpOnBlocks(pc()) == 0;
    call(PetscPopErrorHandler());
    if (!on_any_rank(comm_of(ksp_), !built)) {
      if (is_true(ksp_->guess_zero)) call(VecSet(ksp_->vec_sol, 0));
      solve_on_host();
    }
    if (ksp_->reason > 0) return;
    message_ = text(cause, cause.empty() ? "" : "; ", "PETSc's own ", type_of(pc()), " did not help");
    kept_.reset();
    call(PCSetFailedReason(pc(), PC_NOERROR));
    plan();
  }

  KSP ksp_;
  Flags flags_;
  Engines<T> engines_;
  StandIn stand_in_;
  Guest guest_;
  IdleGuess guess_;
  std::string unnamed_type_;  // of the PC, if no flag gave it
  bool tells_cause_ = false;
  std::optional<PreconditionerKind> ours_;
  std::optional<Kept> kept_;
  std::string why_slower_;
  bool has_other_product_ = false;  // than its entries say
  bool not_definite_ = false;       // as the guest's CG has found
  bool is_near_ = false;            // the last solve came so near that only rounding can have stopped it
  std::string message_;
  double inconsistency_ = 0;
};

/// Calls a member of the KSP's state, or a function of it, on PETSc's behalf.
template <class T, class Work, class... Arguments>
PetscErrorCode dispatch(KSP ksp, const char* name, Work work, Arguments... arguments) {
  return guarded(comm_of(ksp), name, [&] { std::invoke(work, attached<Ksp<T>>(ksp), arguments...); });
}

template <class T, class Method, class... Results>
PetscErrorCode estimate(KSP ksp, const char* name, Method method, Results... results) {
  return dispatch<T>(ksp, name, [&](Ksp<T>& state) { state.estimate(method, results...); });
}

template <class T>
void install_methods(_KSPOps& methods) {
  methods.setfromoptions = [](KSP ksp, auto items) {  // whose type varies with PETSc's version
    return dispatch<T>(ksp, "KSPSetFromOptions_Conjure",
                       [&](Ksp<T>& state) { state.set_from_options(items); });
  };
  methods.setup = [](KSP ksp) { return dispatch<T>(ksp, "KSPSetUp_Conjure", &Ksp<T>::set_up); };
  methods.solve = [](KSP ksp) { return dispatch<T>(ksp, "KSPSolve_Conjure", &Ksp<T>::solve); };
  methods.matsolve = [](KSP ksp, Mat b, Mat x) {
    return dispatch<T>(ksp, "KSPMatSolve_Conjure", &Ksp<T>::solve_block, b, x);
  };
  methods.buildsolution = [](KSP ksp, Vec into, Vec* solution) {
    return dispatch<T>(ksp, "KSPBuildSolution_Conjure", &Ksp<T>::build_solution, into, solution);
  };
  methods.buildresidual = KSPBuildResidualDefault;
  methods.computeextremesingularvalues = [](KSP ksp, auto... results) {
    return estimate<T>(ksp, "KSPComputeExtremeSingularValues_Conjure", &_KSPOps::computeextremesingularvalues,
                       results...);
  };
  methods.computeeigenvalues = [](KSP ksp, auto... results) {
    return estimate<T>(ksp, "KSPComputeEigenvalues_Conjure", &_KSPOps::computeeigenvalues, results...);
  };
  methods.computeritz = [](KSP ksp, auto... results) {
    return estimate<T>(ksp, "KSPComputeRitz_Conjure", &_KSPOps::computeritz, results...);
  };
  methods.view = [](KSP ksp, PetscViewer viewer) {
    return dispatch<T>(ksp, "KSPView_Conjure", &Ksp<T>::view, viewer);
  };
  methods.reset = [](KSP ksp) { return dispatch<T>(ksp, "KSPReset_Conjure", &Ksp<T>::reset); };
  methods.destroy = [](KSP ksp) {
    return dispatch<T>(ksp, "KSPDestroy_Conjure", [](Ksp<T>& state) { delete &state; });
  };
}

/// `Gpu` is as for `choose_engine`.
template <class Gpu, class T = PetscScalar>
PetscErrorCode create_ksp(KSP ksp) {
  return guarded(comm_of(ksp), "KSPCreate_Conjure", [&] {
    if constexpr (std::same_as<T, double>) {
      attach(ksp, new Ksp<T>(ksp, choose_engine<T, Gpu, Mpi>));
      ksp->setupnewmatrix = PETSC_TRUE;  // our set-up then precedes every one of the PC
      install_methods<T>(*ksp->ops);
    } else {
      refuse("PETSc's scalars must be real and of double precision");
    }
  });
}

}  // namespace conjure::detail::petsc
