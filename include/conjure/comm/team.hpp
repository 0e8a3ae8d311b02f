#pragma once

#include "conjure/comm/communicator.hpp"
#include "conjure/space/algorithms.hpp"

namespace conjure::detail {

/// One rank's share of a vector.
template <ExecutionSpace Space, Communicator Comm>
struct Share {
  Space space;
  Comm comm;
  Index rows;       // of this rank
  Index first_row;  // in the global numbering
  Index global_rows;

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

/// The ranks that share a vector, seen from one of them. Solvers take every sum through it.
template <ExecutionSpace Space, Communicator Comm = Self>
struct Team;

template <ExecutionSpace Space>
struct Team<Space, Self> : Share<Space, Self> {
  using Share<Space, Self>::run;

  /// Runs a phase over this rank's elements. Its step gets the sums over all ranks, in the space.
  template <class Phase, class State>
  void run(const Phase& phase, State* state) const {
    this->space.run(Elements{this->rows}, phase, state);
  }

  /// The same in two halves. Work between them overlaps with the sum, and must not use the state or take
  /// sums.
  template <class Phase, class State>
  void begin(const Phase& phase, State* state) const {
    run(phase, state);
  }

  template <class Phase, class State>
  void end(const Phase& /*phase*/, State* /*state*/) const {}
};

template <ExecutionSpace Space, Communicator Comm>
struct TeamMaker;

template <ExecutionSpace Space>
struct TeamMaker<Space, Self> {
  static Team<Space> make(const Space& space, Self comm, Index rows) {
    return {{space, comm, rows, 0, rows}};
  }
};

}  // namespace conjure::detail
