// One row of stamps cuts a solver's time into segments. Each belongs to the innermost operation, so lines
// never overlap, and those of a stage add up to it.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "conjure/profile/recording/record.hpp"
#include "conjure/profile/reports/condition.hpp"

namespace conjure::detail {

class Timeline final : public Recorder {
 public:
  Timeline(std::unique_ptr<Clock> clock, const Ledger& ledger)
      : clock_(std::move(clock)), queued_(clock_->queued()), ledger_(ledger) {}

  static const char* name_of(Stage stage) {
    return stage == Stage::assembly ? "assembly" : stage == Stage::setup ? "setup" : "solve";
  }

  /// `leave` ends it. Time in no operation goes to the stage's own line.
  CONJURE_COLD void enter(Stage stage) {
    const bool again = !open_.empty() && this->stage(stage) == stage;
    push({line_of(stage, other_line), Wait::none}, name_of(stage), {again ? 0 : 1, 0, 0});
  }

  /// The present stage, if there is one.
  Stage stage(Stage otherwise) const { return open_.empty() ? otherwise : lines_[open_.back().line].stage; }

  void enter(const Operation& operation) override {
    push({line_of(stage(Stage::solve), operation.name), Wait::none}, operation.name,
         {1, operation.bytes, operation.flops});
  }

  /// A wait inside another has the outer one's cause.
  void wait(Wait cause) override {
    const Owner outer = open_.back();
    push({outer.line, outer.wait == Wait::none ? cause : outer.wait}, "Wait", {});
  }

  /// In a queued batch the stamp is put off until more work comes, since that is usually the next operation,
  /// which needs one anyway.
  CONJURE_OUT_OF_LINE void leave() override {
    clock_->pop();
    open_.pop_back();
    book_traffic();
    stamp_due_ = true;
    if (!queued_ || batches_ == 0) enqueuing();
  }

  void enqueuing() override {
    if (stamp_due_) cut({});
  }

  void begin_batch() override {
    if (batches_++ == 0) batch_start_ = segments_.size();
  }

  void end_batch() override {
    enqueuing();
    --batches_;
  }

  Index mark() const override { return settled_ + std::ssize(segments_); }

  /// Work that counts for nothing leaves its time and traffic to the operation around it.
  void count(Index mark, Index times) override {
    for (auto k = static_cast<std::size_t>(mark - settled_); k < segments_.size(); ++k) {
      Work& work = segments_[k].work;
      work = {work.calls * times, work.bytes * times, work.flops * times};
      if (times == 0) segments_[k].owner.line = open_.back().line;
    }
  }

  void catch_up() override {
    if (batch_start_ > 0) settle(batch_start_ - 1);
  }

  /// The longest run has seen most of the spectrum.
  CONJURE_COLD void note_coefficients(const double* pairs, Index iterations) override {
    if (2 * iterations <= std::ssize(coefficients_)) return;
    coefficients_.assign(pairs, pairs + 2 * iterations);
    condition_ = 0;
  }

  /// For a new matrix.
  void forget_coefficients() {
    coefficients_.clear();
    condition_ = 0;
  }

  double condition() { return condition_ > 0 ? condition_ : condition_ = condition_estimate(coefficients_); }

  /// Waits for the space's work so far.
  CONJURE_COLD const std::vector<RecordLine>& lines() {
    if (batches_ == 0 && !segments_.empty()) settle(segments_.size() - 1);
    return lines_;
  }

 private:
  static constexpr std::size_t nobody = ~std::size_t{0};
  static constexpr std::size_t most_segments = 1024;

  struct Owner {
    std::size_t line;
    Wait wait;
  };

  struct Work {
    Index calls;
    Index bytes;
    Index flops;
  };

  /// From its own stamp to the next.
  struct Segment {
    Owner owner;
    Work work;
    Traffic traffic;
  };

  std::size_t line_of(Stage stage, const char* name) {
    for (std::size_t k = 0; k < lines_.size(); ++k) {
      if (lines_[k].stage == stage && (names_[k] == name || std::strcmp(names_[k], name) == 0)) return k;
    }
    names_.push_back(name);
    lines_.push_back({stage, name});
    return lines_.size() - 1;
  }

  CONJURE_OUT_OF_LINE void push(Owner owner, const char* name, const Work& work) {
    if (batches_ == 0 && segments_.size() > most_segments) settle(most_segments / 2);
    open_.push_back(owner);
    cut(work);
    clock_->push(name);
  }

  CONJURE_OUT_OF_LINE void cut(const Work& work) {
    book_traffic();
    clock_->stamp();
    stamp_due_ = false;
    segments_.push_back({open_.empty() ? Owner{nobody, Wait::none} : open_.back(), work, {}});
  }

  void book_traffic() {
    const Traffic traffic = ledger_.traffic();
    if (!segments_.empty()) {
      segments_.back().traffic.add(traffic);
      segments_.back().traffic.add(booked_, -1);
    }
    booked_ = traffic;
  }

  /// Adds the oldest segments to their lines.
  CONJURE_OUT_OF_LINE void settle(std::size_t count) {
    if (count == 0) return;
    const std::vector<double> seconds = clock_->take(count);
    for (std::size_t k = 0; k < count; ++k) {
      const Segment& segment = segments_[k];
      if (segment.owner.line == nobody) continue;
      RecordLine& line = lines_[segment.owner.line];
      line.seconds += seconds[k];
      line.waits[slot(segment.owner.wait)] += seconds[k];
      line.calls += segment.work.calls;
      line.bytes += segment.work.bytes;
      line.flops += segment.work.flops;
      line.traffic.add(segment.traffic);
    }
    segments_.erase(segments_.begin(), segments_.begin() + static_cast<std::ptrdiff_t>(count));
    settled_ += static_cast<Index>(count);
    batch_start_ -= lesser(count, batch_start_);
  }

  std::unique_ptr<Clock> clock_;
  bool queued_;
  const Ledger& ledger_;
  Traffic booked_;
  std::vector<RecordLine> lines_;
  std::vector<const char*> names_;  // as they were given, since equal pointers are quick to find
  std::vector<Owner> open_;
  std::vector<Segment> segments_;
  Index settled_ = 0;
  bool stamp_due_ = false;
  int batches_ = 0;
  std::size_t batch_start_ = 0;
  std::vector<double> coefficients_;
  double condition_ = 0;
};

}  // namespace conjure::detail
