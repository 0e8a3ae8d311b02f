// The block format: one index for each block of a matrix with several unknowns a node. It finds their number
// from the pattern, and pads the blocks that are not whole.
#pragma once

#include <string>

#include "conjure/matrix/analysis/row_sample.hpp"
#include "conjure/matrix/formats/block_slices.hpp"
#include "conjure/matrix/matrix.hpp"

namespace conjure {
namespace detail {

template <class T>
struct BsrLayout {
  using Value = T;
  static constexpr int slices_in_strip = strip_rows / warp_lanes;
  Index rows;
  Index slices;
  Index entries;
  BlockSlices<T> blocks;

  Index work() const { return entries + 2 * rows; }
  CONJURE_HD Index tiles() const { return slices; }
  Index strips() const { return divide_up(slices, slices_in_strip); }

  /// Calls visit(column, entry), for the padding of its blocks too.
  CONJURE_HD void for_each_place(Index row, auto&& visit) const {
    const BlockSlice<T> slice = blocks[static_cast<Local>(row) / (nodes_in_slice(blocks.size) * blocks.size)];
    const auto lane = static_cast<int>(row - slice.first_row());
    const int node = lane / slice.size;
    for (int k = 0; k < slice.width && slice.column(k, node) >= 0; ++k) {
      const Index first = Index{slice.column(k, node)} * slice.size;
      for (int c = 0; c < slice.size; ++c) visit(first + c, slice.entry(k, c, lane));
    }
  }

  /// Calls visit(column, position in the values).
  CONJURE_HD void for_each_position(Index row, auto&& visit) const {
    for_each_place(row, [&](Index column, const T& value) {
      if (!is_padding(value)) visit(column, &value - blocks.values);
    });
  }

  CONJURE_HD void for_each_entry(Index row, auto&& visit) const {
    for_each_position(row, [&](Index column, Index position) { visit(column, blocks.values[position]); });
  }

  /// Calls walk(count, entry), where entry(n) loads one of them. A missing block's columns are below 0.
  CONJURE_HD void walk_inputs(Index row, const auto& walk) const {
    const BlockSlice<T> slice = blocks[static_cast<Local>(row) / (nodes_in_slice(blocks.size) * blocks.size)];
    const auto lane = static_cast<int>(row - slice.first_row());
    const Local* const nodes = slice.columns + lane / slice.size;
    const T* const a = slice.values + lane;
    const unsigned reciprocal = (1U << 31) / static_cast<unsigned>(slice.size) + 1;
    walk(slice.width * slice.size, [=](int n) {
      const auto k = static_cast<int>(std::uint64_t{static_cast<unsigned>(n)} * reciprocal >> 31);
      return Entry<T>{(load_constant(nodes + Index{k} * slice.nodes) - k) * slice.size + n,
                      load_constant(a + Index{n} * slice.rows())};
    });
  }

  CONJURE_HD T diagonal(Index row) const {
    T found = 0;
    for_each_place(row, [&](Index column, const T& value) {
      if (column == row) found += value;
    });
    return found;
  }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index s, const Phase& phase, SumsOf<Phase>& sums) const {
    const BlockSlice<T> slice = blocks[s];
    const Index row = slice.first_row() + warp.lane();
    if (warp.lane() < slice.rows()) prefetch_row(phase, row);
    const InputOf<Phase> sum = slice.product(warp, phase);
    if (warp.lane() < slice.rows()) sums += phase.write(row, phase.read(row), sum);
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    InputOf<Phase> product[strip_rows];
    int count = 0;
    for (Index number = s * slices_in_strip; number < lesser((s + 1) * slices_in_strip, slices); ++number) {
      const BlockSlice<T> slice = blocks[number];
      slice.products(phase, product + count);
      count += slice.rows();
    }
    finish_rows(blocks[s * slices_in_strip].first_row(), count, product, phase, sums);
  }
};

template <class T, class Phase>
struct Launch<BsrLayout<T>, Phase>
    : LaunchWith<Phase::sums == 0 && sizeof(T) == 4 ? fewer_registers : few_registers, max_blocks> {};

struct FirstNodeOfSlice {
  Index nodes;
  int in_slice;

  CONJURE_HD Index operator()(Index s) const { return lesser(s * in_slice, nodes); }
};

template <class T, class Item>
struct FillBlocks {
  CsrRows<T> csr;
  BlockSlices<T> blocks;

  CONJURE_HD void operator()(Index number) const {
    const Item item(number);
    const BlockSlice<T> slice = blocks[item.slice];
    if (item.lane >= slice.rows()) return;
    for (int k = item.first; k < slice.width; k += Item::shares) {
      for_each_in_block(csr, slice.first_row() + item.lane, slice.column(k, item.lane / slice.size),
                        slice.size, Index{k} * slice.size, padding<T>(),
                        [&](int c, T value) { slice.entry(k, c, item.lane) = value; });
    }
  }
};

/// From values in CSR order.
template <class T>
struct RefillBlockRows {
  static constexpr bool walks_rows = true;
  BsrLayout<T> layout;
  const Index* starts;
  const T* from;
  T* to;

