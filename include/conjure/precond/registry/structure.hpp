// What the caller has said of the unknowns, beyond the matrix. Each array is on the host, for this rank's
// rows.
#pragma once

#include <memory>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/support/host_array.hpp"

namespace conjure::detail {

/// Of an elastic body.
struct Nodes {
  Index dimension;
  /// Of each unknown, in a numbering by whole nodes, or -1 if it is no displacement.
  HostArray<Local> places{};
};

/// Of edge elements.
template <class T>
struct Edges {
  Index dimension;
  std::vector<Index> ends;  // two vertices for each: where it starts and ends, or -1
  std::vector<T> tangents;  // the vector between those
};

/// Null for what has not been given.
template <class T>
struct Structure {
  std::shared_ptr<const std::vector<Index>> fields{};
  std::shared_ptr<const Nodes> nodes{};
  std::shared_ptr<const Edges<T>> edges{};
};

inline void check_dimension(Index dimension, Index coordinates = 0) {
  if (dimension != 2 && dimension != 3) fail("coordinates need 2 or 3 dimensions, not ", dimension);
  if (coordinates % dimension != 0) fail(coordinates, " coordinates are no multiple of ", dimension);
}

inline void check_one_for_each_row(const char* what, Index given, Index rows) {
  if (given != rows) fail(what, " are for ", given, " rows, but the matrix has ", rows);
}

}  // namespace conjure::detail
