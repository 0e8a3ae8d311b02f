#pragma once

#include <algorithm>

#include "conjure/matrix/formats/layout.hpp"
#include "conjure/space/loops/classes.hpp"

namespace conjure::detail {

/// Where a diagonal's value for row i is:
///   stored      values[i]
///   mirrored    values[i + offset], in the array of the diagonal at -offset
///   tabled      values[table_width * class of row i]
template <class T>
struct alignas(16) Diagonal {
  static constexpr Local tabled = 1;
  const T* values;
  Local offset;
  Local shift;  // 0, the offset (which is then negative), or `tabled`
};

template <class T>
struct DiaLayout {
  using Value = T;
  using Diagonal = detail::Diagonal<T>;
  static constexpr int per_lane = 4;

  Index rows;
  Index columns;
  ClassIndex classes;
  unsigned table_width;
  int count;
  const Diagonal* ascending;
  const Diagonal* ascending_on_host;
  // A GPU thread takes rows that lie `stride` apart, where that is a distance between diagonals (on a grid,
  // the next line or plane). Three diagonals that far apart then share most of their inputs.
  unsigned stride;
  int triples;
  const Diagonal* grouped;  // the triples, then the rest

  Index work() const { return rows * (count + 2); }
  Index strips() const { return divide_up(rows, strip_rows); }

  CONJURE_HD Index tiles() const {
    const unsigned slab = per_lane * stride;
    return divide_up(Index{(static_cast<unsigned>(rows) + slab - 1) / slab} * stride, warp_lanes);
  }

  /// A row before the first wraps round and is clamped to the last, where a diagonal above the main one is
  /// padding.
  CONJURE_HD T value(Diagonal d, unsigned row, unsigned table_row) const {
    const unsigned stored_row = lesser(row + static_cast<unsigned>(d.shift), static_cast<unsigned>(rows - 1));
    return load_constant(d.values + (d.shift == Diagonal::tabled ? table_row : stored_row));
  }

  CONJURE_HD void for_each_entry(Index row, auto&& visit) const {
    const unsigned table_row = classes(row) * table_width;
    const auto load = [&](int k) {
      const Diagonal d = load_whole(ascending + k);
      return Entry<T>{d.offset, value(d, static_cast<unsigned>(row), table_row)};
    };
    load_ahead(count, load, [&](int /*k*/, Entry<T> entry) {
      if (!is_padding(entry.value)) visit(row + entry.column, entry.value);
    });
  }

  CONJURE_HD T diagonal(Index row) const {
    const Index k = count > 0 && ascending[count / 2].offset == 0
                        ? count / 2
                        : bisect(0, count, [&](Index at) { return ascending[at].offset >= 0; });
    if (k == count || ascending[k].offset != 0) return 0;
    return as_entry(value(ascending[k], static_cast<unsigned>(row), classes(row) * table_width));
  }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    const unsigned item = static_cast<unsigned>(t * warp_lanes + warp.lane());
    const unsigned first = item + item / stride * (per_lane - 1) * stride;
    const unsigned last_row = static_cast<unsigned>(rows - 1);
    unsigned table_row[per_lane];
    CONJURE_UNROLL
    for (unsigned r = 0; r < per_lane; ++r) table_row[r] = classes(lesser(first + r * stride, last_row));
    CONJURE_UNROLL
    for (unsigned r = 0; r < per_lane; ++r) prefetch_row(phase, lesser(first + r * stride, last_row));
    bool alike = table_width == static_cast<unsigned>(count);
    CONJURE_UNROLL
    for (unsigned r = 0; r < per_lane; ++r) {
      table_row[r] *= table_width;
      alike = alike && table_row[r] == table_row[0];
    }

    InputOf<Phase> product[per_lane] = {};
    if (table_width == static_cast<unsigned>(count) && warp.ballot(!alike) == 0) {
      multiply(first, phase, product,
               [&](Diagonal d, unsigned /*r*/) { return load_constant(d.values + table_row[0]); });
    } else {
      multiply(first, phase, product,
               [&](Diagonal d, unsigned r) { return value(d, first + r * stride, table_row[r]); });
    }

    decltype(phase.read(0)) loaded[per_lane];
    CONJURE_UNROLL
    for (unsigned r = 0; r < per_lane; ++r) {
      if (first + r * stride <= last_row) loaded[r] = phase.read(first + r * stride);
    }
    CONJURE_UNROLL
    for (unsigned r = 0; r < per_lane; ++r) {
      if (first + r * stride <= last_row) sums += phase.write(first + r * stride, loaded[r], product[r]);
    }
  }

