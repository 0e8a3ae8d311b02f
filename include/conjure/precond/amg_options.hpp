#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "conjure/space/view.hpp"

namespace conjure {

/// What multigrid does with new values: it chooses in each step, computes the levels again from the same
/// aggregates, keeps the coarse levels as they are, or builds everything anew.
enum class AmgUpdate : std::uint8_t { automatic, recompute, keep, rebuild };
/// Of the levels, under a solve in double precision.
enum class AmgPrecision : std::uint8_t { automatic, single, full };
enum class AmgRenumber : std::uint8_t { automatic, always, never };
/// The kind of matrix that interpolation and restriction are made for.
enum class AmgTransfers : std::uint8_t { automatic, symmetric, nonsymmetric };
/// Whether the finest levels are boxes of a grid's cells, or plain aggregates, where the matrix allows.
enum class AmgLight : std::uint8_t { automatic, always, never };
/// How the last level is solved: by a dense inverse in the space, or by the direct solver on the host.
enum class AmgCoarse : std::uint8_t { dense, lu };
enum class AmgCycle : std::uint8_t { automatic, v, w };

/// From `update` on, each is the flag -pc_amg_ with its name. precond/multigrid/policy.hpp has what the
/// library chooses where one is automatic or has no value.
template <Scalar T = double>
struct AmgOptions {
  /// The unknowns of each node, which are consecutive rows.
  Index block_size = 1;
  /// The vectors that the matrix nearly sends to zero, on the host or in the space. They are copied. The
  /// default is a constant for each unknown of a node.
  std::vector<View<const T>> near_null_space{};
  AmgUpdate update = AmgUpdate::recompute;
  /// The share of a row's heaviest off-diagonal entry from which another is strong, between 0 and 1.
  std::optional<double> threshold{};
  std::string coarsening = "auto";
  std::string smoother = "auto";
  /// Of the polynomial, or the number of sweeps.
  std::optional<Index> smoother_degree{};
  /// A level of at most so many rows is solved directly.
  Index coarse_eq_limit = 128;
  AmgCycle cycle = AmgCycle::automatic;
  AmgTransfers transfers = AmgTransfers::automatic;
  AmgPrecision precision = AmgPrecision::automatic;
  AmgRenumber renumber = AmgRenumber::automatic;
  /// A level of at most so many entries moves to one solver rank; 0 chooses.
  Index collect = 0;
  AmgLight light = AmgLight::automatic;
  AmgCoarse coarse_type = AmgCoarse::dense;
};

namespace detail {

/// The options without the vectors, which are then alike for all scalars.
using AmgSettings = AmgOptions<double>;

template <class T>
AmgSettings settings_of(const AmgOptions<T>& options) {
  const auto& [a, vectors, c, d, e, f, g, h, i, j, k, l, m, n, o] = options;
  return {a, {}, c, d, e, f, g, h, i, j, k, l, m, n, o};
}

}  // namespace detail
}  // namespace conjure
