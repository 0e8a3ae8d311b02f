// Square blocks with one index each, in slices of as many nodes as fill a warp with their rows. A slice is
// stored column by column, and padded to its longest node. The block format and the triangular sweeps use it.
#pragma once

#include "conjure/matrix/algebra/node_pattern.hpp"

namespace conjure::detail {

CONJURE_HD int nodes_in_slice(int block_size) { return warp_lanes / block_size; }

/// A *lane* is one of its rows. The blocks of a node ascend, and end in those of the column -1.
template <class T>
struct BlockSlice {
  int size;
  Local first_node;
  int nodes;
  int width;
  Local* columns;
  T* values;

  CONJURE_HD int rows() const { return nodes * size; }
  CONJURE_HD Index first_row() const { return Index{first_node} * size; }
  CONJURE_HD Local& column(Index k, int node) const { return columns[k * nodes + node]; }
  CONJURE_HD T& entry(Index k, int c, int lane) const { return values[(k * size + c) * rows() + lane]; }

  /// Which of a node's blocks is in this column, or -1.
  CONJURE_HD int find(int node, Local wanted) const {
    const Index k =
        bisect(0, width, [&](Index n) { return column(n, node) < 0 || column(n, node) >= wanted; });
    return k < width && column(k, node) == wanted ? static_cast<int>(k) : -1;
  }

  /// This lane's row times the phase's input. A node's lanes each load one input of a block, and share it.
  template <class Warp, class Phase>
  CONJURE_DEVICE InputOf<Phase> product(const Warp& warp, const Phase& phase) const {
    constexpr int pair = sizeof(T) == 4 ? 2 : 1;  // blocks whose loads are in flight together
    constexpr int batch = 6;
    const int lane = lesser(warp.lane(), rows() - 1);
    if (size == 1) return scalar_product(lane, phase);
    const int node = lane / size;
    const int pitch = rows();
    const T* lane_values = values + lane;
    InputOf<Phase> sum = 0;
    Local next[pair];
    CONJURE_UNROLL
    for (int p = 0; p < pair; ++p) next[p] = p < width ? load_constant(&column(p, node)) : -1;
    CONJURE_NO_UNROLL
    for (int k = 0; k < width; k += pair, lane_values += pair * size * pitch) {
      InputOf<Phase> x[pair];
      CONJURE_UNROLL
      for (int p = 0; p < pair; ++p) {
        x[p] = next[p] >= 0 ? phase.input((next[p] - node) * size + lane) : 0;
        next[p] = k + pair + p < width ? load_constant(&column(k + pair + p, node)) : -1;
      }
      CONJURE_NO_UNROLL
      for (int c = 0; c < size; c += batch) {
        T a[pair][batch];
        CONJURE_UNROLL
        for (int u = 0; u < pair * batch; ++u) {
          const bool exists = c + u % batch < size && k + u / batch < width;
          a[u / batch][u % batch] =
              exists ? load_once(lane_values + (u / batch * size + c + u % batch) * pitch) : 0;
        }
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u) {
          if (c + u == size) break;
          CONJURE_UNROLL
          for (int p = 0; p < pair; ++p)
            add_input<Phase>(sum, a[p][u], warp.shuffle(x[p], node * size + c + u));
        }
      }
    }
    return sum;
  }

  /// Of all rows, on a CPU.
  template <class Phase>
  void products(const Phase& phase, InputOf<Phase>* out) const {
    for (int node = 0; node < nodes; ++node) {
      int r = 0;
      for (; r + 4 <= size; r += 4) some_rows<4>(phase, node, r, out);
      if (size - r >= 2) some_rows<2>(phase, node, r, out);
      if (size % 2 == 1) some_rows<1>(phase, node, size - 1, out);
    }
  }

 private:
  template <int Rows, class Phase>
  void some_rows(const Phase& phase, int node, int first, InputOf<Phase>* out) const {
    InputOf<Phase> sum[Rows] = {};
    const T* a = values + node * size + first;
    for (int k = 0; k < width && column(k, node) >= 0; ++k) {
      const Index inputs = Index{column(k, node)} * size;
      for (int c = 0; c < size; ++c, a += rows()) {
        __builtin_prefetch(a + 1024);
        const InputOf<Phase> x = phase.input(inputs + c);
        for (int r = 0; r < Rows; ++r) add_input<Phase>(sum[r], a[r], x);
      }
    }
    for (int r = 0; r < Rows; ++r) out[node * size + first + r] = sum[r];
  }

