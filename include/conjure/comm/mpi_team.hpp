#pragma once

#include <memory>

#include "conjure/comm/team.hpp"
#include "conjure/comm/transport.hpp"

namespace conjure::detail {

/// A phase that leaves this rank's sums for the transport, or adds them to those there, and takes no step.
template <class Phase, bool Add = false>
struct LeaveTotals : Phase {
  double* totals;

  template <class State>
  CONJURE_HD void step(State& /*state*/, const SumsOf<Phase>& own) const {
    for (int n = 0; n < Phase::sums; ++n) totals[n] = own[n] + (Add ? totals[n] : 0);
  }
};

template <class Phase, class State>
struct TakeStep {
  Phase phase;
  State* state;
  const double* totals;

  CONJURE_HD void operator()(Index /*only*/) const {
    Phase own = phase;
    if (!begin_phase(own, state)) return;
    SumsOf<Phase> sums;
    for (int n = 0; n < Phase::sums; ++n) sums.term[n] = totals[n];
    end_phase(own, state, sums);
  }
};

/// One all-reduce for each phase. Every rank gets the same totals, so all states stay the same.
template <ExecutionSpace Space>
struct Team<Space, Mpi> : Share<Space, Mpi> {
  using Share<Space, Mpi>::run;
  std::shared_ptr<Transport> transport;

  template <class Phase, class State>
  void run(const Phase& phase, State* state) const {
    if constexpr (Phase::sums == 0) {
      this->space.run(Elements{this->rows}, phase, state);
    } else {
      begin(phase, state);
      end(phase, state);
    }
  }

  template <class Phase, class State>
  void begin(const Phase& phase, State* state) const {
    this->space.run(Elements{this->rows}, LeaveTotals<Phase>{phase, transport->totals()}, state);
    transport->begin_sum(Phase::sums);
  }

  template <class Phase, class State>
  void end(const Phase& phase, State* state) const {
    transport->end_sum();
    this->space.for_each(1, TakeStep<Phase, State>{phase, state, transport->totals()});
  }
};

/// For the caller's own distributed operator, which moves its halo itself.
template <ExecutionSpace Space>
struct TeamMaker<Space, Mpi> {
  static Team<Space, Mpi> make(const Space& space, const Mpi& comm, Index rows) {
    const Partition partition(comm, rows);
    return {{space, comm, rows, partition.of(comm.rank()).first, partition.total()},
            Transports<Space>::make(space, comm, {}, Halo::host)};
  }
};

}  // namespace conjure::detail
