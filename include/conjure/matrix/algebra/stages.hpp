// Sorts a graph's nodes into *stages*, none of which has an edge inside it, so that a sweep can take each at
// once. A node waits for its neighbours that come before it, and is visited once when the last has been. In
// the graph's own order the rounds of that are its *levels*. In a seeded order there are few rounds, and each
// node takes the first *colour* that those neighbours have left. Neither depends on the order of the threads.
#pragma once

#include <vector>

#include "conjure/matrix/algebra/ordering.hpp"
#include "conjure/matrix/algebra/transpose.hpp"

namespace conjure::detail {

/// The part of the queue that this round visits.
struct Frontier {
  Index first;
  Index last;
  Index taken;  // places of the queue
  int round;
};

template <class T>
struct StageSearch {
  static constexpr int sums = 1;
  SparseView<T> graph;
  SparseView<T> reversed;
  bool colours;
  int* waiting;
  int* stage;
  Local* queue;
  Index* taken;

  CONJURE_HD static Nothing read(Index /*i*/) { return {}; }

  CONJURE_HD std::uint64_t turn(Index i) const {
    return colours ? splitmix64(static_cast<std::uint64_t>(i)) : static_cast<std::uint64_t>(i);
  }

  /// An edge in both directions comes twice.
  CONJURE_HD void for_each_neighbour(Index i, const auto& visit) const {
    for (Index k = graph.start[i]; k < graph.start[i + 1]; ++k) visit(graph.column[k]);
    for (Index k = reversed.start[i]; k < reversed.start[i + 1]; ++k) visit(reversed.column[k]);
  }

  CONJURE_HD void push(Index i) const { queue[atomic_add(taken, Index{1})] = static_cast<Local>(i); }
};

template <class T>
struct CountAwaited : StageSearch<T> {
  CONJURE_HD Sums<1> write(Index i, Nothing /*loaded*/) const {
    const std::uint64_t its_turn = this->turn(i);
    int count = 0;
    this->for_each_neighbour(i, [&](Local j) { count += this->turn(j) < its_turn ? 1 : 0; });
    this->waiting[i] = count;
    if (count == 0) this->push(i);
    return term(count == 0 ? 1 : 0);
  }

  CONJURE_HD static void step(Frontier& frontier, const Sums<1>& pushed) {
    frontier.last = static_cast<Index>(pushed[0]);
  }
};

template <class T>
struct VisitFrontier : StageSearch<T> {
  Index workers;
  Index first = 0;
  Index last = 0;
  int round = 0;

  CONJURE_HD bool begin(const Frontier& now) {
    first = now.first;
    last = now.last;
    round = now.round;
    return first < last;
  }

  CONJURE_HD int first_free_colour(Index i) const {
    const std::uint64_t its_turn = this->turn(i);
    for (int lowest = 0;; lowest += 32) {
      unsigned used = 0;
      this->for_each_neighbour(i, [&](Local j) {
        const int colour = this->turn(j) < its_turn ? this->stage[j] - lowest : -1;
        if (colour >= 0 && colour < 32) used |= 1U << static_cast<unsigned>(colour);
      });
      if (~used != 0) return lowest + lowest_set_bit(~used);
    }
  }

  CONJURE_HD Sums<1> write(Index worker, Nothing /*loaded*/) const {
    int pushed = 0;
    for (Index place = first + worker; place < last; place += workers) {
      const Index i = this->queue[place];
      const std::uint64_t its_turn = this->turn(i);
      this->stage[i] = this->colours ? first_free_colour(i) : round;
      this->for_each_neighbour(i, [&](Local j) {
        if (this->turn(j) <= its_turn || atomic_add(this->waiting + j, -1) != 1) return;
        this->push(j);
        ++pushed;
      });
    }
    return term(pushed);
  }

  CONJURE_HD static void step(Frontier& frontier, const Sums<1>& pushed) {
    frontier.first = frontier.last;
    frontier.last += static_cast<Index>(pushed[0]);
    ++frontier.round;
  }
};

/// By stage, and inside windows of nodes by the edges to earlier stages, so that slices need little padding.
template <class T>
struct StageKey {
  static constexpr int window_shift = 13;
  static constexpr int count_bits = 5;
  SparseView<T> graph;
  const int* stage;
  int stage_shift;

  CONJURE_HD std::uint64_t operator()(Index i) const {
    Index earlier = 0;
    for (Index k = graph.start[i]; k < graph.start[i + 1]; ++k)
      earlier += stage[graph.column[k]] < stage[i] ? 1 : 0;
    return static_cast<std::uint64_t>(Index{stage[i]} << stage_shift | i >> window_shift << count_bits |
                                      lesser<Index>(earlier, (1 << count_bits) - 1));
  }
};

struct NoteStageEnds {
  const std::uint64_t* keys;
  Index nodes;
  int stage_shift;
  Local* ends;

  CONJURE_HD void operator()(Index place) const {
    const std::uint64_t stage = keys[place] >> stage_shift;
    if (place + 1 == nodes || keys[place + 1] >> stage_shift != stage)
      ends[stage] = static_cast<Local>(place + 1);
  }
};

struct Stages {
  Ordering order;
  std::vector<Local> ends;  // of each stage, in that order
};

/// Writes each node's stage, and returns a bound on their number.
template <class T, class Space>
CONJURE_COLD int search_stages(const Space& space, const CsrData<T>& graph, bool colours,
                               const Buffer<int>& stage) {
  constexpr bool queued = QueuedSpace<Space>;
  const CsrData<T> reversed = transpose(space, LooseRows<T>::of(graph), graph.rows);
  const Buffer<int> waiting(space, graph.rows);
  const Buffer<Local> queue(space, graph.rows);
  const auto state = filled<Frontier>(space, 1, 0);
  const StageSearch<T> search{graph.plain(), reversed.plain(),    colours, waiting.data(), stage.data(),
                              queue.data(),  &state.data()->taken};
  space.run(ElementsBy<1>{graph.rows}, CountAwaited<T>{search}, state.data());
  for (;;) {
    const Frontier now = fetch(space, state.data());
    if (now.first == now.last) return now.round;
    const Index workers = (queued ? 2 : 1) * (now.last - now.first) + (queued ? 256 : 0);
    for (int round = 0; round < (queued ? 8 + lesser(now.round / 4, 56) : 1); ++round)
      space.run(ElementsBy<1>{workers}, VisitFrontier<T>{search, workers}, state.data());
  }
}

/// Of a square pattern, in which an entry counts whichever way it goes.
template <class T, class Space>
CONJURE_COLD Stages find_stages(const Space& space, const CsrData<T>& graph, bool colours) {
  using Sorting = StageKey<T>;
  const Buffer<int> stage(space, graph.rows);
  const int most = search_stages(space, graph, colours, stage);
  const int shift = bits_of(graph.rows >> Sorting::window_shift) + Sorting::count_bits;
  const auto keys = tabulate<std::uint64_t>(space, graph.rows, Sorting{graph.plain(), stage.data(), shift});
  Stages stages{Ordering(space, keys, shift + bits_of(most)), {}};
  const auto ends = filled<Local>(space, most, 0);
  space.for_each(graph.rows, NoteStageEnds{keys.data(), graph.rows, shift, ends.data()});
  stages.ends = fetch(space, ends.data(), most);
  std::erase(stages.ends, 0);
  return stages;
}

}  // namespace conjure::detail