  /// Loads are clamped and not guarded, so that they are all in flight at once; padding then discards them.
  template <class Phase, class Coefficient>
  CONJURE_DEVICE void multiply(unsigned first, const Phase& phase, InputOf<Phase> (&product)[per_lane],
                               const Coefficient& coefficient) const {
    const auto input = [&](Diagonal d, unsigned r) {
      return phase.input(
          lesser(first + static_cast<unsigned>(d.offset) + r * stride, static_cast<unsigned>(columns - 1)));
    };
    int k = 0;
    CONJURE_NO_UNROLL
    for (; k < 3 * triples; k += 3) {
      const Diagonal d[3] = {load_whole(grouped + k), load_whole(grouped + k + 1),
                             load_whole(grouped + k + 2)};
      InputOf<Phase> x[per_lane + 2];
      CONJURE_UNROLL
      for (unsigned r = 0; r < per_lane + 2; ++r) x[r] = input(d[0], r);
      CONJURE_UNROLL
      for (unsigned m = 0; m < 3; ++m) {
        CONJURE_UNROLL
        for (unsigned r = 0; r < per_lane; ++r) add_input<Phase>(product[r], coefficient(d[m], r), x[r + m]);
      }
    }
    const auto single = [&](Diagonal d) {
      CONJURE_UNROLL
      for (unsigned r = 0; r < per_lane; ++r) add_input<Phase>(product[r], coefficient(d, r), input(d, r));
    };
    CONJURE_NO_UNROLL
    for (; k + 1 < count; k += 2) {
      single(load_whole(grouped + k));
      single(load_whole(grouped + k + 1));
    }
    if (k < count) single(load_whole(grouped + k));
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    const Index first = s * strip_rows;
    const Index size = lesser<Index>(strip_rows, rows - first);
    InputOf<Phase> product[strip_rows] = {};

    const bool at_edge = count > 0 && (first + ascending[0].offset < 0 ||
                                       first + size + ascending[count - 1].offset > columns);
    Batch<const T*> stored;
    for (int k = 0; k < count; ++k) {
      const Diagonal d = ascending[k];
      if (d.shift == Diagonal::tabled) continue;
      const Index j = first + d.offset;
      const Index from = greater<Index>(0, -j);
      const Index to = lesser(size, columns - j);
      if (from >= to) continue;
      const bool full = stored.add(d.values + (first + d.shift + from), j + from);
      if (full || at_edge) stored.flush(phase, product + from, to - from);
    }
    stored.flush(phase, product, size);

    // Rows of one class come in runs, along which each tabled diagonal is a constant.
    for (Index from = 0, to = 0; table_width > 0 && from < size; from = to) {
      to = classes.end_of_run(first + from, first + size) - first;
      const Index table_row = Index{classes(first + from)} * table_width;
      Batch<Constant> tabled;
      for (int k = 0; k < count; ++k) {
        const Diagonal d = ascending[k];
        const T a = d.shift == Diagonal::tabled ? d.values[table_row] : 0;
        if (a != 0 && tabled.add({a}, first + from + d.offset))
          tabled.flush(phase, product + from, to - from);
      }
      tabled.flush(phase, product + from, to - from);
    }
    finish_rows(first, static_cast<int>(size), product, phase, sums);
  }

  static constexpr bool sizes_by_strips = true;

  void visit_sizes(Index s, bool square, const auto& visit) const {
    double diagonal[strip_rows] = {};
    double others[strip_rows] = {};
    const Index first = s * strip_rows;
    const Index size = lesser<Index>(strip_rows, rows - first);
    for (Index from = 0, to = 0; from < size; from = to) {
      to = classes.end_of_run(first + from, first + size) - first;
      for (int k = 0; k < count; ++k) {
        const Diagonal d = ascending[k];
        const bool main = square && d.offset == 0;
        double* sums = main ? diagonal : others;
        const auto size_of = [main](T value) { return main ? value : magnitude(value); };
        if (d.shift == Diagonal::tabled) {
          const double entry = size_of(d.values[Index{classes(first + from)} * table_width]);
          for (Index r = from; r < to; ++r) sums[r] += entry;
        } else {
          for (Index r = greater(from, -first - d.shift); r < to; ++r)
            sums[r] += size_of(d.values[first + r + d.shift]);
        }
      }
    }
    for (Index r = 0; r < size; ++r) visit(first + r, diagonal[r], others[r]);
  }

