#pragma once

#include <vector>

#include "conjure/core/types.hpp"

namespace conjure {

/// A matrix as 0-based triplets on the host, in any order. Repeated entries add up.
template <Scalar T = double>
struct Coo {
  Index rows = 0;
  Index columns = 0;
  std::vector<Index> row_indices{};
  std::vector<Index> column_indices{};
  std::vector<T> values{};

  void add(Index row, Index column, T value) {
    row_indices.push_back(row);
    column_indices.push_back(column);
    values.push_back(value);
  }
};

}  // namespace conjure
