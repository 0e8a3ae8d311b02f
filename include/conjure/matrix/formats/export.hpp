// Any layout's rows as CSR, exactly or rounded to single precision.
#pragma once

#include <cmath>

#include "conjure/matrix/csr_data.hpp"

namespace conjure::detail {

/// A word is for 32 rows: a bit for each border row, and in its upper half the number of border rows before
/// them. -1 for another row.
CONJURE_HD Index place_in_border(const std::uint64_t* words, Index row) {
  const std::uint64_t word = load_constant(words + (row >> 5));
  const unsigned bit = 1U << (row & 31);
  if ((word & bit) == 0) return -1;
  return static_cast<Index>(word >> 32U) + set_bits(static_cast<unsigned>(word) & (bit - 1));
}

/// What the border rows of a distributed matrix have beyond the own block.
template <class T>
struct RowTails {
  CsrData<T> border{};
  const std::uint64_t* words = nullptr;  // null for none

  struct InKernel {
    SparseView<T> border;
    const std::uint64_t* words;
    Index first_column;

    CONJURE_HD void for_each_entry(Index row, const auto& visit) const {
      const Index place = words != nullptr ? place_in_border(words, row) : -1;
      if (place < 0) return;
      for (Index k = border.start[place]; k < border.start[place + 1]; ++k)
        visit(first_column + border.column[k], border.value[k]);
    }
  };

  InKernel after(Index columns) const { return {border.plain(), words, columns}; }
};

template <class Layout>
using TailsOf = typename RowTails<typename Layout::Value>::InKernel;

template <class Layout>
struct CountRow {
  Layout layout;
  TailsOf<Layout> tails;
  Index* lengths;

  CONJURE_HD void operator()(Index item) const {
    const Index row = stored_row(layout, item);
    Index length = 0;
    const auto count = [&](Index /*column*/, typename Layout::Value /*value*/) { ++length; };
    layout.for_each_entry(row, count);
    tails.for_each_entry(row, count);
    lengths[row] = length;
  }
};

/// Where each row would start in CSR.
template <class Layout, class Space>
Buffer<Index> row_offsets(const Space& space, const Layout& layout, TailsOf<Layout> tails = {}) {
  const Buffer<Index> offsets(space, layout.rows + 1);
  space.for_each(layout.rows, CountRow<Layout>{layout, tails, offsets.data()});
  space.fill_bytes(offsets.data() + layout.rows, 0, sizeof(Index));
  space.scan(offsets.data(), offsets.size());
  return offsets;
}

/// Scales and rounds. What leaves the range stops at its edge, so that a zero, and the sign
/// of one, still mean what they did.
struct ToSingle {
  static constexpr double smallest = 1e-35;
  static constexpr double largest = 1e30;
  double scale;

  CONJURE_HD float operator()(double value) const {
    const double size = fabs(value * scale);
    if (size >= smallest && size <= largest) return static_cast<float>(value * scale);
    return static_cast<float>(value == 0 ? value : copysign(size < smallest ? smallest : largest, value));
  }
};

struct RoundedAt {
  const double* values;
  ToSingle round;
  CONJURE_HD float operator()(Index k) const { return round(values[k]); }
};

template <class Space>
Buffer<float> rounded(const Space& space, const Buffer<double>& values, ToSingle round) {
  return tabulate<float>(space, values.size(), RoundedAt{values.data(), round});
}

/// A thread walks each row. On a GPU, a warp's rows pass through shared memory, so that it writes whole
/// lines.
template <class Layout, class Out>
struct ExportLoop {
  using Value = typename Layout::Value;
  static constexpr int room = 6144 / (sizeof(Out) + sizeof(Local));
  static constexpr bool rounds = !std::same_as<Value, Out>;

  Layout layout;
  SparseView<Out> out;  // without values for the pattern alone
  ToSingle round{1};
  Out* row_sums = nullptr;  // taken before the rounding
  TailsOf<Layout> tails{};

