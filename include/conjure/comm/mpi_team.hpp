#pragma once

#include "conjure/comm/mpi_transport.hpp"
#include "conjure/comm/team.hpp"

namespace conjure::detail {

template <ExecutionSpace Space>
Network network_of(const Space& space, const Mpi& comm, Halo halo) {
  const auto opener = [&](Halo kind) {
    return [=](const HaloPlan& plan) { return Transports<Space>::make(space, comm, plan, kind); };
  };
  Network network{AnyComm(comm), {}, {}};
  network.for_matrix = opener(halo);
  network.for_others = opener(Halo::host);
  return network;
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
