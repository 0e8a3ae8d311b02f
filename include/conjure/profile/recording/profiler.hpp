// What a Solver with -log_view keeps, and prints when it goes.
#pragma once

#include <exception>
#include <iostream>
#include <optional>

#include "conjure/core/support/traps.hpp"
#include "conjure/profile/reports/merge.hpp"
#include "conjure/profile/reports/text.hpp"
#include "conjure/space/view.hpp"

namespace conjure::detail {

struct Profiler : Immovable {
  Timeline timeline;
  RankSummary summary;
  Index managed_matrix_bytes = 0;
  Index managed_vector_bytes = 0;
  std::optional<Records>
      all_ranks;  // with MPI, those of the latest collective call, on the first solver rank
  std::ostream* output = &std::cout;

  template <class Space>
  CONJURE_COLD explicit Profiler(const Space& space) : timeline(space.clock(), space.ledger()) {
    summary.processor = space.processor();
    summary.capacity = space.capacity();
  }

  /// It stays silent on the way to an error's message.
  CONJURE_COLD ~Profiler() {
    const HeldTraps held;
    try {
      if (std::uncaught_exceptions() > 0) return;
      const Records ranks = records();
      if (const Profile profile = profile_of(ranks); !profile.lines.empty())
        *output << profile_text(profile, ranks.size()) << std::flush;
    } catch (...) {
      return;  // the device has failed or gone, and took the times with it
    }
  }

  /// Before a new matrix is built.
  void forget_matrix() {
    summary.formats = {};
    summary.solves = summary.iterations = 0;
    timeline.forget_coefficients();
  }

  void note_solve(const char* method, const char* preconditioner, Index iterations) {
    summary.method = method;
    summary.preconditioner = preconditioner;
    ++summary.solves;
    summary.iterations += iterations;
  }

  CONJURE_COLD Record record() {
    summary.condition = timeline.condition();
    summary.managed_bytes = managed_matrix_bytes + managed_vector_bytes;
    return {summary, timeline.lines()};
  }

  Records records() { return all_ranks ? *all_ranks : Records(1, record()); }
};

/// The bytes of an array, if it is managed memory.
template <class Space, class U>
Index managed_bytes(const Space& space, View<U> array) {
  return array.size() > 0 && space.is_managed(array.data()) ? array.size() * Index{sizeof(U)} : 0;
}

template <class Space>
Index managed_bytes(const Space& space, Indices array) {
  return managed_bytes(
      space, View<const char>(static_cast<const char*>(array.data()), array.size() * array.width()));
}

/// During its life, this thread works in the space for one solver, whose profiler may be null.
class SolverCall : Immovable {
 public:
  /// Without a stage it keeps the present one, or else solves.
  CONJURE_OUT_OF_LINE SolverCall(Ledger& ledger, Profiler* profiler, std::optional<Stage> stage,
                                 Purpose purpose)
      : timeline_(profiler != nullptr ? &profiler->timeline : nullptr),
        booked_(ledger, purpose),
        scope_(ledger, {purpose, timeline_,
                        profiler != nullptr ? &profiler->summary.memory : ledger.activity().watch}) {
    if (timeline_ != nullptr) timeline_->enter(stage.value_or(timeline_->stage(Stage::solve)));
    ledger.show();
  }

  CONJURE_OUT_OF_LINE ~SolverCall() {
    if (timeline_ != nullptr) timeline_->leave();
  }

 private:
  Timeline* timeline_;
  BookedAs booked_;
  ActivityScope scope_;
};

}  // namespace conjure::detail
