#pragma once

#include "conjure/space/loops/intrinsics.hpp"

namespace conjure::detail {

/// A row's weights, added up for the first few aggregates that it meets. It stays in registers.
template <class T>
struct Tally {
  static constexpr int size = 8;
  Local aggregate[size] = {-1, -1, -1, -1, -1, -1, -1, -1};
  T weight[size] = {};

  int count = 0;

  /// False if there is no place for it, or `to` is -1.
  CONJURE_HD bool add(Local to, T value) {
    int place = count;
    CONJURE_UNROLL
    for (int u = 0; u < size; ++u) place = aggregate[u] == to ? u : place;
    if (to < 0 || place == size) return false;
    at_index(aggregate, place, [&](Local& held) { held = to; });
    at_index(weight, place, [&](T& held) { held += value; });
    count = greater(count, place + 1);
    return true;
  }

  CONJURE_HD T take_first() {
    const T first = weight[0];
    aggregate[0] = -1;
    weight[0] = 0;
    return first;
  }

  /// Makes this the tally of the whole subwarp. Returns this lane's weight that has found no place. `scale`
  /// brings the weights near 1.
  CONJURE_HD T merge(const auto& subwarp, T scale) {
    if (subwarp.width() == 1) return 0;
    Tally of_lane = *this;
    CONJURE_UNROLL
    for (int place = 0; place < size; ++place) {
      std::uint64_t heaviest = 0;  // its size, and then its aggregate
      CONJURE_UNROLL
      for (int u = 0; u < size; ++u) {
        const std::uint64_t size_bits = bits(static_cast<float>(of_lane.weight[u] * scale))
                                        << 1U;  // without the sign
        heaviest = greater(heaviest, size_bits << 32U | static_cast<unsigned>(of_lane.aggregate[u] + 1));
      }
      aggregate[place] = static_cast<Local>(static_cast<unsigned>(subwarp.most(heaviest))) - 1;
      T sum = 0;
      CONJURE_UNROLL
      for (int u = 0; u < size; ++u) {
        const bool here = of_lane.aggregate[u] == aggregate[place];
        sum += here ? of_lane.weight[u] : 0;
        of_lane.weight[u] = here ? 0 : of_lane.weight[u];
        of_lane.aggregate[u] = here ? -1 : of_lane.aggregate[u];
      }
      weight[place] = subwarp.sum(sum);
    }
    return of_lane.total();
  }

  CONJURE_HD T total() const {
    T sum = 0;
    CONJURE_UNROLL
    for (const T each : weight) sum += each;
    return sum;
  }

  struct Item {
    Local aggregate;
    T weight;
  };

  /// Removes the heaviest. Its aggregate is -1 if none is left.
  CONJURE_HD Item take_heaviest() {
    Item best{-1, 0};
    CONJURE_UNROLL
    for (int u = 0; u < size; ++u) {
      if (magnitude(weight[u]) > magnitude(best.weight)) best = {aggregate[u], weight[u]};
    }
    CONJURE_UNROLL
    for (int u = 0; u < size; ++u) weight[u] = aggregate[u] == best.aggregate ? 0 : weight[u];
    return best;
  }
};

}  // namespace conjure::detail
