// How far a matrix has moved from the ones that multigrid's levels were made for.
#pragma once

#include "conjure/precond/multigrid/policy.hpp"

namespace conjure::detail {

template <class T>
struct Growth {
  const T* from;
  const T* to;

  CONJURE_HD Index operator()(Index i) const {
    const double factor = from[i] == to[i] ? 1 : from[i] == 0 ? unbounded : double{to[i]} / from[i];
    return descending(factor >= 0 ? factor : unbounded);
  }
};

template <class T>
class DriftWatch {
 public:
  /// Collective, inside `agree`.
  template <class Space>
  CONJURE_COLD policy::Drift measure(const AnyMatrix<T, Space>& a) {
    const Team<Space>& team = a.team();
    now_ = {team.space, team.rows};
    a.model().diagonal(now_.data());
    sample_ = a.entries()->sample();
    if (!sample_of_aggregates_) return {};
    const auto growth = [&](const Buffer<T>& from, const Buffer<T>& to) {
      return size_of_descending(team.comm.least(
          least(team.space, from.size() == to.size() ? team.rows : 0, 0, Growth<T>{from.data(), to.data()})));
    };
    const auto distance = [&](const Sample& from) { return sample_->distance(*from, team.comm); };
    return {greater(growth(of_numbers_, now_), growth(now_, of_numbers_)),
            distance(sample_of_numbers_).of_sums, growth(of_aggregates_, now_) * growth(now_, of_aggregates_),
            distance(sample_of_aggregates_).of_off_diagonals};
  }

  void did(AmgUpdate done) {
    if (done != AmgUpdate::keep) {
      of_numbers_ = now_;
      sample_of_numbers_ = sample_;
    }
    if (done == AmgUpdate::rebuild) {
      of_aggregates_ = now_;
      sample_of_aggregates_ = std::move(sample_);
    }
    now_ = {};
  }

 private:
  using Sample = std::shared_ptr<const RowSample>;

  Buffer<T> now_;
  Buffer<T> of_numbers_;
  Buffer<T> of_aggregates_;
  Sample sample_;
  Sample sample_of_numbers_;
  Sample sample_of_aggregates_;
};

}  // namespace conjure::detail
