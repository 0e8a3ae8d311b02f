// The table of methods. The flags, -help, the PETSc plug-in and the tests all read it.
#pragma once

#include <memory>
#include <string>

#include "conjure/precond/registry/row.hpp"
#include "conjure/solver/bicgstab.hpp"
#include "conjure/solver/cg.hpp"
#include "conjure/solver/gmres.hpp"
#include "conjure/solver/minres.hpp"
#include "conjure/solver/pipe_cg.hpp"

namespace conjure::detail {

/// Where a method can apply the preconditioner. One that has no side can test any norm.
enum class Sides : std::uint8_t { none, right, both };

struct MethodKind {
  const char* name;
  const char* help;
  Sides sides;
  MethodFacts facts{};
};

template <class T, class Space>
struct MethodInput {
  const System<T, Space>& system;
  std::shared_ptr<const CgProducts<T>> products;  // the passes that CG fuses into the matrix's product
  Side side;
  bool fused;
};

struct CgMethodRow : WithoutFlags {
  static constexpr MethodKind kind{"cg",
                                   "conjugate gradients, for symmetric definite matrices",
                                   Sides::none,
                                   {.needs_symmetry = true, .allows_rounding = true}};
  static auto make(Settings /*none*/, const auto& input) {
    return input.fused ? make_cg(input.system, input.products) : make_unfused_cg(input.system);
  }
};

struct PipeCgMethodRow : WithoutFlags {
  static constexpr MethodKind kind{"pipecg",
                                   "the same with one overlapped sum an iteration, for many ranks",
                                   Sides::none,
                                   {.needs_symmetry = true}};
  static auto make(Settings /*none*/, const auto& input) { return make_pipe_cg(input.system); }
};

struct MinresMethodRow : WithoutFlags {
  static constexpr MethodKind kind{"minres",
                                   "for symmetric indefinite matrices, with a definite preconditioner",
                                   Sides::none,
                                   {.needs_symmetry = true}};
  static auto make(Settings /*none*/, const auto& input) { return make_minres(input.system); }
};

struct GmresMethodRow {
  static constexpr MethodKind kind{"gmres", "restarted GMRES, for any nonsingular matrix", Sides::both};
  using Settings = GmresOptions;
  static void bind(FlagBinder& flags, Settings& settings) {
    flags.integer("-ksp_gmres_restart", settings.restart, 1, max_restart, "iterations between restarts");
  }
  static auto make(Settings settings, const auto& input, bool flexible = false) {
    return make_gmres(input.system, GmresOptions{settings.restart, input.side, flexible});
  }
};

struct FlexibleGmresMethodRow : GmresMethodRow {
  static constexpr MethodKind kind{
      "fgmres", "the same for a preconditioner that varies", Sides::right, {.allows_rounding = true}};
  static auto make(Settings settings, const auto& input) {
    return GmresMethodRow::make(settings, input, true);
  }
};

struct BiCgStabMethodRow : WithoutFlags {
  static constexpr MethodKind kind{"bcgs", "BiCGStab, for nonsymmetric matrices, in seven vectors",
                                   Sides::both};
  static auto make(Settings /*none*/, const auto& input) {
    return make_bicgstab(input.system, BiCgStabOptions{input.side});
  }
};

using Methods = Table<MethodKind, CgMethodRow, PipeCgMethodRow, MinresMethodRow, GmresMethodRow,
                      FlexibleGmresMethodRow, BiCgStabMethodRow>;

/// A row, and what the flags say of it.
struct MethodChoice : Choice<Methods, MethodKind> {
  bool fused;
  bool is_free;  // the matrix chooses; until then it is GMRES, which reads the most flags
  Side side = Side::right;

  CONJURE_COLD MethodChoice(const Options& options, FlagBinder& flags)
      : fused(options.flag("-ksp_fuse", true)) {
    std::string word = "auto";
    flags.word("-ksp_type", word, auto_or_names<Methods>(), "");
    is_free = word == "auto" && fused && flags.peek("-ksp_norm_type") != "natural";
    choose(is_free ? "gmres" : word == "auto" ? "cg" : word);
    bind_row(flags, kind.name);
    if (!fused && std::string_view(kind.name) != "cg")
      fail("-ksp_fuse false is for -ksp_type cg, not ", kind.name);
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
    return make_row<std::unique_ptr<Method<T>>>(MethodInput<T, Space>{system, products, side, fused});
  }
};

}  // namespace conjure::detail
