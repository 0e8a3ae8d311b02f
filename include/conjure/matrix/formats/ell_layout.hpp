#pragma once

#include "conjure/matrix/formats/layout.hpp"

namespace conjure::detail {

/// Which row sits in which slot, and how wide the slices are. A slice is `Lanes` slots, stored column by
/// column and padded to its longest row. Its first columns hold 16-bit offsets from the row; the rest hold
/// 32-bit column indices, and there are just enough of those for the row with the most entries that lie far
/// away.
template <int Lanes>
struct EllShape {
  static constexpr Index reach = 32'767;
  /// Rows move only inside their window, so their inputs stay near each other.
  static constexpr unsigned window = 1024;

  Index rows;
  Index columns;
  const std::uint16_t* order;  // each slot's row, within the window; null where rows keep their place
  const std::uint16_t* place;  // each row's slot, likewise
  const Index* near_start;     // of each slice, in columns of Lanes entries
  const Index* far_start;

  /// Positions in the arrays for a slot's first entry. The next is `Lanes` further.
  struct Slot {
    Index value;
    Index near;
    Index far;
    int near_width;
    int width;
  };

  CONJURE_HD Index slices() const { return divide_up(rows, Lanes); }
  CONJURE_HD Index row_in(Index slot) const { return moved(order, slot); }
  CONJURE_HD Index slot_of(Index row) const { return moved(place, row); }
  /// What offsets count from. It is a valid column, so padding can point at it.
  CONJURE_HD Local anchor(Index row) const { return static_cast<Local>(lesser(row, columns - 1)); }

  CONJURE_HD Slot slot(Index slice, Index lane) const {
    const Index near = load_constant(near_start + slice);
    const Index far = load_constant(far_start + slice);
    const int near_width = static_cast<int>(load_constant(near_start + slice + 1) - near);
    const int far_width = static_cast<int>(load_constant(far_start + slice + 1) - far);
    return {(near + far) * Lanes + lane, near * Lanes + lane, far * Lanes + lane, near_width,
            near_width + far_width};
  }

  CONJURE_HD Index moved(const std::uint16_t* to, Index i) const {
    return to != nullptr && i < rows ? (i & ~Index{window - 1}) + load_constant(to + i) : i;
  }
};

template <class T, int Lanes>
struct EllLayout : EllShape<Lanes> {
  using Value = T;
  using Slot = typename EllShape<Lanes>::Slot;

  const T* values;
  const std::int16_t* near;
  const Local* far;
  Index padded_entries;

  Index work() const { return padded_entries + 2 * this->rows; }
  CONJURE_HD Index tiles() const { return this->slices(); }
  Index strips() const { return divide_up(this->rows, this->window); }

  CONJURE_HD Slot slot_with(Index row) const {
    const Index at = this->slot_of(row);
    return this->slot(at / Lanes, at % Lanes);
  }

  CONJURE_HD Local column_in(const Slot& slot, Index row, int k) const {
    return k < slot.near_width ? this->anchor(row) + near[slot.near + Index{k} * Lanes]
                               : far[slot.far + Index{k - slot.near_width} * Lanes];
  }

  /// Calls visit(column, value, position in `values`). The near entries are one stretch of the row.
  CONJURE_HD void for_each_place(Index row, auto&& visit) const {
    const Slot slot = slot_with(row);
    const auto position = [&](Index k) { return slot.value + k * Lanes; };
    const auto load = [&](int k) { return Entry<T>{column_in(slot, row, k), values[position(k)]}; };
    int before = 0;  // the far entries that come first
    if (slot.near_width > 0 && slot.width > slot.near_width) {
      const Local first_near = column_in(slot, row, 0);
      while (slot.near_width + before < slot.width &&
             column_in(slot, row, slot.near_width + before) < first_near)
        ++before;
    }
    const auto in_order = [&](int n) {
      return n < before ? slot.near_width + n : n < before + slot.near_width ? n - before : n;
    };
    load_ahead(
        slot.width, [&](int n) { return load(in_order(n)); },
        [&](int n, Entry<T> entry) {
          if (!is_padding(entry.value)) visit(entry.column, entry.value, position(in_order(n)));
        });
  }

