// What the tests with several ranks share. Every rank runs every test, so they use CHECK and never leave
// early.
#pragma once

#include <conjure/mpi.hpp>
#include <optional>

#include "support/suite.hpp"

namespace test {

using conjure::Mpi;
using MpiSolver = conjure::Solver<Real, Space, Mpi>;

/// Makes the whole run a skip, so only for a test that runs alone.
void skip(const char* for_want_of);

class Session {
 public:
  Session() noexcept { MPI_Init(nullptr, nullptr); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  Session(Session&&) = delete;
  Session& operator=(Session&&) = delete;
  ~Session() { MPI_Finalize(); }

  std::optional<MpiSolver> survivor;  // is destroyed after MPI_Finalize
};

inline Session session;

inline const Mpi& world() {
  static const Mpi comm(MPI_COMM_WORLD);
  return comm;
}

/// Runs the test on the last `count` ranks, while the others sleep.
template <class Test>
void on_ranks(int count, const Test& test) {
  const bool inside = world().rank() >= world().size() - count;
  const Mpi part = world().split(inside ? 1 : 0);
  if (inside) test(part);
  world().all_gather(0);
}

/// As `jacobi_cg`, with the flags that the environment adds to every solver's, such as "-halo ipc".
inline conjure::Options with_extra(const std::string& flags) {
  const char* extra = std::getenv("CONJURE_TEST_FLAGS");
  return jacobi_cg(conjure::detail::text(extra != nullptr ? extra : "", " ", flags));
}

/// Seeded, unequal shares, of which some are empty.
inline conjure::Rows uneven_share(const Mpi& comm, Index rows, int seed) {
  Random random(seed);
  std::vector<Index> cuts{0, rows};
  for (int r = 1; r < comm.size(); ++r)
    cuts.push_back(random.below(4) == 0 ? cuts.back() : random.below(rows + 1));
  std::sort(cuts.begin(), cuts.end());
  return {cuts[at(comm.rank())], cuts[at(comm.rank() + 1)] - cuts[at(comm.rank())]};
}

inline Values part_of(const Values& all, conjure::Rows rows) {
  return {all.begin() + rows.first, all.begin() + rows.first + rows.count};
}

template <class Keep>
Coo triplets_where(const Coo& a, const Keep& keep) {
  Coo own{a.rows, a.columns};
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    if (keep(k)) own.add(a.row_indices[k], a.column_indices[k], a.values[k]);
  }
  return own;
}

inline Coo rows_of(const Coo& a, conjure::Rows rows) {
  return triplets_where(a, [&](std::size_t k) {
    return a.row_indices[k] >= rows.first && a.row_indices[k] < rows.first + rows.count;
  });
}

inline double largest_difference(const Values& got, const Values& expected) {
  double largest = got.size() == expected.size() ? 0 : infinity;
  for (std::size_t i = 0; i < std::min(got.size(), expected.size()); ++i) {
    largest = std::isfinite(got[i]) ? std::max<double>(largest, std::abs(got[i] - expected[i])) : infinity;
  }
  return largest;
}

}  // namespace test
