// A level: as the set-up is given it, and as the cycle uses it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conjure/matrix/algebra/node_pattern.hpp"
#include "conjure/matrix/distributed/halo.hpp"
#include "conjure/matrix/distributed/selection.hpp"
#include "conjure/precond/multigrid/policy.hpp"
#include "conjure/precond/multigrid/transfer.hpp"

namespace conjure::detail {

/// A level's near-null vectors, one after the other, and the unknowns of each of its nodes.
template <class T>
struct Modes {
  Index block_size = 1;
  Index count = 1;
  bool constant = true;  // ones for each unknown of a node, which need no array
  Buffer<T> values{};
};

/// A rank's part of a level's matrix, and all that is known of it.
template <class T, class Space>
struct LevelInput {
  Team<Space> team;
  CsrData<T> a;
  Numbering columns;
  Modes<T> modes{};
  bool follows_sums = false;
  Buffer<T> row_sums{};  // if so: free of the entries' rounding
  Buffer<T> rounding{};  // of a coarse level: bounds the error of each diagonal entry

  // Of the caller's matrix alone.
  bool is_callers = false;
  Buffer<Local> fixed{};  // rows, which take no part in anything
  /// The matrix in another format, from its rows. Without one, the level keeps the rows.
  std::function<Relaxer<T>(const CsrData<T>&)> in_format{};
  /// For a set-up that has let go of the rows, and needs them after all.
  std::function<CsrData<T>()> rows_again{};

  /// Of the rank's nodes. A smoother and a coarsening share it.
  const CsrData<T>& node_pattern(bool has_whole_blocks = false) {
    if (!nodes) nodes = own_node_pattern(team.space, a, modes.block_size, has_whole_blocks);
    return *nodes;
  }
  std::optional<CsrData<T>> nodes{};
  int alike_rows = 1;  // each so many have the same columns
};

/// From the rows of the caller's matrix, in any precision.
template <class T, class Space, class Given>
LevelInput<T, Space> callers_level(const AnyMatrix<Given, Space>& a, CsrData<T> rows,
                                   const Buffer<Local>& fixed) {
  const Team<Space>& team = a.team();
  LevelInput<T, Space> input{team, std::move(rows), {team.first_row, team.rows, a.entries()->ghosts()}};
  input.is_callers = true;
  input.fixed = fixed;
  return input;
}

/// What ends the cycle: a dense inverse, or the `apply` of any preconditioner. Without `solve`, the level's
/// smoother does.
template <class T>
struct CoarseSolver {
  std::function<void(const T* b, T* x, Gate gate)> solve{};
  Operation cost{""};
  std::string description{};
  std::function<CoarseSolver()> transposed{};                      // unless it is symmetric
  std::function<void(const T* b, T* x, int width)> solve_block{};  // if it can
};

/// A level that smooths and transfers in passes of its own. They heed the gate, and only enqueue.
template <class T>
struct FusedLevel : Immovable {
  virtual ~FusedLevel() = default;
  /// Smooths from zero, and restricts the residual. x is of use only to the next call.
  virtual void descend(const T* b, T* x, T* coarse_b, Gate gate) const = 0;
  /// Adds the correction, and smooths.
  virtual void ascend(const T* b, T* x, const T* coarse_x, Gate gate) const = 0;
  virtual Operation cost(bool down) const = 0;
  virtual std::string description() const = 0;
};

/// The cycle ends at a level with a solver. Each other is fused, or has a transfer. One that only moves its
/// vectors, to fewer ranks or into another order, has nothing else. Copies share all parts.
template <class T, class Space>
struct Level {
  Team<Space> team;
  Buffer<T> b{};  // the right-hand side and the correction; the first level works in the caller's
  Buffer<T> x{};
  Buffer<T> spare{};
  Relaxer<T> a{};
  std::shared_ptr<Smoother<T, Space>> smoother{};
  std::shared_ptr<Transfer<T>> transfer{};
  std::shared_ptr<FusedLevel<T>> fused{};
  CoarseSolver<T> solver{};
  std::optional<HaloExchange<T, Space>> halo{};  // of A
  policy::LevelFacts facts{};
  policy::LevelPlan plan{};
  int ranks = 1;  // that have rows

  bool is_last() const { return solver.solve || (!transfer && !fused); }
  bool only_moves() const { return transfer && !smoother; }
};

/// The finest levels, which are made in another way, and the input of the rest unless they end the cycle.
template <class T, class Space>
struct TopLevels {
  std::vector<Level<T, Space>> levels{};
  std::optional<LevelInput<T, Space>> rest{};
};

}  // namespace conjure::detail
