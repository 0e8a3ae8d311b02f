#pragma once

#include <algorithm>
#include <vector>

#include "conjure/comm/collective/any_comm.hpp"

namespace conjure::detail {

/// Replaces each index by its place among the distinct ones, which it returns in order.
inline std::vector<Index> renumber(std::vector<Index>& indices) {
  std::vector<Index> distinct = indices;
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  for (Index& index : indices)
    index = std::lower_bound(distinct.begin(), distinct.end(), index) - distinct.begin();
  return distinct;
}

/// Collective, inside `agree`. The wanted elements of an array of which each rank has the next part.
template <class T>
CONJURE_COLD std::vector<T> look_up(const AnyComm& comm, const std::vector<T>& part,
                                    std::vector<Index> wanted) {
  const auto elements = [](const std::vector<T>& of, const std::vector<Index>& at, Index first) {
    std::vector<T> found(at.size());
    std::ranges::transform(at, found.begin(),
                           [&](Index k) { return of[static_cast<std::size_t>(k - first)]; });
    return found;
  };
  if (comm.size() == 1) return elements(part, wanted, 0);
  const std::vector<Index> distinct = renumber(wanted);
  comm.agree([] {});
  const Partition partition(comm, std::ssize(part));
  const Routes requests(comm, partition, distinct);
  const std::vector<T> answers =
      elements(part, requests.deliver(comm, distinct), partition.of(comm.rank()).first);
  return elements(requests.reversed().deliver(comm, answers), wanted, 0);
}

}  // namespace conjure::detail
