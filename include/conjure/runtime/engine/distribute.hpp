#pragma once

#include <memory>

#include "conjure/matrix/distributed/parts.hpp"
#include "conjure/runtime/engine/operand.hpp"

namespace conjure::detail {

/// The builder for one of several solver ranks. A program without MPI never compiles its kernels.
template <class T, class Space>
Operand<T, Space> distribute_matrix(const Space& space, const Network& network, const MatrixInput<T>& given,
                                    const FormatOptions& options) {
  using Parts = DistributedParts<T, Space, AnyStorage<T, Space::lanes>>;
  return Operand<T, Space>(
      given.model == nullptr
          ? std::make_shared<Parts>(space, network, given, options)
          : std::make_shared<Parts>(space, network, parts_of_model<Parts>(given), given.values, options),
      given);
}

}  // namespace conjure::detail
