#pragma once

#include <memory>
#include <string>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/precond/multigrid/multigrid.hpp"

namespace conjure {

template <Scalar T = double>
struct AmgOptions {
  /// The unknowns of each node, which are consecutive rows.
  Index block_size = 1;
  /// The vectors that the matrix nearly sends to zero, on the host or in the space. They are copied. The
  /// default is a constant for each unknown of a node.
  std::vector<View<const T>> near_null_space{};
  /// After new values, keep the coarse levels as they are, until a solve has taken half as many iterations
  /// again as their first; then build them anew.
  bool reuse = false;
};

namespace detail {

inline constexpr Index most_modes = 32;

/// Collective, inside `agree`.
template <class T, class Space>
CONJURE_COLD Modes<T> checked_modes(const Team<Space>& team, const AmgOptions<T>& options) {
  const Index size = options.block_size;
  const Index given = std::ssize(options.near_null_space);
  if (size < 1 || size > most_modes)
    fail("multigrid needs a block size from 1 to ", most_modes, ", not ", size);
  if (given > most_modes) fail("multigrid takes at most ", most_modes, " near-null vectors, not ", given);
  if (team.rows % size != 0)
    fail("the ", team.rows, " rows from row ", team.first_row, " are no multiple of the block size ", size);
  Terms()
      .add("the block size", size)
      .add("the number of near-null vectors", given)
      .add("multigrid's reuse", options.reuse)
      .check(team.comm);
  if (given == 0) return {size, size};
  const Modes<T> modes{size, given, false, {team.space, given * team.rows}};
  for (Index c = 0; c < given; ++c) {
    const View<const T> vector = options.near_null_space[static_cast<std::size_t>(c)];
    if (vector.size() != team.rows)
      fail("near-null vector ", c, " has ", vector.size(), " elements, but the matrix needs ", team.rows);
    T* own = modes.values.data() + c * team.rows;
    copy_in(team.space, own, vector.data(), team.rows);
    const double length = norm(team, own);
    if (!is_finite(length) || (length == 0 && team.global_rows > 0))
      fail("near-null vector ", c, " is zero, or holds NaN or Inf");
    team.run(ScaledDifference<T>{own, unit_scale(length), own});
  }
  return modes;
}

template <class T, class Space>
BuiltInPointer<T, Space> make_amg(const AnyMatrix<T, Space>& a, const AmgOptions<T>& options,
                                  const LevelChoices<T, Space>& choices = {}) {
  a.check_square();
  Modes<T> modes;
  a.team().comm.agree([&] { modes = checked_modes(a.team(), options); });
  return build_preconditioner<Multigrid<T, Space>>(a, modes, options.reuse, choices);
}

}  // namespace detail

/// Algebraic multigrid, for elliptic problems: one V-cycle of smoothed aggregation. It is set up in the
/// space, and borrows A, which is a `Csr`, `Dia`, `Ell` or `Distributed`. `update` keeps the aggregates
/// and computes the numbers again, unless a solve has taken three times the iterations of their
/// first. Its description has a line for each level.
template <Scalar T = double, ExecutionSpace Space = Host>
class Amg : public detail::PublicPreconditioner<Amg<T, Space>, T, Space> {
 public:
  template <detail::FusableMatrix A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  explicit Amg(const A& a, const AmgOptions<T>& options = {})
      : Amg::PublicPreconditioner(detail::make_amg(detail::AnyMatrix<T, Space>(a), options)) {}

  template <detail::FusableMatrix A>
  explicit Amg(const A&& temporary, const AmgOptions<T>& options = {}) = delete;
};

template <detail::FusableMatrix A>
Amg(const A&, const AmgOptions<detail::ValueOf<A>>& = {}) -> Amg<detail::ValueOf<A>, detail::SpaceOf<A>>;

/// The rigid motions of a body, as its near-null space: 3 vectors in two dimensions, and 6 in three.
/// `coordinates` is on the host, and has an element for each row: x, y and z of the first node, and so on.
template <detail::ContiguousArray Array, Scalar T = detail::ElementOf<Array>>
std::vector<std::vector<T>> rigid_body_modes(const Array& coordinates, int dimension) {
  const View<const T> at(coordinates);
  if (dimension != 2 && dimension != 3) detail::fail("rigid motions need 2 or 3 dimensions, not ", dimension);
  if (at.size() % dimension != 0) detail::fail(at.size(), " coordinates are no multiple of ", dimension);
  std::vector<std::vector<T>> motions(dimension == 2 ? 3 : 6,
                                      std::vector<T>(static_cast<std::size_t>(at.size())));
  for (int axis = 0; axis < dimension; ++axis) {
    const int next = (axis + 1) % dimension;
    for (Index node = 0; node < at.size(); node += dimension) {
      const View<T> shift(motions[static_cast<std::size_t>(axis)]);
      shift[node + axis] = 1;
      if (dimension + axis >= std::ssize(motions)) continue;
      const View<T> turn(motions[static_cast<std::size_t>(dimension) + static_cast<std::size_t>(axis)]);
      turn[node + axis] = -at[node + next];
      turn[node + next] = at[node + axis];
    }
  }
  return motions;
}

}  // namespace conjure
