// Which nodes are coupled, where a node is several consecutive rows. Blocks need not be whole.
#pragma once

#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/space/loops/subwarps.hpp"

namespace conjure::detail {

/// Sums the rows that are not made of whole blocks.
template <class T>
struct CountBroken {
  static constexpr int sums = 1;
  SparseView<T> a;
  int size;

  CONJURE_HD Sums<1> row(const auto& subwarp, Index i) const {
    const Index top = i - i % size;
    const Index first = a.start[i];
    const bool alike = a.length(i) == a.length(top) && a.length(i) % size == 0;
    int broken = alike ? 0 : 1;
    subwarp.each(0, alike ? a.length(i) : 0, [&](Index n) {
      const int within = static_cast<int>(n) % size;
      const Local leading = a.column[a.start[top] + n - within];
      broken |= a.column[first + n] != leading + within || leading % size != 0 ? 1 : 0;
    });
    return term(subwarp.most(broken));
  }
};

template <class T, class Space>
bool has_whole_blocks(const Space& space, const CsrData<T>& a, Index size) {
  return a.columns % size == 0 && total(space, Subwarps(a.rows, a.entries()),
                                        CountBroken<T>{a.plain(), static_cast<int>(size)})[0] == 0;
}

struct BlockStart {
  const Index* start;
  int height;
  int width;

  CONJURE_HD Index operator()(Index row) const { return start[row * height] / (Index{height} * width); }
};

template <class T>
struct CopyPattern : RowPass {
  SparseView<T> from;
  SparseView<T> to;
  int height;
  int width;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    subwarp.each(0, to.length(i), [&](Index n) {
      to.column[to.start[i] + n] = from.column[from.start[i * height] + n * width] / width;
      to.value[to.start[i] + n] = 0;
    });
  }
};

/// A zero for each block.
template <class T, class Space>
CONJURE_COLD CsrData<T> block_pattern(const Space& space, const CsrData<T>& a, int height, int width) {
  const Index count = a.entries() / height / width;
  const auto start = tabulate<Index>(space, a.rows / height + 1, BlockStart{a.start().data(), height, width});
  const CsrData<T> pattern = rows_from<T>(space, start, a.columns / width, count);
  run_plain(space, Subwarps(pattern.rows, count, 2),
            CopyPattern<T>{{}, a.plain(), pattern.plain(), height, width});
  return pattern;
}

/// The first entry of a sorted row whose column is at least this one, or the row's end.
template <class T>
CONJURE_HD Index first_from(const CsrRows<T>& a, Index row, Index column) {
  return bisect(a.start(row), a.start(row + 1), [&](Index k) { return a.column(k) >= column; });
}

/// Calls visit(c, value) for each column of a node, with `absent` where a sorted row has no entry. `guess` is
/// where they may start in the row.
template <class T, class Visit>
CONJURE_HD void for_each_in_block(const CsrRows<T>& a, Index row, Index node, int size, Index guess, T absent,
                                  const Visit& visit) {
  const Index first = node * size;
  const Index end = a.start(row + 1);
  Index k = a.start(row) + guess;
  if (k >= end || a.column(k) != first) k = first_from(a, row, first);
  if (k + size <= end && a.column(k + size - 1) == first + size - 1) {
    for (int c = 0; c < size; ++c) visit(c, as_entry(load_constant(a.values + k + c)));
    return;
  }
  for (int c = 0; c < size; ++c)
    visit(c, k < end && a.column(k) == first + c ? as_entry(a.values[k++]) : absent);
}

/// Counts a node's blocks, and lists them where there is room.
template <class T>
struct CoupledNodes {
  static constexpr bool walks_rows = true;
  CsrRows<T> a;
  int size;
  Index columns;
  bool with_diagonal;
  SparseView<T> out{};

  CONJURE_HD Index operator()(Index node) const {
    Index count = 0;
    for (Index from = 0;; ++count) {
      Index next = with_diagonal && node * size >= from ? node * size : columns;
      for (Index row = node * size; row < (node + 1) * size && next >= from + size; ++row) {
        const Index k = first_from(a, row, from);
        if (k < a.start(row + 1)) next = lesser<Index>(next, a.column(k));
      }
      if (next >= columns) return count;
      const Local neighbour = static_cast<Local>(next) / size;
      if (out.column != nullptr) out.column[out.start[node] + count] = neighbour;
      from = (Index{neighbour} + 1) * size;
    }
  }
};

template <class T>
struct LacksDiagonal {
  CsrRows<T> a;

  CONJURE_HD bool operator()(Index row) const {
    const Index k = first_from(a, row, row);
    return k == a.start(row + 1) || a.column(k) != row;
  }
};

/// The size must divide the rows of the sorted matrix. The values are zeros. `whole` spares the pass
/// of `has_whole_blocks`.
template <class T, class Space>
CONJURE_COLD CsrData<T> node_pattern(const Space& space, const CsrData<T>& a, int size, Index columns,
                                     bool with_diagonal, bool whole = false) {
  if (const CsrData<T> plain = plain_rows(space, a);
      columns == a.columns && (whole || size == 1 || has_whole_blocks(space, plain, size))) {
    const CsrData<T> nodes = block_pattern(space, plain, size, size);
    if (!with_diagonal || first_where(space, nodes.rows, LacksDiagonal<T>{nodes.view()}) == nodes.rows)
      return nodes;
  }
  CoupledNodes<T> coupled{a.view(), size, columns, with_diagonal};
  const auto nodes = rows_from<T>(space, offsets_of(space, a.rows / size, coupled), columns / size);
  coupled.out = nodes.plain();
  space.for_each(nodes.rows, coupled);
  space.fill_bytes(nodes.value.data(), 0, nodes.value.bytes());
  return nodes;
}

/// Among a rank's own nodes, each with its diagonal block.
template <class T, class Space>
CsrData<T> own_node_pattern(const Space& space, const CsrData<T>& a, Index size, bool whole = false) {
  return node_pattern(space, a, static_cast<int>(size), a.rows, true, whole);
}

}  // namespace conjure::detail
