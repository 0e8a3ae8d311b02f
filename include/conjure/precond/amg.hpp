#pragma once

#include <vector>

#include "conjure/precond/composed/by_nodes.hpp"
#include "conjure/precond/multigrid/multigrid.hpp"

namespace conjure {

namespace detail {

inline constexpr Index most_modes = 32;

/// Collective, inside `agree`. The ranks must also agree on the terms.
template <class T, class Space>
CONJURE_COLD Modes<T> checked_modes(const Team<Space>& team, Index size,
                                    const std::vector<View<const T>>& vectors, Terms terms) {
  const Index given = std::ssize(vectors);
  if (size < 1 || size > most_modes)
    fail("multigrid needs a block size from 1 to ", most_modes, ", not ", size);
  if (given > most_modes) fail("multigrid takes at most ", most_modes, " near-null vectors, not ", given);
  if (team.rows % size != 0)
    fail("the ", team.rows, " rows from row ", team.first_row, " are no multiple of the block size ", size);
  terms.add("the block size", size).add("the number of near-null vectors", given).check(team.comm);
  if (given == 0) return {size, size};
  const Modes<T> modes{size, given, false, {team.space, given * team.rows}};
  for (Index c = 0; c < given; ++c) {
    const View<const T> vector = vectors[static_cast<std::size_t>(c)];
    if (vector.size() != team.rows)
      fail("near-null vector ", c, " has ", vector.size(), " elements, but the matrix needs ", team.rows);
    T* mode = modes.values.data() + c * team.rows;
    copy_in(team.space, mode, vector.data(), team.rows);
    const double length = norm(team, mode);
    if (!is_finite(length) || (length == 0 && team.global_rows > 0))
      fail("near-null vector ", c, " is zero, or holds NaN or Inf");
    team.run(ScaledDifference<T>{mode, unit_scale(length), mode});
  }
  return modes;
}

CONJURE_COLD inline void bind_amg_flags(FlagBinder& flags, AmgSettings& o) {
  constexpr Index most_degree = 20;
  constexpr Index most_dense_rows = 2000;  // whose inverse takes seconds
  flags.real("-pc_amg_threshold", o.threshold, 0, 1,
             "the share of a row's heaviest entry from which another is strong");
  flags.word("-pc_amg_coarsening", o.coarsening, auto_or_names<Coarsenings>(), "of the levels that it suits");
  flags.word("-pc_amg_smoother", o.smoother, auto_or_names<Smoothers>(), "of every level");
  flags.integer("-pc_amg_smoother_degree", o.smoother_degree, 1, most_degree,
                "of its polynomial, or its sweeps");
  flags.choice("-pc_amg_coarse_type", o.coarse_type, {{"dense", AmgCoarse::dense}, {"lu", AmgCoarse::lu}},
               "solves the last level; lu may take a large one");
  flags.integer("-pc_amg_coarse_eq_limit", o.coarse_eq_limit, 1,
                o.coarse_type == AmgCoarse::lu ? max_local_size : most_dense_rows,
                "a level of at most so many rows is solved directly");
  flags.choice("-pc_amg_cycle", o.cycle,
               {{"auto", AmgCycle::automatic}, {"v", AmgCycle::v}, {"w", AmgCycle::w}},
               "w visits the coarse levels twice");
  flags.choice("-pc_amg_transfers", o.transfers,
               {{"auto", AmgTransfers::automatic},
                {"symmetric", AmgTransfers::symmetric},
                {"nonsymmetric", AmgTransfers::nonsymmetric}},
               "the kind of matrix that they are made for");
  flags.choice("-pc_amg_update", o.update,
               {{"auto", AmgUpdate::automatic},
                {"recompute", AmgUpdate::recompute},
                {"keep", AmgUpdate::keep},
                {"rebuild", AmgUpdate::rebuild}},
               "what new values do to the levels");
  flags.choice(
      "-pc_amg_precision", o.precision,
      {{"auto", AmgPrecision::automatic}, {"single", AmgPrecision::single}, {"double", AmgPrecision::full}},
      "sets the levels' precision under a solve in double");
  flags.choice(
      "-pc_amg_renumber", o.renumber,
      {{"auto", AmgRenumber::automatic}, {"always", AmgRenumber::always}, {"never", AmgRenumber::never}},
      "numbers the rows anew inside multigrid");
  flags.choice("-pc_amg_light", o.light,
               {{"auto", AmgLight::automatic}, {"always", AmgLight::always}, {"never", AmgLight::never}},
               "makes the finest levels without smoothed aggregation");
  flags.integer("-pc_amg_collect", o.collect, 0, max_local_size,
                "a level of at most so many entries moves to one solver rank; 0 chooses");
}

template <class T, class Space>
BuiltInPointer<T, Space> make_amg(const AnyMatrix<T, Space>& a, AmgSettings options,
                                  const std::vector<View<const T>>& near_null,
                                  std::optional<MethodFacts> method) {
  a.check_square();
  Modes<T> modes;
  a.team().comm.agree([&] {
    FlagBinder flags;
    Terms terms;
    bind_amg_flags(flags, options);
    modes = checked_modes(a.team(), options.block_size, near_null, add_notes(terms, flags));
  });
  return build_preconditioner<Multigrid<T, Space>>(a, modes, options, method);
}

struct AmgRow {
  static constexpr PreconditionerKind kind{.name = "amg",
                                           .help = "algebraic multigrid, for elliptic problems and flows",
                                           .reads = Reads::entries,
                                           .petsc_types = "gamg hypre mg ml hmg amgx",
                                           .takes_near_null_space = true,
                                           .needs_room = true,
                                           .rounds = true,
                                           .noun = "multigrid"};

