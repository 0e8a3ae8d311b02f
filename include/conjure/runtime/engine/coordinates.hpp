// From coordinates in any of their forms to a body's rigid motions and its nodes.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/composed/constraints.hpp"
#include "conjure/runtime/engine/gradient.hpp"

namespace conjure::detail {

/// A point for each of a rank's unknowns, and the axis along which that moves it, or -1.
template <class T>
struct Points {
  Index dimension;
  std::vector<T> at;
  HostArray<Index> components;

  const T* point(Index row) const { return at.data() + row * dimension; }

  CONJURE_COLD std::vector<std::vector<T>> motions() const {
    return rigid_motions<T>(std::ssize(components), dimension,
                            [&](Index row) { return std::pair(components[row], point(row)); });
  }

  /// Nodes are numbered as they first appear. Where several have one point, the first unknown along each axis
  /// belongs to the first of them.
  CONJURE_COLD Nodes nodes() const {
    std::vector<Local> rows;
    for (Local row = 0; row < std::ssize(components); ++row) {
      if (components[row] >= 0) rows.push_back(row);
    }
    const HostArray<Local> first = first_rows(rows);
    Nodes found{dimension, {std::ssize(components), -1}};
    HostArray<Local> node_of(std::ssize(components), -1);
    for (Local nodes = 0; const Local row : rows) {
      Local& node = node_of[first[row]];
      if (node < 0) node = nodes++;
      found.places[row] = static_cast<Local>(node * dimension + components[row]);
    }
    return found;
  }

 private:
  /// For each of those rows, one that stands for its node.
  CONJURE_COLD HostArray<Local> first_rows(std::vector<Local> rows) const {
    const auto before = [&](Local i, Local j) {
      return std::lexicographical_compare(point(i), point(i + 1), point(j), point(j + 1));
    };
    const auto in_turn = [&, next = Index{0}](Local row) mutable {
      return components[row] == next++ % dimension;
    };
    if (!std::ranges::all_of(rows, in_turn)) std::stable_sort(rows.begin(), rows.end(), before);
    HostArray<Local> first(std::ssize(components), 0);
    std::vector<Local> here;  // the nodes of one point
    std::size_t seen[3] = {};
    for (const Local row : rows) {
      if (!here.empty() && !std::equal(point(row), point(row + 1), point(here.front()))) {
        here.clear();
        std::ranges::fill(seen, 0);
      }
      const std::size_t k = seen[components[row]]++;
      if (k == here.size()) here.push_back(row);
      first[row] = here[k];
    }
    return first;
  }
};

template <class T>
CONJURE_COLD Points<T> checked_points(Points<T> given, Index rows) {
  check_dimension(given.dimension);
  check_one_for_each_row("the components", std::ssize(given.components), rows);
  if (std::ssize(given.at) != rows * given.dimension)
    fail("with components, the coordinates need ", given.dimension, " elements for each of ", rows,
         " rows, and have ", given.at.size());
  for (const Index axis : given.components) {
    if (axis < -1 || axis >= given.dimension)
      fail("a component is ", axis, ", but must be from 0 to ", given.dimension - 1, ", or -1");
  }
  return given;
}

/// The rows whose nodes have coordinates, in ascending order: all, or the first block of a saddle point. Its
/// calls are collective, inside `agree`.
template <class T, class Space>
class NodeRows {
 public:
  /// It borrows the matrix, and this rank's part of the coordinates.
  CONJURE_COLD NodeRows(const AnyMatrix<T, Space>& a, const Structure<T>& structure,
                        const std::vector<T>& coordinates)
      : a_(a), coordinates_(coordinates), count_(a.team().comm.total(std::ssize(coordinates))) {
    const bool is_own_part = std::ssize(coordinates) == a.team().rows;
    if (a.team().callers_rows.changed && !is_own_part)
      fail(
          "where the ranks of one GPU are not consecutive, each must give the coordinates of all its own "
          "rows, or points and components");
    if (count_ == a.team().global_rows) return;
    if (a.entries() != nullptr) primal_ = FieldSplit<T, Space>(a, structure).primal;
    if (primal_ && primal_->team.global_rows == count_) return;
    const bool is_saddle = primal_ && primal_->team.global_rows < a.team().global_rows;
    fail("the coordinates have ", count_, " elements, but the matrix has ", a.team().global_rows, " rows",
         is_saddle ? text(", and its first block ", primal_->team.global_rows) : "",
         "; where single unknowns were removed, give a point and a component for each of the others");
  }

  /// The unknowns come node by node, unless a rotation shows that they come axis by axis.
  CONJURE_COLD Points<T> points(Index dimension, const StoreMatrix<T, Space>& store) const {
    const Index shown = dimension == 0 || !primal_ ? node_size(store) : 0;
    if (dimension == 0) {
      dimension = shown;
      if (dimension != 2 && dimension != 3)
        fail("-coordinates needs the dimension as -mat_block_size 2 or 3");
    }
    check_dimension(dimension, count_);
    Points<T> by_nodes = laid_out(dimension, false);
    if (a_.team().callers_rows.changed || (!primal_ && shown > 1)) return by_nodes;
    Points<T> by_axes = laid_out(dimension, true);
    return 2 * force_of_rotation(by_axes) < force_of_rotation(by_nodes) ? by_axes : by_nodes;
  }

 private:
  /// That the matrix shows.
  CONJURE_COLD Index node_size(const StoreMatrix<T, Space>& store) const {
    if (a_.entries() == nullptr) return 1;
    Inner<T, Space> block;
    if (primal_) block.set_matrix(SpreadMatrix(a_).block(&*primal_, &*primal_), store);
    return (primal_ ? block.matrix() : a_).entries()->sample()->unknowns_of_node(true, a_.team().comm);
  }

  CONJURE_COLD Points<T> laid_out(Index dimension, bool by_axes) const {
    const Team<Space>& team = primal_ ? primal_->team : a_.team();
    const HostArray<Local> rows(primal_ ? fetch(team.space, primal_->rows.data(), team.rows)
                                        : std::vector<Local>());
    Points<T> all{dimension, {}, {a_.team().rows, -1}};
    std::vector<Index> wanted(all.components.size() * static_cast<std::size_t>(dimension));
    const Index nodes = count_ / dimension;
    for (Index k = 0; k < team.rows; ++k) {
      const Index row = primal_ ? rows[k] : k;
      const Index global = team.first_row + k;
      all.components[row] = by_axes ? global / nodes : global % dimension;
      std::iota(wanted.data() + row * dimension, wanted.data() + (row + 1) * dimension,
                (by_axes ? global % nodes : global / dimension) * dimension);
    }
    all.at = look_up(team.comm, coordinates_, std::move(wanted));
    return all;
  }

  CONJURE_COLD double force_of_rotation(const Points<T>& points) const {
    const Team<Space>& team = a_.team();
    const auto rotation = copy_of(team.space, points.motions().back());
    const Buffer<T> force(team.space, team.rows);
    team.comm.agree([] {});
    a_.apply(rotation.data(), force.data());
    fixed_rows_of(a_).clear(team.space, force.data());
    return norm(team, force.data());
  }

  const AnyMatrix<T, Space>& a_;
  const std::vector<T>& coordinates_;
  Index count_;
  std::optional<Selection<Space>> primal_;
};

}  // namespace conjure::detail
