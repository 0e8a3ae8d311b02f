// Some of each rank's rows as a vector of their own, such as a field's.
#pragma once

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/csr_data.hpp"

namespace conjure::detail {

/// Collective. The same ranks, of which this one has so many rows.
template <class Space>
CONJURE_COLD Team<Space> team_with(Team<Space> team, Index rows) {
  check_shape(rows, rows);
  team.rows = rows;
  team.global_rows = team.comm.total(rows);
  team.first_row = Partition(team.comm, rows).of(team.comm.rank()).first;
  return team;
}

template <class T>
struct PickOrZero {
  const T* whole;
  const Local* rows;
  CONJURE_HD T operator()(Index k) const { return rows[k] >= 0 ? whole[rows[k]] : 0; }
};

template <class T>
struct PutBack {
  static constexpr int sums = 0;
  const T* part;
  const Local* rows;
  T* whole;
  Gate gate;
  T factor = 1;
  bool adds = false;

  CONJURE_HD Entry<T> read(Index k) const {
    const Local row = rows[k];
    return {row, factor * part[k] + (adds && row >= 0 ? whole[row] : 0)};
  }

  CONJURE_HD Sums<0> write(Index /*k*/, Entry<T> loaded) const {
    if (loaded.column >= 0) whole[loaded.column] = loaded.value;
    return {};
  }
};

struct NumberSelected {
  const Local* rows;
  Local* number;

  CONJURE_HD void operator()(Index k) const {
    if (rows[k] >= 0) number[rows[k]] = static_cast<Local>(k);
  }
};

template <class Space>
struct Selection {
  Team<Space> team;
  Buffer<Local> rows;  // of the whole, each at most once; -1 leaves a place vacant
  bool ascends;

  /// Collective.
  Selection(const Team<Space>& whole, const Buffer<Local>& chosen, bool in_order = true)
      : team(team_with(whole, chosen.size())), rows(chosen), ascends(in_order) {
    team.callers_rows = {};
  }

  /// Each row's place, or -1.
  CONJURE_COLD Buffer<Local> places(Index whole_rows) const {
    const auto number = filled<Local>(team.space, whole_rows, -1);
    team.space.for_each(team.rows, NumberSelected{rows.data(), number.data()});
    return number;
  }

  template <class T>
  Buffer<T> picked(const T* whole) const {
    return tabulate<T>(team.space, team.rows, PickOrZero<T>{whole, rows.data()});
  }

  template <class T>
  void pick(const T* whole, T* part, Gate gate) const {
    team.run(Tabulate<PickOrZero<T>, T>{{whole, rows.data()}, part, gate});
  }

  template <class T>
  void put(const T* part, T* whole, Gate gate, T factor = 1, bool adds = false) const {
    team.run(PutBack<T>{part, rows.data(), whole, gate, factor, adds});
  }
};

}  // namespace conjure::detail
