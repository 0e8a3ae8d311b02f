// The way between a level and the next. A coarsening makes it, and need not store it.
#pragma once

#include <string>

#include "conjure/core/accounting/recorder.hpp"
#include "conjure/matrix/operators/relax.hpp"

namespace conjure::detail {

/// Its calls heed the gate, and only enqueue.
template <class T>
struct Transfer : Immovable {
  virtual ~Transfer() = default;
  /// coarse = R fine.
  virtual void restrict_to(T* coarse, const T* fine, Gate gate) const = 0;
  /// fine = keep fine + P coarse. With `keep` 0, fine is not read.
  virtual void prolong(const T* coarse, T* fine, T keep, Gate gate) const = 0;
  /// For the profile: what either reads and computes on this rank, beside the vectors.
  virtual Operation cost() const { return {""}; }
  /// For the end of the level's line in -ksp_view.
  virtual std::string description() const { return {}; }
};

template <class T>
class StoredTransfer final : public Transfer<T> {
 public:
  StoredTransfer(const Relaxer<T>& p, const Relaxer<T>& r, bool smoothed)
      : p_(p), r_(r), smoothed_(smoothed) {}

  void restrict_to(T* coarse, const T* fine, Gate gate) const override { r_.relax({fine, coarse, gate}); }

  void prolong(const T* coarse, T* fine, T keep, Gate gate) const override {
    Relax<T> phase{coarse, fine, gate};
    phase.older = keep;
    p_.relax(phase);
  }

  Operation cost() const override { return {"", (p_.bytes + r_.bytes) / 2, 2 * r_.entries}; }
  std::string description() const override { return smoothed_ ? "" : ", plain aggregation"; }

 private:
  Relaxer<T> p_;
  Relaxer<T> r_;
  bool smoothed_;
};

}  // namespace conjure::detail
