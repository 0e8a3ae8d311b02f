#pragma once

#include "conjure/comm/communicator.hpp"
#include "conjure/space/algorithms.hpp"

namespace conjure::detail {

/// The ranks that share a vector, seen from one of them. Solvers take every sum through it.
template <ExecutionSpace Space, Communicator Comm = Self>
struct Team {
  Space space;
  Comm comm;
  Index rows;       // of this rank
  Index first_row;  // in the global numbering
  Index global_rows;

  /// Runs a phase over this rank's elements. Its step gets the sums over all ranks, in the space.
  template <class Phase, class State>
    requires std::same_as<Comm, Self>
  void run(const Phase& phase, State* state) const {
    space.run(Elements{rows}, phase, state);
  }

  /// Runs a phase without state or sums.
  template <class Phase>
  void run(const Phase& phase) const {
    run_plain(space, Elements{rows}, phase);
  }

  /// Runs a phase without state, and waits for its sums over all ranks.
  template <class Phase>
  SumsOf<Phase> total(const Phase& phase) const {
    SumsOf<Phase> sums = detail::total(space, Elements{rows}, phase);
    comm.sum(sums.term, Phase::sums);
    return sums;
  }
};

}  // namespace conjure::detail
