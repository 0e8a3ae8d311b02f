// Where each rank's rows are solved.
#pragma once

#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/comm/mpi_transport.hpp"
#include "conjure/comm/node.hpp"
#include "conjure/comm/placement/device_map.hpp"
#include "conjure/core/options.hpp"

namespace conjure::detail {

/// The flags that only a Solver with several ranks reads.
struct MpiChoices {
  std::optional<Index> solver_ranks;  // for each node
  std::vector<int> device_map;        // by rank within the node, repeated if there are more
  Halo halo;

  CONJURE_COLD explicit MpiChoices(const Options& options)
      : halo(options.choice<Halo>("-halo", {{"auto", Halo::automatic},
                                            {"host", Halo::host},
                                            {"ipc", Halo::ipc},
                                            {"mpi", Halo::mpi},
                                            {"nccl", Halo::nccl}})) {
    const std::string solvers = lower_case(options.text("-solver_ranks").value_or("auto"));
    if (solvers != "auto") solver_ranks = solvers == "all" ? max_local_size : whole_number(solvers);
    if (solver_ranks.value_or(1) < 1)
      fail("-solver_ranks cannot be '", solvers, "'; the valid values are auto, all and a number from 1");
    const std::optional<std::string> map = options.text("-device_map");
    std::istringstream items(map.value_or("") + ",");
    for (std::string item; map && std::getline(items, item, ',');) {
      device_map.push_back(whole_number(item));
      if (device_map.back() < 0)
        fail("-device_map cannot be '", *map, "'; it lists a device for each rank of a node, like 0,0,1,1");
    }
  }

 private:
  /// Negative if it is none.
  static int whole_number(const std::string& word) {
    int number = -1;
    return std::from_chars(word.data(), word.data() + word.size(), number).ptr == word.data() + word.size()
               ? number
               : -1;
  }
};

/// A kind of GPU, behind values.
struct DeviceAccess {
  std::vector<std::uint64_t> (*identities)();
  std::optional<int> (*callers_device)();
  std::optional<int> given;  // in code
};

struct RankPlace {
  int node;    // its lowest rank
  int device;  // as this rank counts them; -1 on the host
  int solver;  // the rank that solves this one's rows
  int threads;
  bool chosen = false;     // whether the user picked the device
  bool overruled = false;  // the thread had a context, which did not count
  int node_gpus = 0;       // that the ranks of its node see
  int idle_gpus = 0;       // of those
  int node_ranks = 1;
};

/// Collective. Every rank's place; without `devices`, on the host. Nothing here creates a CUDA context.
CONJURE_COLD inline std::vector<RankPlace> place_ranks(const Mpi& world, const MpiChoices& choices,
                                                       const std::optional<DeviceAccess>& devices) {
  struct Report {
    int rank;
    int chosen;
    int count;
    Index solvers;
    std::uint64_t visible[64];
    bool only_current;
    JobOnNode job;
  };
  const Mpi node = world.node();
  Report local{world.rank(), -1,           1, 0, {},
               false,        job_on_node()};  // the host is like one device that all ranks see
  std::optional<Index> solvers = choices.solver_ranks;
  if (devices) {
    world.agree([&] {
      const std::vector<std::uint64_t> visible = devices->identities();
      local.count = static_cast<int>(lesser(visible.size(), std::size(local.visible)));
      std::copy_n(visible.begin(), local.count, local.visible);
      const std::vector<int>& map = choices.device_map;
      local.chosen = map.empty() ? devices->callers_device().value_or(-1)
                                 : map[static_cast<std::size_t>(node.rank()) % map.size()];
      const std::optional<int> given = devices->given;
      if (given && !map.empty() && *given != local.chosen) {
        fail("rank ", world.rank(), " was given device ", *given, " in code and device ", local.chosen,
             " by -device_map");
      }
      if (given) local.chosen = *given;
      local.only_current = !given && map.empty();
    });
  } else {
    solvers = solvers.value_or(node.size());
  }
  local.solvers = solvers ? lesser<Index>(*solvers, node.size()) : 0;
  const std::vector<Report> reports = node.all_gather(local);
  const int threads = threads_for_rank(node);
  std::vector<RankDevices> ranks;
  ranks.reserve(reports.size());
  for (const Report& report : reports) {
    ranks.push_back({{report.visible, report.visible + report.count},
                     report.chosen < 0 ? std::nullopt : std::optional(report.chosen),
                     report.only_current,
                     report.job});
  }
  Placement placed;
  std::set<std::uint64_t> seen;
  std::set<std::uint64_t> busy;
  world.agree([&] {
    const auto terms = [](const Report& report) {
      return Terms().add("-solver_ranks", report.solvers > 0 ? text(report.solvers) : "auto");
    };
    const std::string differs =
        terms(reports.front()).difference(reports.front().rank, terms(local), local.rank);
    if (!differs.empty()) fail(differs);
    const std::vector<Placement> all = map_devices(ranks, solvers);
    placed = all[static_cast<std::size_t>(node.rank())];
    for (std::size_t r = 0; r < all.size(); ++r) {
      seen.insert(ranks[r].visible.begin(), ranks[r].visible.end());
      if (std::cmp_equal(all[r].solver, r))
        busy.insert(ranks[r].visible[static_cast<std::size_t>(all[r].device)]);
    }
  });
  return world.all_gather(RankPlace{reports.front().rank, devices ? placed.device : -1,
                                    reports[static_cast<std::size_t>(placed.solver)].rank, threads,
                                    placed.chosen, local.chosen >= 0 && !placed.chosen,
                                    static_cast<int>(seen.size()),
                                    static_cast<int>(seen.size() - busy.size()), node.size()});
}

/// For -ksp_view: a line for each solver rank, and what is amiss on each node.
inline std::string placement_lines(const std::vector<RankPlace>& places, const std::string& transport) {
  std::vector<std::vector<std::size_t>> served(places.size());
  for (std::size_t r = 0; r < places.size(); ++r)
    served[static_cast<std::size_t>(places[r].solver)].push_back(r);
  std::string lines = "Ranks:\n";
  int node = -1;
  std::vector<int> node_number(places.size());
  for (std::size_t r = 0; r < places.size(); ++r) {
    if (places[r].node == static_cast<int>(r)) node_number[r] = ++node;
    if (served[r].empty()) continue;
    lines += text("  rank ", r, ": node ", node_number[static_cast<std::size_t>(places[r].node)], ", ",
                  places[r].device < 0
                      ? "host"
                      : text("device ", places[r].device, places[r].chosen ? " (the caller's choice)" : ""),
                  ", transport ", transport, ", solves for ranks");
    for (const std::size_t other : served[r]) lines += text(" ", other);
    lines += '\n';
  }
  for (std::size_t r = 0; r < places.size(); ++r) {
    if (places[r].node != static_cast<int>(r)) continue;
    if (places[r].overruled)
      lines +=
          text("  node ", node_number[r],
               ": device 0 was current on all ranks, as MPI_Init can leave it; -device_map 0 keeps it\n");
    if (places[r].idle_gpus == 0) continue;
    lines += text("  node ", node_number[r], ": no solver rank uses ", places[r].idle_gpus, " of its ",
                  places[r].node_gpus, " GPUs\n");
  }
  return lines;
}

}  // namespace conjure::detail
