// Which GPU each rank of a node uses, and which rank solves for it. A pure function, the same on every rank.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "conjure/comm/placement/launcher.hpp"
#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail {

/// What one rank knows. Ordinals mean nothing to another rank, since a launcher may show each its own GPUs.
struct RankDevices {
  std::vector<std::uint64_t> visible;  // the identity of each ordinal
  std::optional<int> chosen{};         // the user's choice
  bool only_current = false;           // which is known only from the thread's context
  JobOnNode job{};
};

struct Placement {
  int device = 0;  // an ordinal of this rank's own
  int solver = 0;  // the rank of the node that solves this rank's rows
  bool chosen = false;

  bool operator==(const Placement&) const = default;
};

/// Ranks that see the same GPUs are spread over them in blocks, which keeps neighbours together. Where they
/// are too few for all GPUs, and only a part of the job, each starts looking at its place in the job.
inline int default_device(const std::vector<RankDevices>& ranks, std::size_t rank) {
  const std::vector<std::uint64_t>& seen = ranks[rank].visible;
  const std::size_t gpus = seen.size();
  std::vector<const RankDevices*> alike;
  std::size_t position = 0;
  for (std::size_t r = 0; r < ranks.size(); ++r) {
    if (r == rank) position = alike.size();
    if (std::is_permutation(seen.begin(), seen.end(), ranks[r].visible.begin(), ranks[r].visible.end()))
      alike.push_back(&ranks[r]);
  }
  std::size_t gpu = position * gpus / alike.size();
  if (alike.size() < gpus && ranks[rank].job.ranks > std::ssize(ranks)) {
    std::vector<bool> taken(gpus);
    for (std::size_t k = 0; k <= position; ++k) {
      gpu = static_cast<std::size_t>(alike[k]->job.rank) * gpus /
            static_cast<std::size_t>(greater(alike[k]->job.ranks, 1));
      while (taken[gpu]) gpu = (gpu + 1) % gpus;
      taken[gpu] = true;
    }
  }
  return static_cast<int>(std::find(seen.begin(), seen.end(), alike.front()->visible[gpu]) - seen.begin());
}

/// Some MPIs open the first device in MPI_Init. If that is all that several ranks have done, nobody has
/// chosen; and while all but one would be gathered, their arrays are on the host, so any GPU will do.
inline bool only_opened_first(const std::vector<RankDevices>& ranks, std::optional<Index> solvers) {
  const auto on_first = [&](const RankDevices& rank) {
    return rank.only_current && rank.chosen == 0 && !rank.visible.empty() &&
           rank.visible.front() == ranks.front().visible.front();
  };
  return solvers.value_or(1) < std::ssize(ranks) && std::all_of(ranks.begin(), ranks.end(), on_first) &&
         ranks.front().visible.size() > 1;
}

/// `solvers` is the number for the node; without it there is one for each GPU in use. A rank that solves for
/// others is the lowest among them.
inline std::vector<Placement> map_devices(const std::vector<RankDevices>& ranks,
                                          std::optional<Index> solvers) {
  std::vector<Placement> placed(ranks.size());
  const bool ignores = only_opened_first(ranks, solvers);
  std::vector<std::uint64_t> in_use;
  std::vector<std::vector<std::size_t>> users;
  for (std::size_t r = 0; r < ranks.size(); ++r) {
    const std::vector<std::uint64_t>& visible = ranks[r].visible;
    if (visible.empty()) fail("rank ", r, " of a node sees no CUDA device");
    placed[r].chosen = ranks[r].chosen && !ignores;
    const int device = placed[r].device =
        placed[r].chosen ? ranks[r].chosen.value_or(0) : default_device(ranks, r);
    if (device < 0 || device >= std::ssize(visible)) {
      fail("rank ", r, " of a node is given CUDA device ", device, ", but sees ", visible.size());
    }
    const std::uint64_t identity = visible[static_cast<std::size_t>(device)];
    const auto gpu =
        static_cast<std::size_t>(std::find(in_use.begin(), in_use.end(), identity) - in_use.begin());
    if (gpu == in_use.size()) {
      in_use.push_back(identity);
      users.emplace_back();
    }
    users[gpu].push_back(r);
  }

  const std::size_t gpus = users.size();
  const std::size_t wanted = solvers ? std::min(static_cast<std::size_t>(*solvers), ranks.size()) : gpus;
  // Beyond one for each GPU, every further solver goes to the GPU whose solvers have the most ranks each.
  std::vector<std::size_t> share(gpus, 1);
  for (std::size_t given = gpus; given < wanted; ++given) {
    std::size_t best = 0;
    for (std::size_t g = 1; g < gpus; ++g) {
      if (users[g].size() * share[best] > users[best].size() * share[g]) best = g;
    }
    ++share[best];
  }
  const auto first_of_block = [](std::size_t item, std::size_t items, std::size_t blocks) {
    return (item * blocks / items * items + blocks - 1) / blocks;
  };
  for (std::size_t g = 0; g < gpus; ++g) {
    for (std::size_t k = 0; k < users[g].size(); ++k) {
      placed[users[g][k]].solver =
          static_cast<int>(wanted < gpus ? users[first_of_block(g, gpus, wanted)].front()
                                         : users[g][first_of_block(k, users[g].size(), share[g])]);
    }
  }
  return placed;
}

}  // namespace conjure::detail