  CONJURE_HD void for_each_entry(Index row, auto&& visit) const {
    for_each_place(row, [&](Index column, T value, Index /*position*/) { visit(column, value); });
  }

  /// Calls walk(count, entry), where entry(k) loads one of them, in any order and for padding too.
  CONJURE_HD void walk_inputs(Index slot_number, const auto& walk) const {
    const Slot slot = this->slot(slot_number / Lanes, slot_number % Lanes);
    const Local origin = this->anchor(this->row_in(slot_number));
    const T* const a = values + slot.value;
    const std::int16_t* const offsets = near + slot.near;
    const Local* const others = far + slot.far;
    const int offset_count = slot.near_width;
    walk(slot.width, [=](int k) {
      return Entry<T>{k < offset_count ? origin + load_constant(offsets + Index{k} * Lanes)
                                       : load_constant(others + Index{k - offset_count} * Lanes),
                      load_constant(a + Index{k} * Lanes)};
    });
  }

  /// It loads the values of the row's own column alone, to which padding points too.
  CONJURE_HD T diagonal(Index row) const {
    const Slot slot = slot_with(row);
    const auto column = [&](int k) { return column_in(slot, row, k); };
    T sum = 0;
    load_ahead(slot.width, column, [&](int k, Local j) {
      if (j == row) sum += values[slot.value + Index{k} * Lanes];
    });
    return sum;
  }

  static constexpr bool sizes_by_strips = true;

