// CG's α and β, from which a profile estimates the condition number. They stay in the space until a run ends.
#pragma once

#include <vector>

#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

/// Where a state writes them, for as long as there is room.
struct CoefficientTape {
  double* next = nullptr;
  double* end = nullptr;

  CONJURE_HD void note(double alpha, double beta) {
    if (next == end) return;
    next[0] = alpha;
    next[1] = beta;
    next += 2;
  }
};

class Coefficients {
 public:
  /// Without a profile there is no room.
  template <class Space>
  CONJURE_COLD explicit Coefficients(const Space& space) {
    if (space.ledger().recorder() == nullptr) return;
    const BookedAs measuring(space.ledger(), Purpose::measuring);
    pairs_ = {space, 2 * most_iterations};
  }

  CoefficientTape tape() const { return {pairs_.data(), pairs_.data() + pairs_.size()}; }

  template <class Space>
  CONJURE_COLD void report(const Space& space, const CoefficientTape& written) const {
    Recorder* recorder = space.ledger().recorder();
    if (recorder == nullptr || pairs_.empty()) return;
    const std::vector<double> pairs = fetch(space, pairs_.data(), written.next - pairs_.data());
    recorder->note_coefficients(pairs.data(), std::ssize(pairs) / 2);
  }

 private:
  static constexpr Index most_iterations = 8192;

  Buffer<double> pairs_;
};

}  // namespace conjure::detail
