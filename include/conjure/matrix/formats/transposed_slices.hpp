// The transpose of square blocks in slices, cut into the same slices.
#pragma once

#include "conjure/matrix/algebra/transpose.hpp"
#include "conjure/matrix/formats/block_slices.hpp"

namespace conjure::detail {

/// Counts a node's blocks, and copies their columns if there is room for them.
template <class T>
struct ColumnsOfNode {
  BlockSlices<T> slices;
  const Local* slice_of;  // each node
  SparseView<T> out{};

  CONJURE_HD Index operator()(Index node) const {
    const BlockSlice<T> slice = slices[slice_of[node]];
    const auto own = static_cast<int>(node - slice.first_node);
    Index k = 0;
    for (; k < slice.width && slice.column(k, own) >= 0; ++k) {
      if (out.column == nullptr) continue;
      out.column[out.start[node] + k] = slice.column(k, own);
      out.value[out.start[node] + k] = 0;
    }
    return k;
  }
};

template <class T, class Item>
struct FillTransposed {
  BlockSlices<T> from;
  const Local* slice_of;
  BlockSlices<T> to;

  CONJURE_HD void operator()(Index number) const {
    const Item item(number);
    const BlockSlice<T> slice = to[item.slice];
    const int node = item.lane / slice.size;
    for (int k = item.first; item.lane < slice.rows() && k < slice.width; k += Item::shares) {
      const Local column = slice.column(k, node);
      const BlockSlice<T> source = column >= 0 ? from[slice_of[column]] : slice;
      const int its_node = column - source.first_node;
      const int at = column >= 0 ? source.find(its_node, slice.first_node + node) : -1;
      for (int c = 0; c < slice.size; ++c)
        slice.entry(k, c, item.lane) =
            at >= 0 ? source.entry(at, item.lane % slice.size, its_node * slice.size + c) : 0;
    }
  }
};

template <class T, class Space>
CONJURE_COLD SlicedBlocks<T> transposed_slices(const Space& space, const SlicedBlocks<T>& a,
                                               const Buffer<Local>& slice_of) {
  using Item = SliceItemIn<Space>;
  const Index nodes = slice_of.size();
  ColumnsOfNode<T> columns{a.view(), slice_of.data()};
  const CsrData<T> pattern = rows_from<T>(space, offsets_of(space, nodes, columns), nodes);
  columns.out = pattern.plain();
  space.for_each(nodes, columns);
  auto made = SlicedBlocks<T>::cut(space, transpose(space, LooseRows<T>::of(pattern), nodes), Triangle::both,
                                   a.size, a.first_node);
  made.values = {space, made.entries()};
  space.for_each(Item::count(made.slices()), FillTransposed<T, Item>{a.view(), slice_of.data(), made.view()});
  return made;
}

}  // namespace conjure::detail
