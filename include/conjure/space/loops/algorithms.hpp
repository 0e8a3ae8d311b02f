// Loops whose result the host waits for.
#pragma once

#include "conjure/space/loops/intrinsics.hpp"
#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

template <class Phase>
struct KeepTotals : Phase {
  CONJURE_HD static void step(SumsOf<Phase>& result, const SumsOf<Phase>& totals) { result = totals; }
};

/// Runs a phase without state or sums.
template <class Space, class Loop, class Phase>
void run_plain(const Space& space, const Loop& loop, const Phase& phase) {
  space.run(loop, phase, static_cast<Nothing*>(nullptr));
}

/// Runs a phase without state, and returns this rank's sums.
template <class Space, class Loop, class Phase>
SumsOf<Phase> total(const Space& space, const Loop& loop, const Phase& phase) {
  static_assert(sizeof(SumsOf<Phase>) <= mailbox_bytes);
  auto* result = static_cast<SumsOf<Phase>*>(space.outbox());
  space.run(loop, KeepTotals<Phase>{phase}, result);
  return fetch(space, result);
}

/// The sum of a function's values, or of the rows for which a predicate holds.
template <class Function>
struct SumOf {
  static constexpr int sums = 1;
  Function value;

  CONJURE_HD auto read(Index i) const { return static_cast<double>(value(i)); }
  CONJURE_HD static Sums<1> write(Index /*i*/, double loaded) { return term(loaded); }
};

/// out[i] = value(i), as the body of `for_each`, or as a phase, which heeds the gate and has several loads in
/// flight.
template <class Function, class T>
struct Tabulate {
  static constexpr int sums = 0;
  Function value;
  T* out;
  Gate gate = nullptr;

  CONJURE_HD T read(Index i) const { return static_cast<T>(value(i)); }
  CONJURE_HD void operator()(Index i) const { out[i] = read(i); }

  CONJURE_HD Sums<0> write(Index i, T loaded) const {
    out[i] = loaded;
    return {};
  }
};

template <class Space, class Predicate>
Index count_where(const Space& space, Index n, const Predicate& holds) {
  return static_cast<Index>(total(space, Elements{n}, SumOf<Predicate>{holds})[0]);
}

/// An item takes a few values, which lie `stride` apart in runs of `lanes`.
template <class Function>
struct Least {
  static constexpr bool walks_rows = WalksRows<Function>;
  Function value;
  Index* result;
  Index size;
  Index stride;
  int each;
  int lanes;

  CONJURE_HD void operator()(Index item) const {
    const Index first = (item + (item & -Index{lanes}) * (each - 1)) * stride;
    Index found = value(lesser(first, size - 1));
    for (int k = 1; k < each; ++k) found = lesser(found, value(lesser(first + stride * k * lanes, size - 1)));
    atomic_min(result, found);
  }
};

template <class Function>
struct Negated {
  Function value;
  CONJURE_HD Index operator()(Index i) const { return -value(i); }
};

/// The least of `bound` and value(i) for i < n.
template <class Space, class Function>
Index least(const Space& space, Index n, Index bound, const Function& value) {
  auto* result = static_cast<Index*>(space.mailbox());
  space.upload(result, &bound, sizeof bound);
  // Without a fair bound from a few, all threads of a GPU would queue for the same atomic.
  if (n > 4096) space.for_each(256, Least<Function>{value, result, n, n / 256, 1, 1});
  const int each = n > Index{8} * threads_to_fill ? 8 : 1;
  const int lanes = each > 1 ? Space::lanes : 1;
  space.for_each(divide_up(n, Index{each} * lanes) * lanes,
                 Least<Function>{value, result, n, 1, each, lanes});
  return fetch(space, result);
}

template <class Predicate>
struct First {
  Predicate holds;
  Index* result;

  CONJURE_HD void operator()(Index i) const {
    if (holds(i)) atomic_min(result, i);
  }
};

/// The first i < n at which the predicate holds, or n.
template <class Space, class Predicate>
Index first_where(const Space& space, Index n, const Predicate& holds) {
  auto* result = static_cast<Index*>(space.mailbox());
  space.upload(result, &n, sizeof n);
  space.for_each(n, First<Predicate>{holds, result});
  return fetch(space, result);
}

template <class T>
struct NotFinite {
  const T* values;
  CONJURE_HD bool operator()(Index i) const { return !is_finite(values[i]); }
};

/// The array of value(i) for i < n.
template <class T, class Space, class Function>
Buffer<T> tabulate(const Space& space, Index n, const Function& value) {
  Buffer<T> out(space, n);
  space.for_each(n, Tabulate<Function, T>{value, out.data()});
  return out;
}

/// The n + 1 running sums of count(i), starting from 0.
template <class Space, class Function>
Buffer<Index> offsets_of(const Space& space, Index n, const Function& count) {
  Buffer<Index> offsets(space, n + 1);
  space.for_each(n, Tabulate<Function, Index>{count, offsets.data()});
  space.fill_bytes(offsets.data() + n, 0, sizeof(Index));
  space.scan(offsets.data(), n + 1);
  return offsets;
}

template <class Space, class T>
T last_of(const Space& space, const Buffer<T>& buffer) {
  return fetch(space, buffer.data() + buffer.size() - 1);
}

template <class Function>
struct IsPositive {
  Function value;
  CONJURE_HD bool operator()(Index i) const { return static_cast<Index>(value(i)) > 0; }
};

template <class Position>
struct NotePosition {
  const Index* before;
  Position* positions;

  CONJURE_HD void operator()(Index i) const {
    if (before[i + 1] > before[i]) positions[before[i]] = static_cast<Position>(i);
  }
};

/// The i < n at which value(i) is true or positive.
template <class Position, class Space, class Function>
Buffer<Position> select(const Space& space, Index n, const Function& value) {
  if (n == 0) return {};
  const auto before = offsets_of(space, n, IsPositive<Function>{value});
  const Buffer<Position> positions(space, last_of(space, before));
  space.for_each(n, NotePosition<Position>{before.data(), positions.data()});
  return positions;
}

template <class T>
struct SetRows {
  const Local* rows;
  T* out;
  T value;
  CONJURE_HD void operator()(Index k) const { out[rows[k]] = value; }
};

template <class T, class Space>
void set_rows(const Space& space, const Buffer<Local>& rows, T* out, T value) {
  space.for_each(rows.size(), SetRows<T>{rows.data(), out, value});
}

struct Itself {
  CONJURE_HD Index operator()(Index i) const { return i; }
};

template <class T>
struct ValueAt {
  const T* values;
  CONJURE_HD T operator()(Index i) const { return values[i]; }
};

/// The place of the first NaN or Inf, or n. A sum shows sooner than a search that there is none.
template <class T, class Space>
Index first_not_finite(const Space& space, const T* values, Index n) {
  return is_finite(total(space, Elements{n}, SumOf<ValueAt<T>>{{values}})[0])
             ? n
             : first_where(space, n, NotFinite<T>{values});
}

}  // namespace conjure::detail
