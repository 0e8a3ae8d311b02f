// Runs a method's iterations in batches. The scalars and the stopping test stay in the space, and iterations
// that are queued past the end decline to begin, so the result is that of a loop that tests every step.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conjure/solver/result.hpp"
#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

/// Whether it is a norm of r alone, which is known before the preconditioner has run.
CONJURE_HD bool is_plain(Norm norm) { return norm == Norm::unpreconditioned || norm == Norm::one; }

/// An element's term in the sum from which `Progress::test_sum` finds the norm.
CONJURE_HD double term_of_norm(double element, bool one_norm) {
  return one_norm ? magnitude(element) : element * element;
}

/// The part of a method's state that decides when it stops. Norms are squared, and scaled to start near 1.
struct Progress {
  static constexpr int log_size = 1024;

  Index iteration = 0;
  Index last_iteration = 0;
  double goal = 0;
  double ceiling = 0;
  Norm norm_kind = Norm::unpreconditioned;
  double norm_scale = 1;      // brings the tested norm of the stored vectors near 1
  double x_scale = 1;         // undoes the scale of the residual
  Index least_iteration = 0;  // that may meet the goal
  double norm = 0;
  double* log = nullptr;  // a ring of the latest norms, if anybody listens
  Index patience = 0;     // the iterations in which the norm must halve, or 0
  Index review = -1;      // the iteration that checks that next
  double reviewed = 0;    // the norm at the last check
  bool running = true;
  Reason reason = Reason::converged_rtol;  // on the method's own residual, and yet to be checked

  CONJURE_HD void stop(Reason why) {
    running = false;
    reason = why;
  }

  void demand_halving(Index iterations, double squared_norm) {
    patience = iterations;
    review = iterations > 0 ? iteration + iterations : -1;
    reviewed = squared_norm;
  }

  /// Ends an iteration.
  CONJURE_HD void test(double squared_norm) {
    norm = squared_norm;
    ++iteration;
    if (log != nullptr) log[iteration % log_size] = norm;
    if (!is_finite(norm)) {
      stop(Reason::diverged_nanorinf);
    } else if (norm <= goal && (iteration >= least_iteration || norm == 0)) {
      stop(Reason::converged_rtol);
    } else if (norm > ceiling) {
      stop(Reason::diverged_dtol);
    } else if (iteration == review && 4 * norm > reviewed && norm > goal) {
      stop(Reason::diverged_stagnated);
    } else if (iteration >= last_iteration) {
      stop(Reason::diverged_its);
    }
    if (iteration != review) return;
    reviewed = norm;
    review += patience;
  }

  /// The same from the sum of the tested vector's terms, or from r·z for the natural norm.
  CONJURE_HD void test_sum(double sum, double rz = 0) {
    test(norm_kind == Norm::natural ? magnitude(rz) * norm_scale * norm_scale
         : norm_kind == Norm::one   ? sum * sum
                                    : sum);
  }
};

/// How many iterations are queued before the host looks. All ranks queue the same number.
struct Queue {
  int iterations;
  bool recorded;             // nothing but the space is called, so that they can form a graph
  bool among_ranks = false;  // of which some may record and others not

  /// Where some of the work cannot decline to run.
  static Queue shallow() { return {4, false}; }
};

/// Hears each iteration's number and squared norm.
using Listener = std::function<void(Index, double)>;

/// Makes the iterations of a run, in place of its driver. `look()` fetches the state, and says whether it is
/// still running.
using Company = std::function<void(const std::function<bool()>& look)>;

/// Tells a profile how much of what is enqueued during its life has run.
class Batch : Immovable {
 public:
  explicit Batch(Recorder* recorder) : recorder_(recorder) {
    if (recorder_ != nullptr) recorder_->begin_batch();
  }

  ~Batch() {
    if (recorder_ != nullptr) recorder_->end_batch();
  }

  /// Calls `step` this many times.
  CONJURE_OUT_OF_LINE void enqueue(const std::function<void()>& step, int steps) {
    for (int k = 0; k < steps; ++k) {
      if (recorder_ != nullptr) marks_.push_back(recorder_->mark());
      step();
    }
    if (recorder_ != nullptr) recorder_->catch_up();
  }

  /// The steps from this one on count so many times.
  void count(Index step, Index times) const {
    if (step < std::ssize(marks_)) recorder_->count(marks_[static_cast<std::size_t>(step)], times);
  }

