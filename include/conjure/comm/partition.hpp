// Who owns which rows, and how items reach their owners.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "conjure/comm/communicator.hpp"

namespace conjure {

/// Consecutive rows of the global numbering.
struct Rows {
  Index first = 0;
  Index count = 0;
};

/// This rank's part when rows are dealt out as evenly as can be, as PETSc does by default.
template <Communicator Comm>
Rows even_share(const Comm& comm, Index global_rows) {
  const Index each = global_rows / comm.size();
  const Index extra = global_rows % comm.size();
  return {comm.rank() * each + std::min<Index>(comm.rank(), extra), each + (comm.rank() < extra ? 1 : 0)};
}

namespace detail {

/// Ranks own consecutive rows in the order of their numbers, and may own none.
class Partition {
 public:
  template <Communicator Comm>
  Partition(const Comm& comm, Index local_rows) : starts_(comm.all_gather(local_rows)) {
    for (std::size_t rank = 0; rank < starts_.size(); ++rank) {
      if (starts_[rank] < 0 || starts_[rank] > max_local_size) {
        throw AgreedError(
            text("rank ", rank, " cannot own ", starts_[rank], " rows; the limit is ", max_local_size));
      }
    }
    starts_.push_back(0);
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(), Index{0});
  }

  Index total() const { return starts_.back(); }

  Rows of(int rank) const {
    const auto r = static_cast<std::size_t>(rank);
    return {starts_[r], starts_[r + 1] - starts_[r]};
  }

  int owner(Index row) const {
    return static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin()) - 1;
  }

 private:
  std::vector<Index> starts_;
};

/// From the solver's global numbers to the caller's, where gathering has changed them.
struct RowNames {
  std::function<Index(Index)> changed{};

  Index operator()(Index row) const { return changed ? changed(row) : row; }
};

/// A stretch of a buffer that goes to, or comes from, one rank.
struct Link {
  int rank;
  Index first;
  Index count;
};

inline Index items_of(const std::vector<Link>& links) {
  return links.empty() ? 0 : links.back().first + links.back().count;
}

struct Routes {
  std::vector<Link> sends;
  std::vector<Link> receives;

  Routes() = default;

  /// For items that are sorted by the owner of their row.
  template <Communicator Comm>
  Routes(const Comm& comm, const Partition& partition, const std::vector<Index>& rows) {
    std::vector<Index> sent(static_cast<std::size_t>(comm.size()));
    for (auto first = rows.begin(); first != rows.end();) {
      const int owner = partition.owner(*first);
      const auto last =
          std::partition_point(first, rows.end(), [&](Index row) { return partition.owner(row) == owner; });
      sent[static_cast<std::size_t>(owner)] = last - first;
      first = last;
    }
    const std::vector<Index> received = comm.all_to_all(sent);
    for (std::size_t rank = 0; rank < sent.size(); ++rank) {
      if (sent[rank] > 0) sends.push_back({static_cast<int>(rank), items_of(sends), sent[rank]});
      if (received[rank] > 0)
        receives.push_back({static_cast<int>(rank), items_of(receives), received[rank]});
    }
  }

  Routes reversed() const {
    Routes back = *this;
    std::swap(back.sends, back.receives);
    return back;
  }

  /// Returns what arrives, in the order of the senders.
  template <Communicator Comm, class T>
  std::vector<T> deliver(const Comm& comm, const std::vector<T>& items) const {
    std::vector<T> arrived;
    comm.agree([&] { arrived.resize(static_cast<std::size_t>(items_of(receives))); });
    comm.exchange(*this, items.data(), arrived.data(), sizeof(T));
    return arrived;
  }
};

}  // namespace detail
}  // namespace conjure