 private:
  struct Constant {
    T value;
    T operator[](Index /*row*/) const { return value; }
  };

  /// Diagonals that a CPU walks together, a few rows at a time: the sums stay in registers, and the memory
  /// system has all the streams in flight at once.
  template <class Coefficients>
  class Batch {
   public:
    /// True when the batch is full.
    bool add(Coefficients a, Index first_column) {
      a_[size_] = a;
      j_[size_] = first_column;
      return ++size_ == capacity;
    }

    template <class Phase>
    void flush(const Phase phase, InputOf<Phase>* product, Index length) {
      constexpr Index block = 128 / sizeof(InputOf<Phase>);
      Index r = 0;
      for (; size_ > 0 && r + block <= length; r += block) walk<block>(phase, product, r);
      for (; size_ > 0 && r < length; ++r) walk<1>(phase, product, r);
      size_ = 0;
    }

   private:
    static constexpr int capacity = 32;

    template <Index Rows, class Phase>
    void walk(const Phase& phase, InputOf<Phase>* product, Index first) const {
      InputOf<Phase> sum[Rows];
      for (Index r = 0; r < Rows; ++r) sum[r] = product[first + r];
      for (int k = 0; k < size_; ++k) {
        for (Index r = 0; r < Rows; ++r)
          add_input<Phase>(sum[r], a_[k][first + r], phase.input(j_[k] + first + r));
      }
      for (Index r = 0; r < Rows; ++r) product[first + r] = sum[r];
    }

    Coefficients a_[capacity];
    Index j_[capacity];
    int size_ = 0;
  };
};

template <class T, class Phase>
struct Launch<DiaLayout<T>, Phase>
    : LaunchWith<(InputIsExpression<Phase>                          ? many_registers
                  : sizeof(InputOf<Phase>) == 4 && Phase::sums == 0 ? few_registers
                                                                    : stencil_registers),
                 Phase::sums == 0 ? max_blocks : one_wave> {};

/// A thread for each row, with all its loads in flight at once. The first diagonals are described in the
/// kernel's arguments, which saves a trip to memory.
template <class T>
struct DiaInCache : DiaLayout<T> {
  static constexpr int batch = 5;
  static constexpr int described = 2 * batch;
  Diagonal<T> leading[described];

  CONJURE_HD Index tiles() const { return divide_up(this->rows, warp_lanes); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    const unsigned row = static_cast<unsigned>(t) * warp_lanes + static_cast<unsigned>(warp.lane());
    if (row >= static_cast<unsigned>(this->rows)) return;
    const unsigned row_class = this->classes(row);
    InputOf<Phase> product = 0;
    const auto add_batch = [&](int first, const auto& diagonal) {
      InputOf<Phase> x[batch];
      CONJURE_UNROLL
      for (int u = 0; u < batch; ++u) {
        x[u] = phase.input(lesser(row + static_cast<unsigned>(diagonal(first + u).offset),
                                  static_cast<unsigned>(this->columns - 1)));
      }
      const unsigned table_row = row_class * this->table_width;
      if (this->table_width == static_cast<unsigned>(this->count)) {
        const T* table = leading[0].values + (table_row + static_cast<unsigned>(first));
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u)
          add_input<Phase>(product, first + u < this->count ? load_constant(table + u) : 0, x[u]);
      } else {
        CONJURE_UNROLL
        for (int u = 0; u < batch; ++u) {
          add_input<Phase>(
              product, first + u < this->count ? this->value(diagonal(first + u), row, table_row) : 0, x[u]);
        }
      }
    };
    const auto in_arguments = [&](int k) { return leading[k]; };
    add_batch(0, in_arguments);
    if (this->count > batch) add_batch(batch, in_arguments);
    CONJURE_NO_UNROLL
    for (int first = described; first < this->count; first += batch) {
      add_batch(first, [&](int k) { return load_whole(this->ascending + lesser(k, this->count - 1)); });
    }
    sums += phase.write(row, phase.read(row), product);
  }
};

template <class T>
inline constexpr bool one_row_a_lane<DiaInCache<T>> = true;

template <class T>
DiaInCache<T> in_cache(const DiaLayout<T>& layout) {
  DiaInCache<T> loop{layout, {}};
  std::copy_n(layout.ascending_on_host, lesser(layout.count, loop.described), loop.leading);
  return loop;
}

template <class T>
inline constexpr Fusion most_fusion<DiaLayout<T>> = Fusion::repetition;

}  // namespace conjure::detail
