#include <conjure/comm/placement/launcher.hpp>

#include "support/catch.hpp"
#include "support/environment.hpp"

namespace test {

TEST_CASE("each launcher's variables give a process its place on the node") {
  const auto place = [](const Variables& variables) {
    const conjure::detail::JobOnNode job = conjure::detail::job_on_node(environment_of(variables));
    return std::pair(job.rank, job.ranks);
  };
  CHECK(place({}) == std::pair(0, 0));
  CHECK(place({{"MPI_LOCALRANKID", "2"}, {"MPI_LOCALNRANKS", "3"}}) == std::pair(2, 3));
  CHECK(place({{"PALS_LOCAL_RANKID", "1"}, {"PALS_LOCAL_SIZE", "4"}}) == std::pair(1, 4));
  CHECK(place({{"MPI_LOCALRANKID", "7"}, {"MPI_LOCALNRANKS", "3"}}) == std::pair(0, 0));
  Variables slurm{{"SLURM_LOCALID", "2"}, {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3,16(x10)"}};
  for (const auto& [node, ranks] : {std::pair{"0", 4}, {"1", 4}, {"2", 3}, {"12", 16}}) {
    slurm["SLURM_NODEID"] = node;
    CHECK(place(slurm) == std::pair(2, ranks));
  }
  slurm.insert({{"OMPI_COMM_WORLD_LOCAL_RANK", "5"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}});
  CHECK(place(slurm) == std::pair(5, 8));
}

}  // namespace test
