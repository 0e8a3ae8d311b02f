// How far a matrix has moved from the ones that multigrid's levels were made for, by a sample of its rows.
#pragma once

#include <memory>

#include "conjure/matrix/analysis/row_sample.hpp"
#include "conjure/precond/multigrid/policy.hpp"

namespace conjure::detail {

class DriftWatch {
 public:
  using Sample = std::shared_ptr<const RowSample>;

  /// Collective, after any `did`.
  CONJURE_COLD policy::Drift measure(const Sample& now, const AnyComm& comm) const {
    const RowSample::Distance numbers = now->distance(*of_numbers_, comm);
    const RowSample::Distance aggregates =
        of_aggregates_ == of_numbers_ ? numbers : now->distance(*of_aggregates_, comm);
    return {numbers.growth, numbers.spread, numbers.of_sums, aggregates.spread, aggregates.of_off_diagonals};
  }

  void did(AmgUpdate done, const Sample& now) {
    if (done != AmgUpdate::keep) of_numbers_ = now;
    if (done == AmgUpdate::rebuild) of_aggregates_ = now;
  }

 private:
  Sample of_numbers_;
  Sample of_aggregates_;
};

}  // namespace conjure::detail
