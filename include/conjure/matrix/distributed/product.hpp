// A phase over a distributed matrix:
//
//   Pack       evaluates the input where other ranks need it, and the halo sets off
//   Interior   multiplies with this rank's own square block meanwhile; a *border* row's product is put aside
//   Border     adds the ghosts' part to those, and finishes them
//
// So the own block is an ordinary matrix, in any format, and the phase sees each row once, whole.
#pragma once

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/formats/export.hpp"

namespace conjure::detail {

template <class T, class Phase>
struct Pack : Phase {
  static constexpr int sums = 0;
  const Local* wanted;
  T* outgoing;

  CONJURE_HD T read(Index k) const { return static_cast<T>(Phase::input(wanted[k])); }

  CONJURE_HD Sums<0> write(Index k, T value) const {
    outgoing[k] = value;
    return {};
  }
};

template <class Phase>
struct Interior : LeaveTotals<Phase> {
  const std::uint64_t* border_words;  // as `place_in_border` reads them
  double* aside;

  template <class Loaded>
  CONJURE_HD SumsOf<Phase> write(Index i, const Loaded& loaded, InputOf<Phase> product) const {
    const Index place = place_in_border(border_words, i);
    if (place < 0) return Phase::write(i, loaded, product);
    aside[place] = product;
    return {};
  }
};

template <class T, class Phase>
struct Border : LeaveTotals<Phase, true> {
  const T* ghosts;
  const Local* rows;
  const double* aside;

  CONJURE_HD InputOf<Phase> input(Index ghost) const { return ghosts[ghost]; }
  CONJURE_HD auto read(Index k) const { return Phase::read(rows[k]); }

  template <class Loaded>
  CONJURE_HD SumsOf<Phase> write(Index k, const Loaded& loaded, InputOf<Phase> product) const {
    return Phase::write(rows[k], loaded, static_cast<InputOf<Phase>>(aside[k]) + product);
  }
};

}  // namespace conjure::detail
