// Joins a space to the engine for MPI.
#pragma once

#include <memory>
#include <optional>

#include "conjure/comm/mpi/mpi_team.hpp"
#include "conjure/runtime/engine/distribute.hpp"
#include "conjure/runtime/engine/make_engine.hpp"
#include "conjure/runtime/gathering/gathering_engine.hpp"

namespace conjure::detail {

template <>
struct EngineMaker<Mpi> {
  template <class T, class Space>
  static std::unique_ptr<Engine<T>> make(const Mpi& comm, const std::optional<Space>& given,
                                         const Options& options) {
    SolverRankMaker<T> maker;
    if constexpr (HasDevices<Space>)
      maker.devices = {Space::identities, Space::callers_device,
                       given ? std::optional(given->device()) : std::nullopt};
    maker.make = [&](const RankPlace& place, const Mpi& solvers, Halo halo, const Choices& choices) {
      const Space space = given ? *given : Space(HasDevices<Space> ? place.device : place.threads);
      if constexpr (HasDevices<Space>) space.set_host_threads(place.threads);
      return make_local_engine<T, Space>(space, choices, builder<T>(space, solvers, halo, place.node_ranks));
    };
    return make_gathering_engine(comm, options, maker);
  }

 private:
  template <class T, class Space>
  static MatrixBuilder<T, Space> builder(const Space& rank_space, const Mpi& solvers, Halo halo, int served) {
    return [network = network_of(rank_space, solvers, halo, served), halo](
               const Space& space, const MatrixInput<T>& given, const FormatOptions& options) {
      if (network.comm.size() > 1) return distribute_matrix(space, network, given, options);
      if (halo != Halo::automatic) network.open({});  // a missing transport is an error here too
      return store_matrix(space, given, options);
    };
  }
};

}  // namespace conjure::detail
