// Groups a rank's nodes into aggregates along strong links. Their roots are a maximal set of nodes that lie
// at least three links apart, found in rounds by seeded priorities; the others join the nearest root. No pass
// reads what it writes, so the result does not depend on the order of the threads.
#pragma once

#include "conjure/precond/amg/strength.hpp"

namespace conjure::detail {

/// The strong links among a rank's own nodes.
struct Graph {
  Index nodes;
  const Index* start;
  const Local* column;
  const std::uint8_t* strength;

  CONJURE_HD bool links(Index k, Strength least = strong) const {
    return strength[k] >= least && column[k] < nodes;
  }
};

/// An undecided node's priority lies between these two.
inline constexpr unsigned no_root = 0;
inline constexpr unsigned root = ~0U;

/// A node without a strong link is no root.
struct Priority {
  Graph graph;

  CONJURE_HD unsigned operator()(Index i) const {
    Index k = graph.start[i];
    while (k < graph.start[i + 1] && graph.strength[k] != strong) ++k;
    if (k == graph.start[i + 1]) return no_root;
    // Each step is one to one on 31 bits, so no two priorities are equal.
    constexpr unsigned mask = 0x7fffffffU;
    unsigned key = static_cast<unsigned>(i) * 0x2c1b3c6dU & mask;
    key = (key ^ key >> 15U) * 0x297a2d39U & mask;
    key = (key ^ key >> 13U) * 0x6b43a9b5U & mask;
    return (key ^ key >> 16U) + 1;
  }
};

CONJURE_HD unsigned highest_around(const Graph& graph, const unsigned* keys, Index i) {
  unsigned highest = keys[i];
  for (Index k = graph.start[i], end = graph.start[i + 1]; k < end; ++k)
    highest = greater(highest, keys[graph.links(k) ? graph.column[k] : i]);
  return highest;
}

struct LookAround {
  Graph graph;
  const unsigned* priority;
  unsigned* highest;

  CONJURE_HD void operator()(Index i) const {
    if (highest[i] == root || highest[i] == no_root) return;
    highest[i] = highest_around(graph, priority, i);
  }
};

/// True where the node stays undecided.
struct Decide {
  Graph graph;
  const unsigned* highest;
  unsigned* priority;

  CONJURE_HD bool operator()(Index i) const {
    if (priority[i] == root || priority[i] == no_root) return false;
    const unsigned within_two = highest[i] == root ? root : highest_around(graph, highest, i);
    if (within_two != root && within_two != priority[i]) return true;
    priority[i] = within_two == root ? no_root : root;
    return false;
  }
};

/// A root, or its neighbour, points at it.
struct Seed {
  Graph graph;
  const unsigned* priority;

  CONJURE_HD Index operator()(Index i) const {
    if (priority[i] == root) return i;
    for (Index k = graph.start[i]; k < graph.start[i + 1]; ++k) {
      if (graph.links(k) && priority[graph.column[k]] == root) return graph.column[k];
    }
    return -1;
  }
};

/// A node without an aggregate takes the one to which its links weigh most.
template <class T>
struct Join {
  Graph graph;
  const T* value;
  const Local* before;

  CONJURE_HD Local operator()(Index i) const {
    Local best = before[i];
    if (best >= 0) return best;
    T most = 0;
    const Index first = graph.start[i];
    const Index last = graph.start[i + 1];
    for (Index k = first; k < last; ++k) {
      const Local own = graph.links(k, leaning) ? before[graph.column[k]] : -1;
      if (own < 0 || own == best) continue;
      T weight = 0;
      for (Index e = k; e < last; ++e)
        weight += graph.links(e, leaning) && before[graph.column[e]] == own ? magnitude(value[e]) : 0;
      if (weight <= most) continue;
      most = weight;
      best = own;
    }
    return best;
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

struct Aggregates {
  Index count;
  Buffer<Local> of_node;  // -1 for none
};

template <class Space>
CONJURE_COLD Buffer<Local> plant(const Space& space, const Graph& graph) {
  const Index n = graph.nodes;
  const auto priority = tabulate<unsigned>(space, n, Priority{graph});
  const auto highest = filled<unsigned>(space, n, 1);
  do {
    space.for_each(n, LookAround{graph, priority.data(), highest.data()});
  } while (first_where(space, n, Decide{graph, highest.data(), priority.data()}) < n);
  return tabulate<Local>(space, n, Seed{graph, priority.data()});
}

template <class T, class Space>
CONJURE_COLD Aggregates aggregate(const Space& space, const CsrData<T>& a, const std::uint8_t* strength) {
  const Graph graph{a.rows, a.start().data(), a.column.data(), strength};
  Buffer<Local> roots = plant(space, graph);
  // The second pass is for the nodes that only lean on others.
  for (int pass = 0; pass < 2; ++pass)
    roots = tabulate<Local>(space, a.rows, Join<T>{graph, a.value.data(), roots.data()});
  const auto number = offsets_of(space, a.rows, IsOwnRoot{roots.data()});
  return {last_of(space, number), tabulate<Local>(space, a.rows, NumberOfRoot{roots.data(), number.data()})};
}

}  // namespace conjure::detail
