// Groups a rank's nodes into aggregates along strong connections. Their roots are a maximal distance-2
// independent set, found in rounds by seeded priorities; the others join the nearest root. No pass reads what
// another thread writes in it, so the result does not depend on their order.
#pragma once

#include "conjure/precond/multigrid/coarsening/coarsening.hpp"
#include "conjure/precond/multigrid/coarsening/strength.hpp"
#include "conjure/precond/multigrid/coarsening/tally.hpp"

namespace conjure::detail {

/// The strong connections among a rank's own nodes.
struct Graph {
  Index nodes;
  const Index* start;
  const Local* column;
  const std::uint8_t* strength;

  /// Of entry k in row i; i itself if that is no such connection.
  CONJURE_HD Index other_end(Index k, Index i, Strength least = strong) const {
    const Local j = column[k];
    const Index connects =
        -static_cast<Index>(strength[k] >= least) & -static_cast<Index>(j < nodes);  // with no branch
    return i ^ ((i ^ j) & connects);
  }
};

/// An undecided node's priority lies between these two, and below `covered`.
inline constexpr unsigned no_root = 0;
inline constexpr unsigned root = ~0U;
/// Marks a root and its neighbours, together with the root's number.
inline constexpr unsigned covered = 1U << 31U;

/// A node without a strong connection is no root.
struct Priority {
  Graph graph;

  CONJURE_HD unsigned operator()(Index i) const {
    Index k = graph.start[i];
    while (k < graph.start[i + 1] && graph.strength[k] != strong) ++k;
    if (k == graph.start[i + 1]) return no_root;
    // Each step is one to one on 31 bits, so no two priorities are equal.
    constexpr unsigned mask = covered - 1;
    unsigned key = static_cast<unsigned>(i + 1) * 0x2c1b3c6dU & mask;
    key = (key ^ key >> 15U) * 0x297a2d39U & mask;
    key = (key ^ key >> 13U) * 0x6b43a9b5U & mask;
    return key ^ key >> 16U;
  }
};

/// What the passes of a round share.
struct IndependentSetRound : RowPass {
  Graph graph;
  unsigned* priority;
  unsigned* highest;  // among each node and its neighbours, until it is `covered`
  unsigned* claim;    // the mark of a root that connects to the node, or 0

  CONJURE_HD static bool undecided(unsigned key) { return key != no_root && key < covered; }

  /// A lane stops looking at a key above `enough`.
  template <class Subwarp, class Key>
  CONJURE_HD unsigned highest_around(const Subwarp& subwarp, Index i, bool wanted, unsigned enough,
                                     const Key& key) const {
    unsigned most = wanted ? key(i) : 0;
    if (wanted) {
      for (Index k = graph.start[i] + subwarp.member(), end = graph.start[i + 1]; k < end && most <= enough;
           k += subwarp.width())
        most = greater(most, key(graph.other_end(k, i)));
    }
    return subwarp.most(most);
  }
};

struct LookAround : IndependentSetRound {
  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const bool open = subwarp.exists() && undecided(highest[i]);
    const unsigned claimed = open ? claim[i] : 0;
    const auto key = [&](Index j) {
      const unsigned rank = priority[j];
      return rank == root ? covered | static_cast<unsigned>(j) : rank;
    };
    const unsigned most = highest_around(subwarp, i, open && claimed == 0, root, key);
    if (open && subwarp.leads()) highest[i] = priority[i] == root ? key(i) : greater(most, claimed);
  }
};

struct Decide : IndependentSetRound {
  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const unsigned rank = subwarp.exists() ? priority[i] : no_root;
    const unsigned within_two =
        highest_around(subwarp, i, undecided(rank), rank, [&](Index j) { return highest[j]; });
    if (!undecided(rank) || (within_two != rank && within_two < covered)) return;
    if (subwarp.leads()) priority[i] = within_two == rank ? root : no_root;
    if (within_two != rank) return;
    const unsigned mark = covered | static_cast<unsigned>(i);
    subwarp.each(graph.start[i], graph.start[i + 1],
                 [&](Index k) { atomic_max(claim + graph.other_end(k, i), mark); });
  }
};

