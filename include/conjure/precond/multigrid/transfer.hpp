// The way between a level and the next. A coarsening makes it, and need not store it.
#pragma once

#include <memory>
#include <string>

#include "conjure/core/accounting/recorder.hpp"
#include "conjure/matrix/operators/relax.hpp"

namespace conjure::detail {

/// Its calls heed the gate, and only enqueue.
template <class T>
struct Transfer : Immovable {
  virtual ~Transfer() = default;
  /// coarse = R fine. The width is 1 unless it has widened.
  virtual void restrict_to(T* coarse, const T* fine, Gate gate, int width) const = 0;
  /// fine = keep fine + P coarse. With `keep` 0, fine is not read.
  virtual void prolong(const T* coarse, T* fine, T keep, Gate gate, int width) const = 0;
  /// Collective. Whether it takes blocks, for which it makes room.
  virtual bool widen() { return false; }
  /// Collective. The one that restricts with Pᵀ and prolongs with Rᵀ, or null if R = Pᵀ.
  virtual std::unique_ptr<Transfer> transposed() const { return nullptr; }
  /// For the profile: what either reads and computes on this rank, beside the vectors.
  virtual Operation cost() const { return {""}; }
  /// For the end of the level's line in -ksp_view.
  virtual std::string description() const { return {}; }
};

template <class T>
class StoredTransfer final : public Transfer<T> {
 public:
  /// Where R = Pᵀ, they need not know their transposes.
  StoredTransfer(const Relaxer<T>& p, const Relaxer<T>& r, bool smoothed)
      : p_(p), r_(r), smoothed_(smoothed) {}

  void restrict_to(T* coarse, const T* fine, Gate gate, int width) const override {
    r_.relax(Relax<T>{.x = fine, .out = coarse, .gate = gate, .width = width});
  }

  void prolong(const T* coarse, T* fine, T keep, Gate gate, int width) const override {
    p_.relax(Relax<T>{.x = coarse, .out = fine, .gate = gate, .older = keep, .width = width});
  }

  bool widen() override { return true; }

  CONJURE_COLD std::unique_ptr<Transfer<T>> transposed() const override {
    if (!p_.transposed) return nullptr;
    const Relaxer<T> p = r_.transposed();
    return std::make_unique<StoredTransfer>(p, p_.transposed(), smoothed_);
  }

  Operation cost() const override { return {"", (p_.bytes + r_.bytes) / 2, 2 * r_.entries}; }
  std::string description() const override { return smoothed_ ? "" : ", plain aggregation"; }

 private:
  Relaxer<T> p_;
  Relaxer<T> r_;
  bool smoothed_;
};

}  // namespace conjure::detail
