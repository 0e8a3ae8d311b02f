// Products with plain CSR as it is, for matrices that are made and used too briefly to choose a format for.
#pragma once

#include <optional>

#include "conjure/matrix/algebra/sort_rows.hpp"
#include "conjure/matrix/csr.hpp"
#include "conjure/matrix/operators/block_relax.hpp"

namespace conjure::detail {

/// A subwarp for each row.
template <class T>
struct SubwarpLayout : SubwarpShape {
  SparseView<T> a;
  int alike_rows = 1;  // each so many have the same columns, and read those of their first

  CONJURE_HD const Local* columns_of(Index row, Index start) const {
    return a.column +
           (alike_rows > 1 ? load_constant(a.start + (row - static_cast<int>(row) % alike_rows)) : start);
  }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    constexpr int batch = 5;
    const Index row = lesser(row_of(warp, t), rows - 1);
    const auto subwarp = subwarp_of(warp, row_of(warp, t));
    const Index first = load_constant(a.start + row);
    const auto length = static_cast<int>(load_constant(a.start + row + 1) - first);
    decltype(phase.read(0)) loaded{};
    if (subwarp.leads()) loaded = phase.read(row);
    const T* values = a.value + first;
    const Local* columns = columns_of(row, first);
    InputOf<Phase> sum = 0;
    CONJURE_NO_UNROLL
    for (int n = subwarp.member(); n < length; n += batch << shift) {
      T value[batch];
      Local column[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        const int k = n + (u << shift);
        value[u] = k < length ? load_constant(values + k) : 0;
        column[u] = k < length ? load_constant(columns + k) : vacant_column;
      }
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u)
        sum += value[u] * (column[u] != vacant_column ? phase.input(column[u]) : 0);
    }
    sum = subwarp.sum(sum);
    if (subwarp.leads()) sums += phase.write(row, loaded, sum);
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    const Index first = s * rows_in_strip();
    const auto count = static_cast<int>(lesser(rows_in_strip(), rows - first));
    InputOf<Phase> product[strip_rows];
    for (int r = 0; r < count; ++r) {
      InputOf<Phase> part[4] = {};  // chains of additions, which hide each other's latency
      const T* values = a.value + a.start[first + r];
      const Local* columns = columns_of(first + r, a.start[first + r]);
      const Index end = a.length(first + r);
      Index k = 0;
      for (; k + 3 < end; k += 4) {
        for (int u = 0; u < 4; ++u) part[u] += values[k + u] * phase.input(columns[k + u]);
      }
      for (; k < end; ++k) part[0] += values[k] * phase.input(columns[k]);
      product[r] = (part[0] + part[1]) + (part[2] + part[3]);
    }
    finish_rows(first, count, product, phase, sums);
  }
};

template <class T, class Phase>
struct Launch<SubwarpLayout<T>, Phase>
    : LaunchWith<Phase::sums == 0 ? fewest_registers : few_registers, max_blocks> {};

/// A thread for each padded row.
template <class T>
struct PaddedLayout {
  static_assert(padded_width == 4);
  static constexpr int per_lane = 2;
  Index rows;
  const Local* column;
  const T* value;

  Index work() const { return 8 * rows; }
  CONJURE_HD Index tiles() const { return divide_up(rows, Index{per_lane} * warp_lanes); }
  Index strips() const { return divide_up(rows, strip_rows); }

  template <class Phase>
  CONJURE_HD InputOf<Phase> product(Index row, const Phase& phase) const {
    const auto columns = load_aligned<Four<Local>>(column + row * padded_width);
    const auto values = load_aligned<Four<T>>(value + row * padded_width);
    InputOf<Phase> sum = 0;
    CONJURE_UNROLL
    for (int u = 0; u < padded_width; ++u) sum += values.place[u] * phase.input(greater(columns.place[u], 0));
    return sum;
  }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    const Index first = t * per_lane * warp_lanes + warp.lane();
    decltype(phase.read(0)) loaded[per_lane];
    InputOf<Phase> sum[per_lane];
    CONJURE_UNROLL
    for (Index r = 0; r < per_lane; ++r) {
      const Index row = lesser(first + r * warp_lanes, rows - 1);
      if (first + r * warp_lanes < rows) loaded[r] = phase.read(row);
      sum[r] = product(row, phase);
    }
    CONJURE_UNROLL
    for (Index r = 0; r < per_lane; ++r) {
      if (first + r * warp_lanes < rows) sums += phase.write(first + r * warp_lanes, loaded[r], sum[r]);
    }
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    const Index first = s * strip_rows;
    finish_strip(static_cast<int>(lesser<Index>(strip_rows, rows - first)), sums, [&](int k) {
      return phase.write(first + k, phase.read(first + k), product(first + k, phase));
    });
  }
};

/// It shares the arrays that it is given.
template <class T>
class PlainMatrix {
 public:
  /// The rows have starts, or are padded. A vacant place asks the phase for input 0.
  template <class Space>
  CONJURE_COLD PlainMatrix(const Space& space, const LooseRows<T>& a, int alike_rows = 1)
      : rows_(a), alike_rows_(alike_rows) {
    if (a.view().padded()) return;
    const CsrData<T> csr = a.csr();
    shape_ = {csr.rows, csr.entries(), 10};
    // One sub-warp must not hold up the rest.
    if (Space::is_gpu && longest_row(space, csr) >> shape_.shift > greater<Index>(256, csr.entries() >> 17))
      tiled_.emplace(space, csr, MatrixOptions{});
  }

  const LooseRows<T>& rows() const { return rows_; }
  Index entries() const { return rows_.entries; }
  Index bytes() const {
    return rows_.column.bytes() / alike_rows_ + rows_.value.bytes() + rows_.start.bytes();
  }

  template <class Space, std::derived_from<Relax<T>> Phase>
  void relax(const Space& space, const Phase& phase) const {
    if (rows_.rows == 0) return;
    if (!rows_.view().padded()) return multiply(space, phase, static_cast<Nothing*>(nullptr));
    run_plain(space, PaddedLayout<T>{rows_.rows, rows_.column.data(), rows_.value.data()}, phase);
  }

  /// With its first so many columns.
  template <class Space>
  void relax_block(const Space& space, const Relax<T>& phase, Index columns) const {
    detail::relax_block(space, PlainRows<T>::of(rows_, columns), rows_.rows, rows_.entries, phase);
  }

  /// Any phase, over rows that have starts.
  template <class Space, class Phase, class State>
  void multiply(const Space& space, const Phase& phase, State* state) const {
    if constexpr (Space::is_gpu) {
      if (tiled_) return run_product(space, tiled_->layout(), phase, state);
    }
    space.run(
        SubwarpLayout<T>{shape_, {rows_.start.data(), rows_.column.data(), rows_.value.data()}, alike_rows_},
        phase, state);
  }

 private:
  LooseRows<T> rows_;
  int alike_rows_;
  SubwarpShape shape_;
  std::optional<CsrStorage<T>> tiled_;
};

}  // namespace conjure::detail