  /// Only a `Solver` can build stale levels anew within a solve, which makes it safe to choose.
  struct Settings : AmgSettings {
    Settings() { update = AmgUpdate::automatic; }
  };

  static void bind(FlagBinder& flags, Settings& settings) { bind_amg_flags(flags, settings); }

  template <class T, class Space>
  static BuiltInPointer<T, Space> make(const Settings& settings, const PreconditionerInput<T, Space>& input) {
    const auto on_nodes = [settings](const PreconditionerInput<T, Space>& own) {
      AmgSettings all = settings;
      all.block_size = own.block_size;
      return make_amg(own.matrix, all, own.near_null_space, own.method);
    };
    return input.structure.nodes ? make_by_nodes<T, Space>(input, on_nodes) : on_nodes(input);
  }
};

/// `unknown(row)` gives the axis along which that moves a point, or -1, and the point.
template <class T>
std::vector<std::vector<T>> rigid_motions(Index rows, Index dimension, const auto& unknown) {
  std::vector<std::vector<T>> motions(dimension == 2 ? 3 : 6, std::vector<T>(static_cast<std::size_t>(rows)));
  const auto set = [&](Index motion, Index row, T value) {
    if (motion < std::ssize(motions))
      motions[static_cast<std::size_t>(motion)][static_cast<std::size_t>(row)] = value;
  };
  for (Index row = 0; row < rows; ++row) {
    const auto [axis, point] = unknown(row);
    if (axis < 0) continue;
    const Index before = (axis + dimension - 1) % dimension;
    set(axis, row, 1);
    set(dimension + axis, row, -point[(axis + 1) % dimension]);
    set(dimension + before, row, point[before]);
  }
  return motions;
}

}  // namespace detail

/// Algebraic multigrid, for elliptic problems and flows: one cycle of smoothed aggregation. It is set up in
/// the space, and borrows A, which is a stored matrix. Its description has a line for each level.
template <Scalar T = double, ExecutionSpace Space = Host>
class Amg : public detail::PublicPreconditioner<Amg<T, Space>, T, Space> {
 public:
  template <detail::FusableMatrix A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  explicit Amg(const A& a, const AmgOptions<T>& options = {})
      : Amg::PublicPreconditioner(detail::make_amg(detail::AnyMatrix<T, Space>(a),
                                                   detail::settings_of(options), options.near_null_space,
                                                   std::nullopt)) {}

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
  detail::check_dimension(dimension, at.size());
  return detail::rigid_motions<T>(at.size(), dimension, [&](Index row) {
    return std::pair(row % dimension, at.data() + row - row % dimension);
  });
}

}  // namespace conjure