  template <class Phase>
  CONJURE_DEVICE InputOf<Phase> scalar_product(int lane, const Phase& phase) const {
    constexpr int batch = 4;
    InputOf<Phase> sum = 0;
    CONJURE_NO_UNROLL
    for (int k = 0; k < width; k += batch) {
      T a[batch];
      Local j[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        a[u] = k + u < width ? load_once(&entry(k + u, 0, lane)) : 0;
        j[u] = k + u < width ? load_once(&column(k + u, lane)) : -1;
      }
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) add_input<Phase>(sum, a[u], j[u] >= 0 ? phase.input(j[u]) : 0);
    }
    return sum;
  }
};

template <class T>
struct BlockSlices {
  int size;
  const Local* first_node;  // of each slice, and one more
  const Index* start;       // likewise, in blocks
  Local* columns;
  T* values;

  CONJURE_HD BlockSlice<T> operator[](Index s) const {
    const Local first = load_constant(first_node + s);
    const int nodes = load_constant(first_node + s + 1) - first;
    const Index from = load_constant(start + s);
    const Index count = load_constant(start + s + 1) - from;
    const auto width = count >> 31 == 0 ? static_cast<int>(count) / nodes : static_cast<int>(count / nodes);
    return {size, first, nodes, width, columns + from, values + from * size * size};
  }
};

/// Deals the columns of slices to the items of a `for_each`. On a GPU, warps that share the lines of a
/// slice's rows then run together.
template <int Shares>
struct SliceItem {
  static constexpr int shares = Shares;
  Index slice;
  int first;  // of its columns, which are `shares` apart
  int lane;

  static Index count(Index slices) { return slices * shares * warp_lanes; }

  CONJURE_HD explicit SliceItem(Index item)
      : slice(item / (Index{shares} * warp_lanes)),
        first(static_cast<int>(item / warp_lanes % shares)),
        lane(static_cast<int>(item % warp_lanes)) {}
};

template <class Space>
using SliceItemIn = SliceItem<Space::is_gpu ? block_threads / warp_lanes : 1>;

enum class Triangle : std::uint8_t { both, lower, upper };

/// The blocks of each slice, or its columns where there is room for them.
template <class T>
struct CutSlices {
  SparseView<T> pattern;
  Triangle part;
  BlockSlices<T> out;

  struct Range {
    Index first, last;
  };

  CONJURE_HD Range range_of(Index node) const {
    const Range all{pattern.start[node], pattern.start[node + 1]};
    if (part == Triangle::both) return all;
    const Index diagonal = bisect(all.first, all.last, [&](Index k) { return pattern.column[k] >= node; });
    return part == Triangle::lower ? Range{all.first, diagonal} : Range{diagonal + 1, all.last};
  }

  CONJURE_HD Index operator()(Index s) const {
    Index width = 0;
    for (Index node = out.first_node[s]; node < out.first_node[s + 1]; ++node) {
      const Range range = range_of(node);
      width = greater(width, range.last - range.first);
    }
    return width * (out.first_node[s + 1] - out.first_node[s]);
  }
};

template <class T>
struct FillSliceColumns : CutSlices<T> {
  CONJURE_HD void operator()(Index item) const {
    const BlockSlice<T> slice = this->out[item / warp_lanes];
    const auto node = static_cast<int>(item % warp_lanes);
    if (node >= slice.nodes) return;
    const auto range = this->range_of(slice.first_node + node);
    for (Index k = 0; k < slice.width; ++k)
      slice.column(k, node) = range.first + k < range.last ? this->pattern.column[range.first + k] : -1;
  }
};

/// Owns the arrays. Copies share them.
template <class T>
struct SlicedBlocks {
  int size = 1;
  Buffer<Local> first_node{};
  Buffer<Index> start{};
  Buffer<Local> columns{};
  Buffer<T> values{};  // which the owner allocates

  /// Of a sorted pattern of nodes. A triangle needs every node's diagonal block, and leaves it out.
  template <class Space>
  CONJURE_COLD static SlicedBlocks cut(const Space& space, const CsrData<T>& pattern, Triangle part, int size,
                                       const Buffer<Local>& first_node) {
    SlicedBlocks made{size, first_node};
    made.start = offsets_of(space, made.slices(), CutSlices<T>{pattern.plain(), part, made.view()});
    made.columns = {space, last_of(space, made.start)};
    space.for_each(made.slices() * warp_lanes, FillSliceColumns<T>{{pattern.plain(), part, made.view()}});
    return made;
  }

  Index slices() const { return first_node.size() - 1; }
  Index entries() const { return columns.size() * size * size; }
  Index bytes() const {
    return entries() * Index{sizeof(T)} + columns.bytes() + start.bytes() + first_node.bytes();
  }
  BlockSlices<T> view() const {
    return {size, first_node.data(), start.data(), columns.data(), values.data()};
  }
};

}  // namespace conjure::detail
