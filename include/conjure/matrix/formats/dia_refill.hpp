// New values for DIA, in CSR order, where they allow the same savings as the old ones.
#pragma once

#include "conjure/matrix/formats/dia_layout.hpp"

namespace conjure::detail {

/// The new values, by the old layout's pattern. An item is one row on a GPU, and many on a CPU.
template <class T>
struct NewDiagonals {
  DiaLayout<T> layout;
  const Index* start;  // of each row
  const T* values;
  Index rows_of_item;

  CONJURE_HD bool are_full(Index first, Index rows) const {
    return start[first + rows] - start[first] == rows * layout.count;
  }

  /// Calls visit(k, values) for each diagonal with entries in these rows, which are one or all full. A
  /// diagonal's values lie `layout.count` apart.
  CONJURE_HD void for_each_diagonal(Index first, Index rows, const auto& visit) const {
    const bool full = are_full(first, rows);
    const T* fresh = values + start[first];
    const unsigned table_row = full ? 0 : layout.classes(first) * layout.table_width;
    for (int k = 0; k < layout.count; ++k) {
      if (full || !is_padding(layout.value(layout.ascending[k], static_cast<unsigned>(first), table_row)))
        visit(k, fresh++);
    }
  }

  /// Calls visit(first, rows) for runs that are such, and of one class.
  CONJURE_HD void for_each_run(Index item, const auto& visit) const {
    const Index last = lesser(layout.rows, (item + 1) * rows_of_item);
    for (Index first = item * rows_of_item, rows = 1; first < last; first += rows) {
      const unsigned kind = layout.classes(first);
      const bool full = are_full(first, 1);
      for (rows = 1;
           full && first + rows < last && are_full(first + rows, 1) && layout.classes(first + rows) == kind;)
        ++rows;
      visit(first, rows);
    }
  }
};

/// With a copy of the table, whose padding stays.
template <class T>
struct NewTable : NewDiagonals<T> {
  const T* old_table;
  T* table;

  CONJURE_HD T& cell(Index row, int k) const {
    const DiaLayout<T>& old = this->layout;
    return table[Index{old.classes(row)} * old.table_width + (old.ascending[k].values - old_table)];
  }
};

template <class T>
struct FillTable : NewTable<T> {
  const Index* members;

  CONJURE_HD void operator()(Index kind) const {
    this->for_each_diagonal(members[kind], 1, [&](int k, const T* fresh) {
      if (this->layout.ascending[k].shift == Diagonal<T>::tabled)
        this->cell(members[kind], k) = as_entry(*fresh);
    });
  }
};

template <class T>
struct BreaksSavings : NewTable<T> {
  CONJURE_HD bool operator()(Index item) const {
    bool differs = false;
    this->for_each_run(item, [&](Index first, Index rows) {
      this->for_each_diagonal(first, rows, [&](int k, const T* fresh) {
        const Local shift = this->layout.ascending[k].shift;
        if (shift == Diagonal<T>::tabled) differs |= differ(fresh, &this->cell(first, k), 0, rows);
        if (shift < 0) differs |= is_lopsided(fresh, first + shift, rows, k);
      });
    });
    return differs;
  }

 private:
  CONJURE_HD bool differ(const T* fresh, const T* others, Index step, Index rows) const {
    bool any = false;
    for (Index r = 0; r < rows; ++r) any |= fresh[r * this->layout.count] != others[r * step];
    return any;
  }

  /// Compares a mirrored diagonal with its partner, in the rows from `across`.
  CONJURE_HD bool is_lopsided(const T* fresh, Index across, Index rows, int k) const {
    const DiaLayout<T>& old = this->layout;
    const Local wanted = -old.ascending[k].offset;
    const int partner = old.count - 1 - k;
    if (this->are_full(across, rows) && old.ascending[partner].offset == wanted)
      return differ(fresh, this->values + this->start[across] + partner, old.count, rows);
    bool any = false;
    for (Index r = 0; r < rows; ++r) {
      this->for_each_diagonal(across + r, 1, [&](int n, const T* other) {
        any |= old.ascending[n].offset == wanted && *other != fresh[r * old.count];
      });
    }
    return any;
  }
};

template <class T>
struct FillStored : NewDiagonals<T> {
  T* stored;

  CONJURE_HD void operator()(Index item) const {
    this->for_each_run(item, [&](Index first, Index rows) {
      this->for_each_diagonal(first, rows, [&](int k, const T* fresh) {
        const Diagonal<T> d = this->layout.ascending[k];
        T* out = stored + (d.values - stored) + first;
        for (Index r = 0; d.shift == 0 && r < rows; ++r) out[r] = as_entry(fresh[r * this->layout.count]);
      });
    });
  }
};

}  // namespace conjure::detail
