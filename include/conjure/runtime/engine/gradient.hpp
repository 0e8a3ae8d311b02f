// From the caller's discrete gradient and coordinates to what is known of each edge.
#pragma once

#include <vector>

#include "conjure/comm/collective/look_up.hpp"
#include "conjure/core/support/host_memory.hpp"
#include "conjure/matrix/assembly.hpp"
#include "conjure/precond/registry/structure.hpp"

namespace conjure::detail {

/// On the host: the triplets of a rank's own rows, and its part of the vertices.
template <class T>
struct GradientInput {
  Indices row_indices;
  Indices column_indices;
  View<const T> values;
  int base;
  View<const T> coordinates;
  Index dimension;
};

template <class T>
void check_coordinates(View<const T> values) {
  if (!std::all_of(values.data(), values.data() + values.size(), [](T each) { return is_finite(each); }))
    fail("a coordinate is NaN or Inf");
}

template <class T>
CONJURE_HOT HostArray<Index> ends_of(const GradientInput<T>& given, Rows own, Index vertices) {
  HostArray<Index> ends(2 * own.count, -1);
  for (Index k = 0; k < given.values.size(); ++k) {
    const Index edge = given.row_indices[k] - given.base - own.first;
    const Index vertex = given.column_indices[k] - given.base;
    const T value = given.values[k];
    if (edge < 0 || edge >= own.count)
      fail("the gradient has the row ", given.row_indices[k], ", which is none of this rank's ", own.count,
           " rows of the matrix");
    if (vertex < 0 || vertex >= vertices)
      fail("the gradient has the column ", given.column_indices[k], ", but the coordinates are of ", vertices,
           " vertices");
    if (value == 0) continue;
    if (magnitude(magnitude(value) - 1) > static_cast<T>(1e-5) || !is_finite(value) ||
        ends[2 * edge + (value > 0 ? 0 : 1)] == vertex ||
        std::exchange(ends[2 * edge + (value > 0 ? 1 : 0)], vertex) >= 0) {
      fail("row ", given.row_indices[k], " of the gradient has the entry ", value,
           ", but edge elements of the lowest order have at most one -1 and one 1 in a row");
    }
  }
  return ends;
}

/// That of an edge without both ends is not known, and is taken as zero.
template <class T>
CONJURE_HOT std::vector<T> tangents_of(const std::vector<Index>& ends, const T* coordinates,
                                       Index dimension) {
  std::vector<T> tangents(ends.size() / 2 * static_cast<std::size_t>(dimension));
  T* tangent = tangents.data();
  for (std::size_t k = 0; k < ends.size(); k += 2, tangent += dimension) {
    for (Index axis = 0; ends[k] >= 0 && ends[k + 1] >= 0 && axis < dimension; ++axis)
      tangent[axis] = coordinates[ends[k + 1] * dimension + axis] - coordinates[ends[k] * dimension + axis];
  }
  return tangents;
}

/// Collective over the caller's ranks.
template <class T>
CONJURE_COLD Edges<T> edges_of(const AnyComm& comm, Rows own, const GradientInput<T>& given) {
  Edges<T> edges{given.dimension, {}, {}};
  comm.agree([&] {
    check_triplet_counts(given.row_indices, given.column_indices, given.values.size(), given.base);
    const auto reads = [](const auto& array) { return array.size() == 0 || is_host_memory(array.data()); };
    if (!reads(given.row_indices) || !reads(given.column_indices) || !reads(given.values) ||
        !reads(given.coordinates))
      fail("the gradient and its coordinates must be on the host");
    check_coordinates(given.coordinates);
    const Index all = comm.total(given.coordinates.size());
    check_dimension(given.dimension, all);
    edges.ends = ends_of(given, own, all / given.dimension);
    if (comm.size() == 1)
      return void(edges.tangents = tangents_of(edges.ends, given.coordinates.data(), given.dimension));
    std::vector<Index> places = edges.ends;
    places.push_back(-1);
    std::vector<Index> wanted;
    for (const Index vertex : renumber(places)) {
      for (Index axis = 0; vertex >= 0 && axis < given.dimension; ++axis)
        wanted.push_back(vertex * given.dimension + axis);
    }
    places.pop_back();
    for (Index& place : places) --place;  // so that -1 stays
    const std::vector<T> part(given.coordinates.data(), given.coordinates.data() + given.coordinates.size());
    edges.tangents = tangents_of(places, look_up(comm, part, std::move(wanted)).data(), given.dimension);
  });
  return edges;
}

}  // namespace conjure::detail
