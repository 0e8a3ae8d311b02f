// What -pc_type auto tries on each kind of system, in which order and for how long, and what it says of
// a system that nothing has solved. All of it follows from the traits and from counts of iterations.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "conjure/precond/registry/row.hpp"
#include "conjure/runtime/automatic/traits.hpp"

namespace conjure::detail {

struct Attempt {
  /// When it is worth making. One for `solves` is no preconditioner for other work.
  enum class For : std::uint8_t { any, easy, solves, definite, indefinite };
  static constexpr Index unlimited = std::numeric_limits<Index>::max();

  const char* method;
  const char* preconditioner;
  const char* why;
  For systems = For::any;
  Index most = unlimited;  // iterations
  Index patience = 0;      // the iterations in which the residual must halve, or 0
  bool strong = false;   // a longer restart, sweeps in the matrix's own order, and those of ILU in multigrid
  Index sweeps = 0;      // of Jacobi's, if those are the preconditioner
  bool matched = false;  // the preconditioner sees large entries on the diagonal
  bool refines = false;  // the preconditioner has A's factors

  bool does_the_same_as(const Attempt& other) const {
    return std::string_view(method) == other.method &&
           std::string_view(preconditioner) == other.preconditioner && strong == other.strong &&
           sweeps == other.sweeps && matched == other.matched && refines == other.refines;
  }
};

inline constexpr const char* after_failures = "the choices before it failed";

/// The end if there is none.
auto find_ilu(auto& all) {
  return std::ranges::find_if(all, [](const Attempt& each) {
    return std::string_view(each.preconditioner) == "ilu" && !each.matched;
  });
}

/// A few iterations refine its answer.
inline Attempt exact_attempt(const char* preconditioner, const char* why) {
  return {.method = "fgmres",
          .preconditioner = preconditioner,
          .why = why,
          .most = 50,
          .patience = 4,
          .refines = true};
}

/// For a preconditioner that -pc_type has named. Only multigrid gains from a method that allows rounding.
CONJURE_COLD inline std::vector<Attempt> methods_for(const Traits& traits, const PreconditionerKind& given) {
  const char* preconditioner = given.name;
  if (given.is_one_sided)
    return {{.method = "fgmres",
             .preconditioner = preconditioner,
             .why = "the preconditioner is not symmetric",
             .strong = true}};
  std::vector<Attempt> all;
  if (traits.symmetric) all.push_back({"cg", preconditioner, "it may be definite"});
  all.push_back({given.rounds ? "fgmres" : "gmres", preconditioner,
                 traits.symmetric ? after_failures : "GMRES takes any"});
  if (traits.symmetric)
    all.push_back({"minres", preconditioner, after_failures, Attempt::For::any, Attempt::unlimited, 2000});
  all.push_back({"bcgs", preconditioner, after_failures, Attempt::For::any, Attempt::unlimited, 2000});
  return all;
}

/// For the kinds that have a preconditioner of their own.
CONJURE_COLD inline std::optional<Attempt> attempt_for_fields(const Traits& traits) {
  using For = Attempt::For;
  if (traits.has_edges && traits.stored) {
    const char* why = "the gradient shows it to be of edge elements";
    return traits.symmetric && traits.signs == DiagonalSigns::alike
               ? Attempt{"cg", "ams", why, For::any, 1000}
               : Attempt{"fgmres", "ams", why, For::any, 1000, 100, true};
  }
  if (traits.unverified || traits.tuned) return std::nullopt;
  if (traits.reservoir)
    return Attempt{"fgmres", "cpr", "one unknown of a cell acts like a pressure", For::solves, 600, 30};
  if (traits.saddle)
    return Attempt{"fgmres", "fieldsplit", "it may be a saddle point", For::solves, 1000, 60, true};
  return std::nullopt;
}

/// Jacobi gets about the iterations that cost as much as all of multigrid would.
CONJURE_COLD inline std::vector<Attempt> attempts_for(const Traits& traits) {
  using For = Attempt::For;
  constexpr Index unlimited = Attempt::unlimited;
  const char* const diagonal = traits.has_diagonal ? "jacobi" : "none";
  const bool alike = traits.signs == DiagonalSigns::alike && !(traits.unverified && traits.shifted);
  std::vector<Attempt> all;
  if (!traits.stored) {
    const char* why = "the operator shows no entries";
    if (traits.symmetric) all.push_back({"cg", diagonal, why, For::definite});
    if (traits.symmetric) all.push_back({"minres", diagonal, after_failures, For::any, unlimited, 2000});
    all.push_back({"fgmres", diagonal, traits.symmetric ? after_failures : why, For::any, unlimited, 300});
    all.push_back({"bcgs", diagonal, after_failures, For::any, unlimited, 2000});
  } else if (traits.symmetric && alike) {
    const char* easy = traits.has_edges  ? nullptr
                       : traits.dominant ? "its diagonal dominates"
                       : traits.hubs     ? "its graph has hubs, and so short paths"
                       : traits.small && traits.block_size == 1 && !traits.has_modes ? "it is small for a GPU"
                                                                                     : nullptr;
    if (easy != nullptr) all.push_back({"cg", "jacobi", easy, For::easy, traits.small ? 400 : 120});
    all.push_back({"cg", "amg", easy != nullptr ? "Jacobi was not done soon" : "it may be elliptic",
                   For::definite, 2000});
    all.push_back({"cg", "icc", after_failures, For::definite, 2000, 0, true});
    all.push_back({"gmres", "amg", "it is not definite", For::indefinite, 1000, 100, true});
    all.push_back({"minres", "jacobi", after_failures, For::any, unlimited, 1000});
  } else if (traits.symmetric && traits.needs_definite) {
    all.push_back({"minres", "jacobi", "the method needs a definite preconditioner"});
  } else if (traits.symmetric) {
    all.push_back({"gmres", "amg", "it is not definite", For::any, 1000, 100, true});
    all.push_back({"gmres", "ilu", after_failures, For::any, 3000, 200, true});
    all.push_back({"minres", "none", after_failures, For::any, unlimited, 1000});
  } else {
    if (traits.dominant)
      all.push_back({"fgmres", "jacobi_sweeps", "its diagonal dominates", For::easy, 40, 5, false,
                     traits.far_dominant ? 4 : 8});
    all.push_back({"fgmres", "amg",
                   traits.dominant ? "Jacobi was not done soon" : "it may come from convection", For::any,
                   600, 30});
    all.push_back({"gmres", "amg", after_failures, For::any, 1000, 100, true});
    all.push_back({"gmres", "ilu", after_failures, For::any, unlimited, 200, true});
    all.push_back({"bcgs", "ilu", after_failures, For::any, unlimited, 1000, true});
    all.push_back({"gmres", "jacobi", after_failures, For::any, unlimited, 500, true});
  }
  if (traits.stored && traits.signs == DiagonalSigns::zeros && !traits.needs_definite) {
    // Moving rows would undo symmetry and nodes, which multigrid can use.
    const bool at_once =
        !traits.symmetric && traits.block_size == 1 && traits.may_gather && !traits.unverified;
    const char* why = at_once ? "a matching moves large entries there" : after_failures;
    all.insert(at_once ? all.begin() + (traits.dominant ? 1 : 0) : find_ilu(all),
               {{"gmres", "amg", why, For::any, 1000, 100, true, 0, true},
                {"gmres", "ilu", after_failures, For::any, 3000, 200, true, 0, true}});
  }
  if (const std::optional<Attempt> special = attempt_for_fields(traits))
    all.insert(all.begin() + (all.front().systems == For::easy ? 1 : 0), *special);
  // Off its own ground, multigrid can be so ill-conditioned that its norm hides a residual.
  const auto ilu = find_ilu(all);
  if (traits.unverified && ilu != all.end()) {
    if (!alike) ilu->why = "multigrid's norm could hide a residual";
    std::rotate(alike ? ilu - 1 : all.begin(), ilu, ilu + 1);
  }
  return all;
}

/// The iterations of multigrid, with its set-up counted as 8, that such a matrix usually takes. 0 for the
/// kinds on which it is known to be quick.
inline double expected_iterations(const Traits& traits, double digits) {
  if (attempt_for_fields(traits) && !traits.dominant) return 8 + (traits.saddle ? 8 : 3) * digits;
  if (traits.signs != DiagonalSigns::alike || (traits.symmetric && traits.shifted)) return 8 + 25 * digits;
  const bool like_diffusion = !traits.positive_off_diagonals && traits.block_size == 1 &&
                              (traits.symmetric || traits.weakly_dominant);
  // Only dominance bounds the error that a small residual leaves, and factors of so few rows cost little.
  const bool may_be_ill_conditioned = traits.tiny && !traits.weakly_dominant;
  return traits.has_modes || ((traits.dominant || like_diffusion) && !may_be_ill_conditioned)
             ? 0
             : 8 + 4 * digits;
}

inline bool looks_like_elasticity(const Traits& traits) {
  return traits.symmetric && traits.signs == DiagonalSigns::alike && traits.elastic &&
         (traits.block_size == 2 || traits.block_size == 3);
}

CONJURE_COLD inline std::string traits_text(const Traits& traits) {
  const char* signs = traits.signs == DiagonalSigns::zeros ? ", with zeros or next to nothing on its diagonal"
                      : traits.signs == DiagonalSigns::mixed ? ", with a diagonal of both signs"
                                                             : "";
  return text(traits.symmetric ? "symmetric" : "nonsymmetric", signs,
              traits.block_size > 1 ? text(", with ", traits.block_size, " unknowns a node") : "");
}

/// For a system that nothing has solved: what was seen of it, and no guess at its physics. `indefinite` says
/// whether CG has found it so.
CONJURE_COLD inline std::string findings_text(const Traits& traits, bool indefinite) {
  if (!traits.stored) return "the operator shows no entries to precondition with";
  const bool alike = traits.signs == DiagonalSigns::alike;
  return text(
      "the matrix is ", traits_text(traits),
      traits.symmetric && alike && indefinite ? ", CG has found it or its preconditioner not definite" : "",
      traits.floating ? ", and each row of a sample sums to about zero" : "");
}

}  // namespace conjure::detail
