// Aggregates stay within a rank. Where rows are dealt out with no regard to their links, a rank's own hardly
// hang together, and no coarse level can be made of them.
#pragma once

#include "conjure/comm/team.hpp"
#include "conjure/matrix/algebra/sparse_rows.hpp"

namespace conjure::detail {

struct CountOwnColumns {
  static constexpr int sums = 1;
  const Local* column;
  Index rows;

  CONJURE_HD Local read(Index k) const { return column[k]; }
  CONJURE_HD Sums<1> write(Index /*k*/, Local own) const { return term(own < rows ? 1.0 : 0.0); }
};

/// Collective. Whether that is so, and one rank can be expected to hold the whole matrix.
template <class T, class Space>
CONJURE_COLD bool is_torn(const Team<Space>& team, const CsrData<T>& a, Index block_size) {
  constexpr double most_entries = 1e8;
  if (team.comm.size() == 1) return false;
  double sums[] = {static_cast<double>(a.entries()),
                   total(team.space, Elements{a.entries()}, CountOwnColumns{a.column.data(), a.rows})[0]};
  team.comm.sum(sums, 2);
  const auto links = [&](double entries) {
    return entries / static_cast<double>(team.global_rows * block_size) - 1;
  };
  return sums[0] <= most_entries && links(sums[1]) < lesser(4.0, 0.6 * links(sums[0]));
}

}  // namespace conjure::detail
