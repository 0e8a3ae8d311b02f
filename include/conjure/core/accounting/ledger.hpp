#pragma once

#include <atomic>

#include "conjure/core/accounting/memory_watch.hpp"
#include "conjure/core/accounting/recorder.hpp"

namespace conjure::detail {

/// What has left a space or come to it.
struct Traffic {
  struct Copies {
    Index count = 0;
    Index bytes = 0;

    void add(const Copies& more, Index times) {
      count += times * more.count;
      bytes += times * more.bytes;
    }
  };

  Copies to_device;
  Copies to_host;
  Copies messages;       // sent to other ranks
  Index reductions = 0;  // over ranks

  void add(const Traffic& more, Index times = 1) {
    to_device.add(more.to_device, times);
    to_host.add(more.to_host, times);
    messages.add(more.messages, times);
    reductions += times * more.reductions;
  }
};

/// What one thread is doing in a space.
struct Activity {
  Purpose purpose = Purpose::caller;  // of what it allocates
  Recorder* recorder = nullptr;       // while it works for a solver that keeps a profile
  MemoryWatch* watch = nullptr;       // likewise, and in a dry run
};

class Ledger;

/// Sets this thread's activity in one space during its life. Threads that share a space each have their own.
class ActivityScope : Immovable {
 public:
  ActivityScope(const Ledger& ledger, const Activity& activity)
      : ledger_(&ledger), activity_(activity), outer_(innermost()) {
    innermost() = this;
  }

  ~ActivityScope() { innermost() = outer_; }

  static Activity present(const Ledger& ledger) {
    for (const ActivityScope* scope = innermost(); scope != nullptr; scope = scope->outer_) {
      if (scope->ledger_ == &ledger) return scope->activity_;
    }
    return {};
  }

 private:
  static const ActivityScope*& innermost() {
    static thread_local const ActivityScope* scope = nullptr;
    return scope;
  }

  const Ledger* ledger_;
  Activity activity_;
  const ActivityScope* outer_;
};

/// The memory that a space holds, and its traffic. Any number of threads may use it at once.
class Ledger {
 public:
  /// What an allocation is booked as.
  struct Entry {
    Index bytes;
    Purpose purpose;
    Index assembly;
  };

  Activity activity() const { return ActivityScope::present(*this); }
  CONJURE_OUT_OF_LINE Recorder* recorder() const { return activity().recorder; }

  Index bytes() const { return bytes_; }
  Index held(Purpose purpose) const { return held_[slot(purpose)]; }
  /// So far, whether or not they have been released.
  Index allocations() const { return allocations_; }

  CONJURE_OUT_OF_LINE Entry allocated(Index size) {
    const Purpose purpose = activity().purpose;
    ++allocations_;
    bytes_ += size;
    held_[slot(purpose)] += size;
    show();
    return {size, purpose, assemblies_};
  }

  void released(const Entry& entry) {
    const bool kept = entry.purpose == Purpose::assembly && entry.assembly != assemblies_;
    bytes_ -= entry.bytes;
    held_[slot(kept ? Purpose::matrix : entry.purpose)] -= entry.bytes;
  }

  /// What assembly has left behind is the matrix.
  void end_assembly() {
    ++assemblies_;
    held_[slot(Purpose::matrix)] += held_[slot(Purpose::assembly)].exchange(0);
  }

  /// Shows this thread's watch what is held now.
  void show() const {
    if (MemoryWatch* watch = activity().watch) watch->see(held_);
  }

  Traffic traffic() const { return {to_device.total(), to_host.total(), messages.total(), reductions}; }

  struct Counter {
    std::atomic<Index> count = 0;
    std::atomic<Index> bytes = 0;

    void add(Index size, Index copies = 1) {
      count += copies;
      bytes += size;
    }

    Traffic::Copies total() const { return {count, bytes}; }
  };

  Counter to_device;
  Counter to_host;
  Counter messages;
  std::atomic<Index> reductions = 0;

 private:
  std::atomic<Index> bytes_ = 0;
  std::atomic<Index> held_[purposes] = {};
  std::atomic<Index> allocations_ = 0;
  std::atomic<Index> assemblies_ = 0;  // that have ended
};

/// What this thread allocates during its life is booked for a purpose.
class BookedAs : ActivityScope {
 public:
  CONJURE_OUT_OF_LINE BookedAs(Ledger& ledger, Purpose purpose)
      : ActivityScope(ledger, changed(ledger, purpose)) {}

 private:
  static Activity changed(Ledger& ledger, Purpose purpose) {
    const Activity before = ledger.activity();
    if (purpose != Purpose::assembly && before.purpose != Purpose::assembly) ledger.end_assembly();
    return {purpose, before.recorder, before.watch};
  }
};

/// Names the work that is enqueued during its life, if anybody listens.
class Timed : Immovable {
 public:
  template <class Space>
    requires requires(const Space& space) { space.ledger(); }
  Timed(const Space& space, const Operation& operation) : Timed(&space.ledger(), operation) {}

  CONJURE_OUT_OF_LINE Timed(Ledger* ledger, const Operation& operation)
      : recorder_(ledger != nullptr ? ledger->recorder() : nullptr) {
    if (recorder_ != nullptr) recorder_->enter(operation);
  }

  /// Instead, the present operation waits for other ranks.
  Timed(Ledger* ledger, Wait cause) : recorder_(ledger != nullptr ? ledger->recorder() : nullptr) {
    if (recorder_ != nullptr) recorder_->wait(cause);
  }

  CONJURE_OUT_OF_LINE ~Timed() {
    if (recorder_ != nullptr) recorder_->leave();
  }

 private:
  Recorder* recorder_;
};

}  // namespace conjure::detail
