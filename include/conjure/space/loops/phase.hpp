// The fusion seam. A space runs a *phase* over a *loop*.
//
// A phase is a small value that says what happens to each row:
//
//   static constexpr int sums      how many sums it takes over all rows
//   read(i)                        loads what row i needs; kernels read several rows before they write any
//   write(i, loaded) -> Sums       stores row i's results and returns its terms of the sums
//   begin(state) -> bool           optional: copies scalars from the state, or returns false to do nothing
//   step(state, totals)            optional: runs once, and turns the totals into the next scalars
//   prefetch(i)                    optional: asks the cache for what read(i) will load
//   hand_over_in(memory, first)    for the persistent kernel: the array that only passes each row's
//                                  value from one phase to the next is at `memory`, from row `first`, with
//                                  `handover_bytes` a row
//   Gate gate                      optional: for a phase without a state, does what `begin` would
//   bool backward                  optional: sweep from the last row, where the phase before left the
//                                  cache warm
//
// Over a matrix, it also has input(j), the j-th element of the vector to multiply, and write takes the
// finished row of the product as a third argument. Rows are independent: no write may change what another row
// loads.
//
// A loop is `Elements` or a matrix layout, and has one kernel for each kind of processor:
//
//   tiles(), tile(warp, t, phase, sums)      the work of 32 GPU threads, or of `warps_of_tile` times as many
//   strips(), strip(s, phase, sums)          the work of one CPU thread
//   work()                                   about how many values it touches
#pragma once

#include <utility>

#include "conjure/space/loops/launch.hpp"

namespace conjure::detail {

/// The most sums that a phase may take.
inline constexpr int max_sums = 16;

template <int N>
struct Sums {
  double term[N > 0 ? N : 1];

  CONJURE_HD double operator[](int k) const { return term[k]; }

  CONJURE_HD Sums& operator+=(const Sums& other) {
    CONJURE_UNROLL
    for (int k = 0; k < N; ++k) term[k] += other.term[k];
    return *this;
  }

  friend CONJURE_HD Sums operator+(Sums a, const Sums& b) { return a += b; }
};

CONJURE_HD Sums<1> term(double value) { return {{value}}; }

template <class Phase>
using SumsOf = Sums<Phase::sums>;

/// The type in which a product accumulates.
template <class Phase>
struct InputType {
  using type = decltype(std::declval<const Phase&>().input(0));
};

template <class Phase>
using InputOf = typename InputType<Phase>::type;

/// The state of a phase that has none, and what a phase that loads nothing reads.
struct Nothing {};

/// A flag in the space, such as a state's `running`. Work that is queued behind one that is false by then
/// does nothing. Null is always open.
using Gate = const bool*;

template <class Phase, class State>
CONJURE_HD bool begin_phase(Phase& phase, [[maybe_unused]] const State* state) {
  if constexpr (requires { phase.begin(*state); }) {
    return phase.begin(*state);
  } else if constexpr (requires { phase.gate; }) {
    return phase.gate == nullptr || *phase.gate;
  } else {
    return true;
  }
}

template <class Phase, class State>
CONJURE_HD void end_phase(const Phase& phase, [[maybe_unused]] State* state,
                          [[maybe_unused]] const SumsOf<Phase>& totals) {
  if constexpr (Phase::sums > 0) phase.step(*state, totals);
}

template <class Phase>
CONJURE_HD void prefetch_row([[maybe_unused]] const Phase& phase, [[maybe_unused]] Index i) {
  if constexpr (requires { phase.prefetch(i); }) phase.prefetch(i);
}

template <class Phase>
CONJURE_HD bool sweeps_backward([[maybe_unused]] const Phase& phase) {
  if constexpr (requires { phase.backward; }) {
    return phase.backward;
  } else {
    return false;
  }
}

inline constexpr int strip_rows = 256;

/// The sum over a warp, in every lane.
template <class Warp, class Sum>
CONJURE_DEVICE Sum sum_over_lanes(const Warp& warp, Sum sum) {
  CONJURE_UNROLL
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    sum += warp.shuffle(sum, warp.lane() ^ distance);
  return sum;
}

/// The sum over this lane and those before it.
CONJURE_DEVICE int running_sum(const auto& warp, int sum) {
  CONJURE_UNROLL
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    const int below = warp.shuffle(sum, (warp.lane() - distance) & (warp_lanes - 1));
    sum += warp.lane() >= distance ? below : 0;
  }
  return sum;
}

