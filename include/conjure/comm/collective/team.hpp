#pragma once

#include <memory>

#include "conjure/comm/collective/any_comm.hpp"
#include "conjure/comm/transports/transport.hpp"
#include "conjure/core/accounting/ledger.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

/// A phase that leaves this rank's sums for a transport, or adds them to those there, and takes no step.
/// Without a place for them it is the phase itself.
template <class Phase, bool Add = false>
struct LeaveTotals : Phase {
  double* totals;

  template <class State>
  CONJURE_HD void step(State& state, const SumsOf<Phase>& local) const {
    if (totals == nullptr) return Phase::step(state, local);
    for (int n = 0; n < Phase::sums; ++n) totals[n] = local[n] + (Add ? totals[n] : 0);
  }
};

template <class Phase, class State>
struct TakeStep {
  Phase phase;
  State* state;
  const double* totals;

  CONJURE_HD void operator()(Index /*only*/) const {
    Phase copy = phase;
    if (!begin_phase(copy, state)) return;
    SumsOf<Phase> sums;
    for (int n = 0; n < Phase::sums; ++n) sums.term[n] = totals[n];
    end_phase(copy, state, sums);
  }
};

/// The ranks that share a vector, seen from one of them. Solvers take every sum through it: one all-reduce
/// for each phase. Every rank gets the same totals, so all states stay the same.
template <ExecutionSpace Space>
struct Team {
  Space space;
  Index rows;           // of this rank
  Index first_row = 0;  // in the global numbering
  Index global_rows = rows;
  AnyComm comm{};
  std::shared_ptr<Transport> transport{};  // null for `Self`
  RowNames callers_rows{};

  /// For a message: the caller's number of a row of this rank.
  Index name_of(Index local_row) const { return callers_rows(first_row + local_row); }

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

  /// Runs a phase over this rank's elements. Its step gets the sums over all ranks, in the space.
  template <class Phase, class State>
  void run(const Phase& phase, State* state) const {
    if constexpr (Phase::sums == 0) {
      space.run(Elements{rows}, phase, state);
    } else {
      begin(phase, state);
      end(phase, state);
    }
  }

  /// The same in two halves. Work between them overlaps with the sum, and must not use the state or take
  /// sums.
  template <class Phase, class State>
  void begin(const Phase& phase, State* state) const {
    space.run(Elements{rows}, LeaveTotals<Phase>{phase, transport ? transport->totals() : nullptr}, state);
    if (transport) transport->begin_sum(Phase::sums);
  }

  template <class Phase, class State>
  void end(const Phase& phase, State* state) const {
    if (!transport) return;
    transport->end_sum();
    space.for_each(1, TakeStep<Phase, State>{phase, state, transport->totals()});
  }

  /// For sums whose number is known only at run time, up to `max_long_sum`: kernels leave this rank's at
  /// `long_totals(local)`, where `local` is the method's array in the space, and after `long_sum` those of
  /// all ranks are there. It may be host memory, which only a step should touch.
  double* long_totals(double* local) const { return transport ? transport->totals() : local; }

  void long_sum(int count) const {
    if (!transport) return;
    transport->begin_sum(count);
    transport->end_sum();
  }
};

/// The ranks that share a matrix, and how they reach each other. It hides MPI, so that the code for
/// distributed matrices is compiled without it.
struct Network {
  AnyComm comm;
  OpenTransport open;

  /// The team is yet to get its transport.
  template <ExecutionSpace Space>
  Team<Space> team(const Space& space, const Partition& partition, const RowNames& names = {}) const {
    const Rows local = partition.of(comm.rank());
    return {space, local.count, local.first, partition.total(), comm, {}, names};
  }
};

template <ExecutionSpace Space, Communicator Comm>
struct TeamMaker;

template <ExecutionSpace Space>
struct TeamMaker<Space, Self> {
  static Team<Space> make(const Space& space, Self /*comm*/, Index rows) {
    if (rows < 0 || rows > max_local_size)
      fail("an operator cannot have ", rows, " rows; one rank holds at most ", max_local_size);
    return {space, rows};
  }
};

}  // namespace conjure::detail
