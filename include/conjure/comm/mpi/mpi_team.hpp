#pragma once

#include "conjure/comm/collective/team.hpp"
#include "conjure/comm/mpi_transport.hpp"

namespace conjure::detail {

/// `served` counts the ranks of this node that these solve for, if some are gathered.
template <ExecutionSpace Space>
Network network_of(const Space& space, const Mpi& comm, Halo halo, int served = 0) {
  const auto kept = std::make_shared<std::shared_ptr<Transport>>();
  Network network{AnyComm(comm), {}};
  network.open = [=](const Routes& routes) {
    if (!*kept) *kept = Transports<Space>::make(space, comm, routes, halo, served);
    return *kept;
  };
  return network;
}

template <ExecutionSpace Space>
struct TeamMaker<Space, Mpi> {
  /// For the caller's own distributed operator, which moves its halo itself.
  static Team<Space> make(const Space& space, const Mpi& comm, Index rows) {
    const Network network = network_of(space, comm, Halo::host);
    Team<Space> team = network.team(space, Partition(comm, rows));
    team.transport = network.open({});
    return team;
  }
};

}  // namespace conjure::detail
