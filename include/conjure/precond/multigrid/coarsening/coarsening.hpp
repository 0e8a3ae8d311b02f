// What a coarsening is given, and what it returns. A row of table.hpp has a `CoarseningKind`, and
//
//   suits(matrix, block_size) whether it can take such a level
//   make(input)               chooses the aggregates, and returns a `Coarsening`
//
// Both of its steps are collective, inside `agree`.
#pragma once

#include <functional>
#include <memory>

#include "conjure/precond/multigrid/diagonal.hpp"

namespace conjure::detail {

struct CoarseningKind {
  const char* name;
};

struct Aggregates {
  Index count = 0;
  Buffer<Local> of_node{};  // -1 for none
  // For plain aggregates: the nodes of each.
  Buffer<Index> start{};
  Buffer<Local> members{};
};

/// It borrows all, and lasts until the coarse level is made.
template <class T, class Space>
struct CoarseningInput {
  LevelInput<T, Space>& level;
  const HaloExchange<T, Space>& halo;
  const LevelDiagonal<T>& diagonal;  // whose scale lasts only for the first step
  const policy::LevelPlan& plan;
  T omega;                 // of a Jacobi step that smooths P
  const Aggregates* kept;  // from older values, or null to choose them now

  const Space& space() const { return halo.team().space; }
  GhostRows<T, Space> ghosts() const { return GhostRows<T, Space>(halo); }
};

template <class T, class Space>
struct CoarseLevel {
  std::unique_ptr<Transfer<T>> transfer;
  LevelInput<T, Space> input;
};

template <class T, class Space>
struct Coarsening {
  Aggregates aggregates{};  // each gives the next level a row for each near-null vector
  /// Called once, for the next level's ranks and rows, unless coarsening stalls. It may take the level's
  /// rows.
  std::function<CoarseLevel<T, Space>(const Team<Space>& coarse)> finish{};
  bool smooths_nodes = false;
};

}  // namespace conjure::detail