 private:
  Recorder* recorder_;
  std::vector<Index> marks_;
};

template <class Space, std::derived_from<Progress> State>
class Driver {
 public:
  explicit Driver(const Space& space)
      : space_(space), state_(space, 1), log_(filled<double>(space, Progress::log_size, 0)) {}

  State* state() const { return state_.data(); }
  /// Open until the state stops.
  Gate gate() const { return &state()->running; }
  const std::string& description() const { return description_; }

  /// For one that seldom makes its own iterations.
  void record_nothing() { records_ = false; }

  /// Enqueues a phase over the rows, with the state.
  template <class Team, class Phase>
  void pass(const Team& team, const Operation& cost, const Phase& phase) const {
    const Timed timed(space_, cost);
    team.run(phase, state());
  }

  /// `iteration` enqueues one iteration. A profile needs stamps between the kernels, and so gets no graph.
  CONJURE_COLD void use_loop(const std::function<void()>& iteration, [[maybe_unused]] Queue queue) {
    step_ = iteration;
    steps_ = 1;
    graph_ = {};
    resident_ = false;
    description_ = "a loop on the host";
    if constexpr (QueuedSpace<Space>) {
      steps_ = queue.iterations;
      if (!queue.recorded || !records_) return;
      if (space_.ledger().recorder() == nullptr) {
        graph_ = space_.record([iteration, count = steps_] { Batch(nullptr).enqueue(iteration, count); });
        description_ = "a graph";
      }
      if (!queue.among_ranks) warm_up();
    }
  }

  /// `kernel(most)` launches the persistent kernel for at most so many iterations, each of which costs
  /// `iteration`.
  CONJURE_COLD void use_resident(const Operation& iteration, const std::function<void(int)>& kernel) {
    step_ = [=, this] {
      const Timed timed(space_, iteration);
      kernel(Progress::log_size);
    };
    steps_ = 1;
    graph_ = {};
    resident_ = true;
    warm_up();
    description_ = "one persistent kernel";
  }

  /// Enqueues `prologue`, iterates until the state stops, and returns that.
  CONJURE_OUT_OF_LINE State run(State current, const Listener& listener, const Company& company = {},
                                const std::function<void()>& prologue = {}) const {
    current.log = listener ? log_.data() : nullptr;
    space_.upload(state(), &current, sizeof current);
    if (prologue) prologue();
    const auto take = [&](const State& after) {
      if (listener) tell(listener, current.iteration + 1, after.iteration + 1);
      return (current = after).running;
    };
    if (company && current.running) company([&] { return take(fetch(space_, state())); });
    while (current.running) take(run_batch(current.iteration));
    return current;
  }

 private:
  void enqueue(Batch& batch) const {
    if (graph_ && space_.ledger().recorder() == nullptr) return graph_();
    batch.enqueue(step_, steps_);
  }

  State run_batch(Index before) const {
    Batch batch(space_.ledger().recorder());
    enqueue(batch);
    const State after = fetch(space_, state());
    if (resident_) {
      batch.count(0, after.iteration - before);
    } else if (QueuedSpace<Space> && !after.running) {
      batch.count(after.iteration - before, 0);
    }
    return after;
  }

  /// Fetches these iterations' norms, in two parts where the ring wraps.
  CONJURE_COLD void tell(const Listener& listener, Index first, Index end) const {
    double norms[Progress::log_size];
    while (first < end) {
      const Index place = first % Progress::log_size;
      const Index count = lesser(end - first, Progress::log_size - place);
      space_.download(norms, log_.data() + place, count * Index{sizeof(double)});
      for (Index k = 0; k < count; ++k) listener(first++, norms[k]);
    }
  }

  /// The first launch of anything is slow, and belongs to the set-up.
  CONJURE_COLD void warm_up() const {
    State stopped{};
    stopped.running = false;
    space_.upload(state(), &stopped, sizeof stopped);
    Batch batch(space_.ledger().recorder());
    enqueue(batch);
    batch.count(0, 0);
  }

  Space space_;
  Buffer<State> state_;
  Buffer<double> log_;
  std::function<void()> step_;  // one iteration, or the persistent kernel
  int steps_ = 1;               // in a batch
  std::function<void()> graph_;
  bool records_ = true;
  bool resident_ = false;
  std::string description_;
};

template <class Space>
concept ResidentSpace = QueuedSpace<Space> && requires(const Space space) { space.fits_in_cache(Index{}); };

}  // namespace conjure::detail
