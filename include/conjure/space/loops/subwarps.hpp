// A loop over rows of any length, written once for both processors. On a GPU a *subwarp* of 1 to 32 lanes
// shares each row; on a CPU the subwarp is one thread.
//
// Its phase has `row(subwarp, i)`, which returns the row's terms if it takes sums. All lanes must make the
// same calls of `sum` and `most`, so those stand outside any condition.
#pragma once

#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

struct OneLane {
  CONJURE_HD static constexpr int member() { return 0; }
  CONJURE_HD static constexpr int width() { return 1; }
  /// False for the lanes beyond the last row, which are given that row but no share of it.
  CONJURE_HD static constexpr bool exists() { return true; }
  /// Whether this lane stores the row's results.
  CONJURE_HD static constexpr bool leads() { return true; }

  /// This lane's share of [first, last).
  CONJURE_HD static void each(Index first, Index last, auto&& visit) {
    for (Index k = first; k < last; ++k) visit(k);
  }

  template <class T>
  CONJURE_HD static T sum(T value) {
    return value;
  }

  template <class T>
  CONJURE_HD static T most(T value) {
    return value;
  }

  CONJURE_HD static void sync() {}
};

template <class Warp>
struct SubwarpOf {
  static constexpr int idle = 1 << 30;

  const Warp& warp;
  int place;
  int lanes;

  CONJURE_DEVICE int member() const { return place; }
  CONJURE_DEVICE int width() const { return lanes; }
  CONJURE_DEVICE bool exists() const { return place != idle; }
  CONJURE_DEVICE bool leads() const { return place == 0; }

  CONJURE_DEVICE void each(Index first, Index last, auto&& visit) const {
    const auto length = static_cast<int>(lesser<Index>(last - first, idle));
    CONJURE_NO_UNROLL
    for (int n = place; n < length; n += lanes) visit(first + n);
  }

  template <class T>
  CONJURE_DEVICE T sum(T value) const {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      value += warp.shuffle(value, warp.lane() ^ distance);
    return value;
  }

  template <class T>
  CONJURE_DEVICE T most(T value) const {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      value = greater(value, warp.shuffle(value, warp.lane() ^ distance));
    return value;
  }

  CONJURE_DEVICE void sync() const {
    if (lanes > 1) warp.sync();
  }
};

/// How rows are dealt to subwarps.
struct SubwarpShape {
  Index rows = 0;
  Index entries = 0;
  int shift = 0;  // a subwarp has 2^shift lanes

  SubwarpShape() = default;

  SubwarpShape(Index row_count, Index entry_count, int entries_each = entries_of_lane)
      : rows(row_count), entries(entry_count) {
    const Index mean = divide_up(entries, greater<Index>(rows, 1));
    const auto too_few = [&](Index lanes) {
      return lanes * entries_each < mean ||
             (lanes * rows < threads_to_fill && lanes * entries_of_lane < 2 * mean);
    };
    while (1 << shift < warp_lanes && too_few(Index{1} << shift)) ++shift;
  }

  Index work() const { return 2 * entries + 4 * rows; }
  CONJURE_HD Index tiles() const {
    return (rows << shift) / warp_lanes + ((rows << shift) % warp_lanes > 0 ? 1 : 0);
  }
  Index strips() const { return divide_up(rows, rows_in_strip()); }

  /// Long rows come in short strips, so that a few of them still spread over the threads.
  Index rows_in_strip() const { return strip_rows >> shift; }

  CONJURE_DEVICE Index row_of(const auto& warp, Index t) const {
    return (t * warp_lanes + warp.lane()) >> shift;
  }

  template <class Warp>
  CONJURE_DEVICE SubwarpOf<Warp> subwarp_of(const Warp& warp, Index row) const {
    return {warp, row < rows ? warp.lane() & ((1 << shift) - 1) : SubwarpOf<Warp>::idle, 1 << shift};
  }
};

struct Subwarps : SubwarpShape {
  using SubwarpShape::SubwarpShape;

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    const Index row = row_of(warp, t);
    visit(subwarp_of(warp, row), lesser(row, rows - 1), phase, sums);
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    for (Index row = s * rows_in_strip(), end = lesser(row + rows_in_strip(), rows); row < end; ++row)
      visit(OneLane{}, row, phase, sums);
  }

 private:
  template <class Subwarp, class Phase>
  CONJURE_HD static void visit(const Subwarp& subwarp, Index row, const Phase& phase, SumsOf<Phase>& sums) {
    if constexpr (Phase::sums == 0) {
      phase.row(subwarp, row);
    } else {
      const SumsOf<Phase> terms = phase.row(subwarp, row);
      if (subwarp.leads()) sums += terms;
    }
  }
};

template <class Phase>
struct Launch<Subwarps, Phase> : LaunchWith<Phase::sums == 0 ? fewest_registers : few_registers,
                                            Phase::sums == 0 ? max_blocks : vector_blocks> {};

/// The base of a phase of subwarps that takes no sums.
struct RowPass {
  static constexpr int sums = 0;
};

}  // namespace conjure::detail
