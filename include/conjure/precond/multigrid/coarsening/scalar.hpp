// Smoothed aggregation with one unknown a node.
#pragma once

#include "conjure/precond/multigrid/coarsening/constant_prolongator.hpp"
#include "conjure/precond/multigrid/coarsening/modes_prolongator.hpp"

namespace conjure::detail {

struct ScalarCoarsening {
  static constexpr CoarseningKind kind{"scalar"};
  static bool suits(const policy::MatrixFacts& /*matrix*/, Index block_size) { return block_size == 1; }

  template <class T, class Space>
  CONJURE_COLD static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    const CsrData<T>& a = input.level.a;
    auto strength = strength_of(input);
    const Aggregates aggregates =
        input.kept != nullptr ? *input.kept : aggregate(input.space(), a, strength.data());
    if (!input.level.modes.constant) return coarsening_by_modes(input, aggregates, 1);
    return {aggregates, [=](const Team<Space>& coarse) mutable {
              return galerkin(input, coarse, input.omega, [&](T omega) {
                return with_row_sums(input, constant_pieces(input, coarse, aggregates.of_node,
                                                            std::exchange(strength, {}), omega));
              });
            }};
  }
};

}  // namespace conjure::detail