  void visit_sizes(Index s, bool square, const auto& visit) const {
    const Index last = lesser<Index>((s + 1) * this->window, this->rows);
    for (Index at = s * this->window; at < last; at += Lanes) {
      const Slot slot = this->slot(at / Lanes, 0);
      Local row[Lanes];
      Local offset[Lanes];  // of the diagonal
      for (int l = 0; l < Lanes; ++l) row[l] = static_cast<Local>(this->row_in(at + l));
      for (int l = 0; l < Lanes; ++l) offset[l] = row[l] - this->anchor(row[l]);
      const T* a = values + slot.value;
      T all[Lanes] = {};
      for (Index k = 0; k < slot.width; ++k) {
        CONJURE_SIMD
        for (int l = 0; l < Lanes; ++l) all[l] += magnitude(a[k * Lanes + l]);
      }
      // Padding points at the diagonal too, but follows the entries of its kind.
      T diagonal[Lanes] = {};
      const auto add_first = [&](const T* entries, const auto* j, int width, const Local* wanted) {
        int first[Lanes] = {};
        for (int k = width - 1; k > 0; --k) {
          CONJURE_SIMD
          for (int l = 0; l < Lanes; ++l)
            first[l] ^= (first[l] ^ k) & -static_cast<int>(j[k * Lanes + l] == wanted[l]);
        }
        for (int l = 0; l < Lanes && width > 0; ++l) {
          const int e = (first[l] & -static_cast<int>(j[l] != wanted[l])) * Lanes + l;
          diagonal[l] += entries[e] * static_cast<T>(j[e] == wanted[l]);
        }
      };
      if (square) add_first(a, near + slot.near, slot.near_width, offset);
      if (square)
        add_first(a + Index{slot.near_width} * Lanes, far + slot.far, slot.width - slot.near_width, row);
      for (int l = 0; l < lesser<Index>(Lanes, last - at); ++l)
        visit(row[l], diagonal[l], greater<T>(all[l] - magnitude(diagonal[l]), 0));
    }
  }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index slice, const Phase& phase, SumsOf<Phase>& sums) const {
    constexpr int batch = 8;  // columns whose loads are in flight together
    const Slot slot = this->slot(slice, warp.lane());
    const Index row = this->row_in(slice * Lanes + warp.lane());
    const T* lane_values = values + slot.value;
    const std::int16_t* lane_near = near + slot.near;
    InputOf<Phase> sum = 0;
    CONJURE_NO_UNROLL
    for (int first = 0; first < slot.width; first += batch) {
      const Index far_at = slot.far + Index{first - slot.near_width} * Lanes;
      T a[batch];
      Local j[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        a[u] = 0;
        j[u] = 0;
        if (first + u < slot.width) a[u] = load_once(lane_values + Index{u} * Lanes);
        if (first + u < slot.near_width) j[u] = load_once(lane_near + Index{u} * Lanes);
        if (first + u >= slot.near_width && first + u < slot.width)
          j[u] = load_once(far + (far_at + Index{u} * Lanes));
      }
      InputOf<Phase> x[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u)
        x[u] = phase.input(j[u] + (first + u < slot.near_width ? this->anchor(row) : 0));
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) add_input<Phase>(sum, a[u], x[u]);
      lane_values += Index{batch} * Lanes;
      lane_near += Index{batch} * Lanes;
    }
    if (row < this->rows) sums += phase.write(row, phase.read(row), sum);
  }

  template <class Phase>
  CONJURE_HD InputOf<Phase> product_without_padding(Index row, const Phase& phase) const {
    InputOf<Phase> sum = 0;
    for_each_entry(row, [&](Index column, T a) { add_product(sum, a, phase.input(column)); });
    return sum;
  }

  /// A whole window, whose rows are then finished in their own order.
  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    const Index first = s * this->window;
    const int count = static_cast<int>(lesser<Index>(this->window, this->rows - first));
    InputOf<Phase> product[EllShape<Lanes>::window];
    for (int at = 0; at < count; at += Lanes) {
      const Slot slot = this->slot((first + at) / Lanes, 0);
      Index row[Lanes];  // within the window
      if (this->order != nullptr && at + Lanes <= count) {
        for (int l = 0; l < Lanes; ++l) row[l] = this->order[first + at + l];
      } else {
        for (int l = 0; l < Lanes; ++l) row[l] = this->row_in(first + at + l) - first;
      }
      InputOf<Phase> sum[Lanes] = {};
      const auto add_columns = [&](const T* a, const auto* j, int width, auto column) {
        constexpr int lead = std::same_as<T, float> ? 512 : 256;  // 2 kB
        for (int k = 0; k < width; ++k, a += Lanes, j += Lanes) {
          __builtin_prefetch(a + lead);
          __builtin_prefetch(j + 512);
          for (int l = 0; l < Lanes; ++l) sum[l] += a[l] * phase.input(column(l, j[l]));
        }
      };
      Index anchor[Lanes];
      for (int l = 0; l < Lanes; ++l) anchor[l] = this->anchor(first + row[l]);
      add_columns(values + slot.value, near + slot.near, slot.near_width,
                  [&](int l, Index j) { return anchor[l] + j; });
      add_columns(values + slot.value + Index{slot.near_width} * Lanes, far + slot.far,
                  slot.width - slot.near_width, [](int /*l*/, Index j) { return j; });
      for (int l = 0; l < Lanes; ++l) product[row[l]] = sum[l];
    }
    // Padding was multiplied like any entry, which is faster, and wrong only where it met Inf or NaN.
    if constexpr (!requires { Phase::fails_on_inf; }) {
      for (int k = 0; k < count; ++k) {
        if (!is_finite(product[k])) product[k] = product_without_padding(first + k, phase);
      }
    }
    for (int at = 0; at < count; at += strip_rows)
      finish_rows(first + at, lesser(strip_rows, count - at), product + at, phase, sums);
  }
};

template <class T, int Lanes>
inline constexpr Fusion most_fusion<EllLayout<T, Lanes>> = Fusion::expression;

}  // namespace conjure::detail
