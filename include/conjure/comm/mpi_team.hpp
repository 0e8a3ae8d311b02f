#pragma once

#include "conjure/comm/mpi_transport.hpp"
#include "conjure/comm/team.hpp"

namespace conjure::detail {

template <ExecutionSpace Space>
Network network_of(const Space& space, const Mpi& comm, Halo halo) {
  const auto opener = [&](Halo kind) -> OpenTransport {
    return [=](const HaloPlan& plan) { return Transports<Space>::make(space, comm, plan, kind); };
  };
  return {AnyComm(comm), opener(halo), opener(Halo::host)};
}

template <ExecutionSpace Space>
struct TeamMaker<Space, Mpi> {
  /// For the caller's own distributed operator, which moves its halo itself.
  static Team<Space> make(const Space& space, const Mpi& comm, Index rows) {
    Team<Space> team = network_of(space, comm, Halo::host).team(space, Partition(comm, rows));
    team.transport = team.open({});
    return team;
  }
};

}  // namespace conjure::detail
