// What a launcher tells each process about its node. A communicator may be only a part of the job.
#pragma once

#include <cstdlib>
#include <functional>
#include <optional>
#include <sstream>
#include <string>

namespace conjure::detail {

/// The value of a variable, or null.
using Environment = std::function<const char*(const char*)>;

inline const char* process_environment(const char* name) { return std::getenv(name); }

inline std::optional<int> number_in(const Environment& environment, const char* name) {
  const char* value = environment(name);
  int number = 0;
  return value != nullptr && std::istringstream(value) >> number ? std::optional(number) : std::nullopt;
}

/// A process among all that the job has on its node. The count is 0 if no launcher says.
struct JobOnNode {
  int rank = 0;
  int ranks = 0;
};

/// From a list like "4(x2),3".
inline int tasks_on_node(const std::string& list, int node) {
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t times = item.find('x');
    node -=
        times != std::string::npos ? static_cast<int>(std::strtol(item.c_str() + times + 1, nullptr, 10)) : 1;
    if (node < 0) return static_cast<int>(std::strtol(item.c_str(), nullptr, 10));
  }
  return 0;
}

/// Slurm comes last: under mpirun in an allocation, its variables describe mpirun's own daemons.
inline JobOnNode job_on_node(const Environment& environment = process_environment) {
  constexpr const char* launchers[][2] = {{"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
                                          {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
                                          {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
                                          {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"}};
  const auto checked = [](int rank, int ranks) {
    return rank >= 0 && rank < ranks ? JobOnNode{rank, ranks} : JobOnNode{};
  };
  for (const auto& names : launchers) {
    if (const std::optional<int> ranks = number_in(environment, names[1]))
      return checked(number_in(environment, names[0]).value_or(-1), *ranks);
  }
  const char* tasks = environment("SLURM_STEP_TASKS_PER_NODE");
  return checked(
      number_in(environment, "SLURM_LOCALID").value_or(-1),
      tasks_on_node(tasks != nullptr ? tasks : "", number_in(environment, "SLURM_NODEID").value_or(0)));
}

}  // namespace conjure::detail