  CONJURE_HD void operator()(Index row) const {
    Index k = starts[row];
    layout.for_each_position(row,
                             [&](Index /*column*/, Index position) { to[position] = as_entry(from[k++]); });
  }
};

template <class T>
class BsrStorage {
 public:
  using Options = MatrixOptions;

  template <class Space>
  BsrStorage(const Space& space, const CsrData<T>& csr, MatrixOptions /*options*/)
      : BsrStorage(space, csr, plan(space, csr, size_of_blocks(space, csr))) {}

  template <class Space>
  CONJURE_COLD BsrStorage(const Space& space, const CsrData<T>& csr, const SlicedBlocks<T>& planned)
      : rows_(csr.rows), columns_(csr.columns), blocks_(planned) {
    blocks_.values = {space, blocks_.entries()};
    using Item = SliceItemIn<Space>;
    space.for_each(Item::count(blocks_.slices()), FillBlocks<T, Item>{csr.view(), blocks_.view()});
  }

  template <class Space>
  CONJURE_COLD static Bid<BsrStorage> bid(const Space& space, const CsrData<T>& csr,
                                          MatrixOptions /*options*/, Contest contest) {
    if (contest.long_rows || contest.bytes <= csr.entries() * Index{sizeof(T)}) return {};
    const int size = size_of_blocks(space, csr);
    if (size == 1) return {};
    const SlicedBlocks<T> planned = plan(space, csr, size);
    if (planned.bytes() >= contest.bytes) return {};
    return {planned.bytes(), [=] { return BsrStorage(space, csr, planned); }};
  }

  BsrLayout<T> layout() const { return {rows_, blocks_.slices(), blocks_.entries(), blocks_.view()}; }

  template <class Space>
  CsrData<T> to_csr(const Space& space, Export what) const {
    return export_rows(space, layout(), columns_, what);
  }

  template <class Space>
  CONJURE_COLD BsrStorage<float> rounded(const Space& space, ToSingle round) const {
    return {rows_,
            columns_,
            {blocks_.size, blocks_.first_node, blocks_.start, blocks_.columns,
             detail::rounded(space, blocks_.values, round)}};
  }

  template <class Space>
  bool refill(const Space& space, const Buffer<T>& values) {
    if (starts_.empty()) starts_ = row_offsets(space, layout());
    space.for_each(rows_, RefillBlockRows<T>{layout(), starts_.data(), values.data(), blocks_.values.data()});
    return true;
  }

  template <class Space>
  bool unshare(const Space& space) {
    blocks_.values = copy_of(space, blocks_.values.data(), blocks_.values.size());
    return true;
  }

  Cost cost() const { return {blocks_.bytes()}; }
  static std::string format() { return "bsr"; }
  std::string description() const { return text("blocks of ", blocks_.size, " x ", blocks_.size); }

 private:
  friend BsrStorage<double>;

  BsrStorage(Index rows, Index columns, const SlicedBlocks<T>& blocks)
      : rows_(rows), columns_(columns), blocks_(blocks) {}

  template <class Space>
  static int size_of_blocks(const Space& space, const CsrData<T>& csr) {
    const Index size = sample_rows(space, csr.view()).block_size({});
    return csr.columns % size == 0 ? static_cast<int>(size) : 1;
  }

  template <class Space>
  CONJURE_COLD static SlicedBlocks<T> plan(const Space& space, const CsrData<T>& csr, int size) {
    const FirstNodeOfSlice first{csr.rows / size, nodes_in_slice(size)};
    return SlicedBlocks<T>::cut(space, node_pattern(space, csr, size, csr.columns, false), Triangle::both,
                                size,
                                tabulate<Local>(space, divide_up(first.nodes, first.in_slice) + 1, first));
  }

  Index rows_;
  Index columns_;
  SlicedBlocks<T> blocks_;
  Buffer<Index> starts_;  // of the rows in CSR, once there have been new values
};

}  // namespace detail

/// Block CSR: for several unknowns a node. It finds their number, up to 8, from the pattern.
template <Scalar T = double, ExecutionSpace Space = Host>
class Bsr : public detail::Matrix<T, Space, detail::BsrStorage<T>> {
 public:
  using detail::Matrix<T, Space, detail::BsrStorage<T>>::Matrix;
};

template <ExecutionSpace Space, Scalar T, template <Scalar> class Source>
Bsr(const Space&, const Source<T>&, MatrixOptions = {}) -> Bsr<T, Space>;
template <Scalar T, ExecutionSpace Space, template <Scalar, ExecutionSpace> class Source>
Bsr(const Source<T, Space>&, MatrixOptions = {}) -> Bsr<T, Space>;

}  // namespace conjure