/// Rules out those within two connections of a new root, which would otherwise hold others back for a round.
struct RuleOut : IndependentSetRound {
  unsigned* unfinished;

  CONJURE_HD void row(const auto& subwarp, Index i) const {
    const bool open = subwarp.exists() && undecided(priority[i]);
    const bool near = highest_around(subwarp, i, open, 0, [&](Index j) { return claim[j]; }) != 0;
    if (!open || !subwarp.leads()) return;
    if (near) priority[i] = no_root;
    if (!near && unfinished != nullptr && peek(unfinished) == 0) poke(unfinished, 1);
  }
};

struct RootOfMark {
  const unsigned* highest;
  CONJURE_HD Local operator()(Index i) const {
    return highest[i] >= covered ? static_cast<Local>(highest[i] - covered) : -1;
  }
};

/// A node without an aggregate takes the one to which its entries weigh most.
template <class T>
struct Join {
  Graph graph;
  const T* value;
  const Local* before;

  CONJURE_HD Local operator()(Index i) const {
    if (before[i] >= 0) return before[i];
    Tally<T> tally;
    for (Index k = graph.start[i], end = graph.start[i + 1]; k < end; ++k) {
      const Local neighbour = before[graph.other_end(k, i, leaning)];
      tally.add(neighbour, magnitude(value[k]));
    }
    return tally.take_heaviest().aggregate;
  }
};

struct IsOwnRoot {
  const Local* aggregate;
  CONJURE_HD bool operator()(Index i) const { return aggregate[i] == i; }
};

struct NumberOfRoot {
  const Local* aggregate;
  const Index* number;
  CONJURE_HD Index operator()(Index i) const { return aggregate[i] < 0 ? -1 : number[aggregate[i]]; }
};

/// The root of each node that is one, or is next to one.
template <class Space>
CONJURE_COLD Buffer<Local> independent_set(const Space& space, const Graph& graph, const Subwarps& subwarps) {
  const auto priority = tabulate<unsigned>(space, graph.nodes, Priority{graph});
  const auto highest = filled<unsigned>(space, graph.nodes, 1);
  const auto claim = filled<unsigned>(space, graph.nodes, 0);
  const IndependentSetRound state{{}, graph, priority.data(), highest.data(), claim.data()};
  auto* unfinished = static_cast<unsigned*>(space.mailbox());
  for (int round = 1, left = 1;; ++round) {
    run_plain(space, subwarps, LookAround{state});
    if (left == 0) break;
    run_plain(space, subwarps, Decide{state});
    const bool asks = round >= 4;  // few graphs need fewer
    if (asks) space.fill_bytes(unfinished, 0, sizeof(unsigned));
    run_plain(space, subwarps, RuleOut{state, asks ? unfinished : nullptr});
    if (asks) left = static_cast<int>(fetch(space, unfinished));
  }
  return tabulate<Local>(space, graph.nodes, RootOfMark{highest.data()});
}

/// Of the level's own entries, by its plan.
template <class T, class Space>
Buffer<std::uint8_t> strength_of(const CoarseningInput<T, Space>& input) {
  return strength_of(input.space(), input.level.a, input.diagonal.scale, input.ghosts(),
                     {input.plan.threshold, input.plan.heeds_positive});
}

template <class T, class Space>
CONJURE_COLD Aggregates aggregate(const Space& space, const CsrData<T>& a, const std::uint8_t* strength) {
  const Graph graph{a.rows, a.start().data(), a.column.data(), strength};
  Buffer<Local> roots = independent_set(space, graph, Subwarps(a.rows, a.entries()));
  // The second pass is for the nodes that only lean on others.
  for (int pass = 0; pass < 2; ++pass)
    roots = tabulate<Local>(space, a.rows, Join<T>{graph, a.value.data(), roots.data()});
  const auto number = offsets_of(space, a.rows, IsOwnRoot{roots.data()});
  return {last_of(space, number), tabulate<Local>(space, a.rows, NumberOfRoot{roots.data(), number.data()})};
}

}  // namespace conjure::detail