/// The warps that share each tile of this loop. If they are several, each has a `number()`, and they wait for
/// each other in `meet()`.
template <class Loop>
inline constexpr int warps_of_tile = 1;

/// Bytes of shared memory that each tile of this loop needs.
template <class Loop>
inline constexpr int scratch_bytes = 0;

/// A phase whose input loads two vectors.
template <class Phase>
concept InputIsExpression = Phase::input_is_expression;

/// Calls `row(k)` for k < count <= strip_rows and adds up what it returns. The order of the additions is
/// fixed here, so both loops vectorise and the result does not depend on the vector width.
template <int N, class Row>
inline __attribute__((always_inline)) void finish_strip(int count, Sums<N>& sums, Row row) {
  constexpr int ways = 8;
  double terms[N > 0 ? N : 1][strip_rows + ways];
  CONJURE_SIMD
  for (int k = 0; k < count; ++k) {
    const Sums<N> of_row = row(k);
    for (int n = 0; n < N; ++n) terms[n][k] = of_row[n];
  }
  for (int n = 0; n < N; ++n) {
    double part[ways] = {};
    for (int w = 0; w < ways; ++w) terms[n][count + w] = 0;
    for (int k = 0; k < count; k += ways) {
      for (int w = 0; w < ways; ++w) part[w] += terms[n][k + w];
    }
    sums.term[n] += ((part[0] + part[4]) + (part[2] + part[6])) + ((part[1] + part[5]) + (part[3] + part[7]));
  }
}

/// Hands the products of `count` consecutive rows to the phase.
template <class Phase>
void finish_rows(Index first, int count, const InputOf<Phase>* product, const Phase phase,
                 SumsOf<Phase>& sums) {
  finish_strip(count, sums, [&](int k) { return phase.write(first + k, phase.read(first + k), product[k]); });
}

/// The loop over the elements of a vector. A GPU thread has the loads of `PerLane` of them in flight at once.
template <int PerLane>
struct ElementsBy {
  static constexpr int per_lane = PerLane;
  Index size;

  Index work() const { return 4 * size; }
  CONJURE_HD Index tiles() const { return divide_up(size, Index{per_lane} * warp_lanes); }
  Index strips() const { return divide_up(size, strip_rows); }

  template <class Warp, class Phase>
  CONJURE_DEVICE void tile(const Warp& warp, Index t, const Phase& phase, SumsOf<Phase>& sums) const {
    const Index first = t * per_lane * warp_lanes + warp.lane();
    if (first + Index{per_lane - 1} * warp_lanes < size) {
      decltype(phase.read(0)) loaded[per_lane];
      CONJURE_UNROLL
      for (Index r = 0; r < per_lane; ++r) loaded[r] = phase.read(first + r * warp_lanes);
      CONJURE_UNROLL
      for (Index r = 0; r < per_lane; ++r) sums += phase.write(first + r * warp_lanes, loaded[r]);
    } else {
      CONJURE_NO_UNROLL
      for (Index i = first; i < size; i += warp_lanes) sums += phase.write(i, phase.read(i));
    }
  }

  template <class Phase>
  void strip(Index s, const Phase phase, SumsOf<Phase>& sums) const {
    const Index first = s * strip_rows;
    finish_strip(static_cast<int>(lesser<Index>(strip_rows, size - first)), sums,
                 [&](int k) { return phase.write(first + k, phase.read(first + k)); });
  }
};

using Elements = ElementsBy<4>;

template <class Phase>
struct Launch<Elements, Phase> : LaunchWith<few_registers, vector_blocks> {};

/// The form of a loop for data that is in the cache, where the latency of one thread counts and not the
/// bytes.
template <class Loop>
Loop in_cache(const Loop& loop) {
  return loop;
}

inline ElementsBy<1> in_cache(const Elements& loop) { return {loop.size}; }

/// Whether lane l of tile t has row 32 t + l, as in `ElementsBy<1>`.
template <class Loop>
inline constexpr bool one_row_a_lane = false;

/// A phase together with the loop that it runs over.
template <class Loop, class Phase>
struct Sweep {
  Loop loop;
  Phase phase;
};

template <class Loop, class Phase>
Sweep(Loop, Phase) -> Sweep<Loop, Phase>;

}  // namespace conjure::detail
