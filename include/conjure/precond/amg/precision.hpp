// Multigrid as a `Solver` has it, which knows the method and so may round the levels.
#pragma once

#include "conjure/precond/amg.hpp"
#include "conjure/precond/multigrid/mixed_precision.hpp"

namespace conjure::detail {

/// In the order of the words of -pc_amg_precision.
enum class AmgPrecision : std::uint8_t { automatic, single, full };

template <class T, class Space>
CONJURE_COLD LevelChoices<T, Space> choose_precision([[maybe_unused]] AmgPrecision wanted,
                                                     [[maybe_unused]] bool method_allows,
                                                     [[maybe_unused]] const AnyMatrix<T, Space>& a) {
  if constexpr (std::same_as<T, double>) {
    if (wanted == AmgPrecision::full) return {nullptr, "-pc_amg_precision says so"};
    if (wanted == AmgPrecision::single) {
      // The levels then take a sum over the ranks, which must not fall inside one of the method's.
      const bool distributed = a.team().transport || models_ranks(a.team().space);
      if (distributed && !method_allows) return {nullptr, "the matrix is distributed"};
      return {make_single_levels<Space, true>};
    }
    if (!method_allows) return {nullptr, "rounding would cost this method iterations"};
    if (a.team().global_rows <= most_dense_rows) return {nullptr, "the matrix is solved directly"};
    return {make_single_levels<Space, false>};
  } else {
    return {};
  }
}

template <class T, class Space>
BuiltInPointer<T, Space> make_amg_in(AmgPrecision wanted, bool method_allows, Scheme scheme, Renewal renewal,
                                     const AnyMatrix<T, Space>& a, const AmgOptions<T>& options) {
  LevelChoices<T, Space> choices = choose_precision(wanted, method_allows, a);
  choices.scheme = scheme;
  choices.renewal = renewal;
  return make_amg(a, options, choices);
}

}  // namespace conjure::detail