  Index work() const { return 16 * layout.rows; }
  CONJURE_HD Index tiles() const { return divide_up(layout.rows, warp_lanes); }
  Index strips() const { return divide_up(layout.rows, strip_rows); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    const Index item = t * warp_lanes + warp.lane();
    const Index row = stored_row(layout, lesser(item, layout.rows - 1));
    const Index start = out.start[row];
    const auto length =
        static_cast<int>(item < layout.rows ? lesser<Index>(out.length(row), 4 * room + 1) : 0);
    const int end = running_sum(warp, length);
    const int begin = end - length;
    const int all = warp.shuffle(end, warp_lanes - 1);
    if (all > 4 * room || all == 0) return item < layout.rows ? write(row) : void();
    Out* values = warp.template scratch<Out>();
    auto* columns = reinterpret_cast<Local*>(values + room);
    for (int at = 0; at < all; at += room) {
      if (item < layout.rows && begin <= at + room && end >= at) {
        walk(row, begin - at, [&](int k, Local column, Out value) {
          if (k < 0 || k >= room) return;
          columns[k] = column;
          values[k] = value;
        });
      }
      warp.sync();
      for (int k = warp.lane(), count = lesser(room, all - at); k - warp.lane() < count; k += warp_lanes) {
        const Index to = at + k + warp.shuffle(start - begin, lane_with(warp, end, at + k));
        if (k < count) out.column[to] = columns[k];
        if (k < count && out.value != nullptr) out.value[to] = values[k];
      }
      warp.sync();
    }
  }

  template <class Phase>
  void strip(Index s, const Phase& /*phase*/, Sums<0>& /*sums*/) const {
    for (Index row = s * strip_rows; row < lesser((s + 1) * strip_rows, layout.rows); ++row) write(row);
  }

 private:
  /// The first whose row ends after this place. Where rows keep their order, any will do.
  CONJURE_DEVICE static int lane_with([[maybe_unused]] const auto& warp, [[maybe_unused]] int end,
                                      [[maybe_unused]] int place) {
    int lane = 0;
    if constexpr (requires(Layout any) { any.row_in(0); }) {
      CONJURE_UNROLL
      for (int step = warp_lanes / 2; step > 0; step /= 2)
        lane += warp.shuffle(end, lane + step - 1) <= place ? step : 0;
    }
    return lane;
  }

  template <class Place, class Put>
  CONJURE_HD void walk(Index row, Place k, const Put& put) const {
    [[maybe_unused]] double sum = 0;
    const auto visit = [&](Index column, Value value) {
      if constexpr (rounds) {
        sum += value;
        put(k++, static_cast<Local>(column), round(value));
      } else {
        put(k++, static_cast<Local>(column), value);
      }
    };
    layout.for_each_entry(row, visit);
    tails.for_each_entry(row, visit);
    if constexpr (rounds) row_sums[row] = round(sum);
  }

  CONJURE_HD void write(Index row) const {
    walk(row, out.start[row], [&](Index k, Local column, Out value) {
      out.column[k] = column;
      if (out.value != nullptr) out.value[k] = value;
    });
  }
};

template <class Layout, class Out>
inline constexpr int scratch_bytes<ExportLoop<Layout, Out>> =
    ExportLoop<Layout, Out>::room * (sizeof(Out) + sizeof(Local));

enum class Export : std::uint8_t { pattern, everything };

template <class Layout, class Out, class Space>
CsrData<Out> export_with(const Space& space, ExportLoop<Layout, Out> loop, Index columns, Export what,
                         const RowTails<typename Layout::Value>& tails) {
  const Index rows = loop.layout.rows;
  loop.tails = tails.after(columns);
  CsrData<Out> csr{
      rows, columns + tails.border.columns, {{}, row_offsets(space, loop.layout, loop.tails)}, {}, {}};
  csr.column = {space, last_of(space, csr.start())};
  if (what == Export::everything) csr.value = {space, csr.entries()};
  loop.out = csr.plain();
  run_plain(space, loop, AnyBody{});
  return csr;
}

template <class Layout, class Space>
CsrData<typename Layout::Value> export_rows(const Space& space, const Layout& layout, Index columns,
                                            Export what, const RowTails<typename Layout::Value>& tails = {}) {
  return export_with(space, ExportLoop<Layout, typename Layout::Value>{layout, {}}, columns, what, tails);
}

}  // namespace conjure::detail
