// The table of methods. The flags, -help, the PETSc plug-in and the tests all read it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conjure/core/flags/table.hpp"
#include "conjure/solver/bicgstab.hpp"
#include "conjure/solver/cg.hpp"
#include "conjure/solver/gmres.hpp"
#include "conjure/solver/krylov/unfused_cg.hpp"
#include "conjure/solver/minres.hpp"
#include "conjure/solver/pipe_cg.hpp"

namespace conjure::detail {

/// Where a method can apply the preconditioner. One that has no side can test any norm.
enum class Sides : std::uint8_t { none, right, both };

struct MethodKind {
  const char* name;
  const char* help;
  Sides sides = Sides::none;
  Few<Flag> flags{};  // read only if the method is chosen
  bool can_unfuse = false;
  /// It converges as fast with a preconditioner that is linear only up to single precision.
  bool allows_rounding = false;
  bool needs_symmetry = false;
};

/// Calls row(kind, factory) for each method. A factory gets the `System`, the
/// `MethodChoice`, and the passes that CG fuses into the matrix's product.
template <class Row>
CONJURE_COLD void for_each_method(const Row& row) {
  const Flag restart{"-ksp_gmres_restart", GmresOptions{}.restart, 1, max_restart,
                     "iterations between restarts"};

  row(MethodKind{.name = "cg",
                 .help = "conjugate gradients, for symmetric definite matrices",
                 .can_unfuse = true,
                 .allows_rounding = true,
                 .needs_symmetry = true},
      [](const auto& system, const auto& choice, const auto& products) {
        return choice.fused ? make_cg(system, products) : make_unfused_cg(system);
      });

  row(MethodKind{.name = "pipecg",
                 .help = "the same with one overlapped sum an iteration, for many ranks",
                 .needs_symmetry = true},
      [](const auto& system, const auto&...) { return make_pipe_cg(system); });

  row(MethodKind{.name = "minres",
                 .help = "for symmetric indefinite matrices, with a definite preconditioner",
                 .needs_symmetry = true},
      [](const auto& system, const auto&...) { return make_minres(system); });
  row(MethodKind{"gmres", "restarted GMRES, for any nonsingular matrix", Sides::both, {restart}},
      [](const auto& system, const auto& choice, const auto&...) {
        return make_gmres(system, {choice.flags["-ksp_gmres_restart"], choice.side, false});
      });

  row(MethodKind{"fgmres", "the same for a preconditioner that varies", Sides::right, {restart}, false, true},
      [](const auto& system, const auto& choice, const auto&...) {
        return make_gmres(system, {choice.flags["-ksp_gmres_restart"], choice.side, true});
      });

  row(MethodKind{"bcgs", "BiCGStab, for nonsymmetric matrices, in seven vectors", Sides::both},
      [](const auto& system, const auto& choice, const auto&...) {
        return make_bicgstab(system, {choice.side});
      });
}

CONJURE_COLD inline std::vector<MethodKind> method_kinds() {
  std::vector<MethodKind> kinds;
  for_each_method([&](const MethodKind& kind, const auto& /*factory*/) { kinds.push_back(kind); });
  return kinds;
}

/// A row, and what the flags say of it.
struct MethodChoice {
  bool fused;
  bool is_free;  // the matrix chooses; until then it is GMRES, which reads the most flags
  MethodKind kind;
  FlagValues flags;
  Side side = Side::right;

  CONJURE_COLD explicit MethodChoice(const Options& options)
      : fused(options.flag("-ksp_fuse", true)),
        is_free(word(options) == "auto" && fused &&
                lower_case(options.text("-ksp_norm_type").value_or("")) != "natural"),
        kind(kind_named(method_kinds(), is_free                   ? "gmres"
                                        : word(options) == "auto" ? "cg"
                                                                  : word(options))) {
    flags.read(options, kind.flags);
    if (!fused && !kind.can_unfuse) fail("-ksp_fuse false is for -ksp_type cg, not ", kind.name);
  }

  /// Lets the method correct, or refuse, the settings that the other flags have given. The side and the norm
  /// follow from each other.
  CONJURE_COLD void adjust(const Options& options, Settings& settings) {
    if (kind.sides == Sides::none) return;
    side = options.choice<Side>("-ksp_pc_side", {{"right", Side::right}, {"left", Side::left}});
    if (!options.text("-ksp_pc_side") && settings.norm == Norm::preconditioned) side = Side::left;
    if (side == Side::left) settings.implied_norm = Norm::preconditioned;
    if (kind.sides == Sides::right && side == Side::left)
      fail("-ksp_type ", kind.name, " needs -ksp_pc_side right and -ksp_norm_type unpreconditioned");
    if (settings.norm == Norm::natural)
      fail("-ksp_type ", kind.name, " cannot test -ksp_norm_type natural, which is for cg");
    if ((side == Side::left) != (tested_norm(settings) == Norm::preconditioned)) {
      fail(
          "-ksp_pc_side and -ksp_norm_type contradict each other: right tests the unpreconditioned norm, and "
          "left the preconditioned one");
    }
  }

  template <class T, class Space>
  CONJURE_COLD std::unique_ptr<Method<T>> make(const System<T, Space>& system,
                                               const std::shared_ptr<const CgProducts<T>>& products) const {
    std::unique_ptr<Method<T>> made;
    for_each_method([&](const MethodKind& row, const auto& factory) {
      if (std::string_view(row.name) == kind.name) made = factory(system, *this, products);
    });
    return made;
  }

 private:
  CONJURE_COLD static std::string word(const Options& options) {
    WordList names = names_of(method_kinds());
    names.words.insert(names.words.begin(), "auto");
    return names.read(options, "-ksp_type");
  }
};

}  // namespace conjure::detail
