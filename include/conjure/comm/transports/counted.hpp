#pragma once

#include <memory>
#include <string>
#include <utility>

#include "conjure/comm/transports/transport.hpp"
#include "conjure/core/accounting/ledger.hpp"

namespace conjure::detail {

/// Enters another transport's messages, sums and waits into the ledger of its space.
class CountedTransport final : public Transport {
 public:
  CountedTransport(std::shared_ptr<Transport> inner, Ledger& ledger, std::string reason = {})
      : inner_(std::move(inner)), ledger_(ledger), reason_(std::move(reason)) {}

  const char* name() const override { return inner_->name(); }
  std::string reason() const override { return reason_; }
  bool can_be_recorded() const override { return inner_->can_be_recorded(); }
  void reserve(const Parcel& parcel) override { inner_->reserve(parcel); }
  double* totals() const override { return inner_->totals(); }

  void begin_halo(const Parcel& parcel) override {
    ledger_.messages.add(parcel.bytes(parcel.routes.sends), std::ssize(parcel.routes.sends));
    inner_->begin_halo(parcel);
  }

  void end_halo(const Parcel& parcel) override {
    const Timed waiting(&ledger_, Wait::halo);
    inner_->end_halo(parcel);
  }

  void begin_sum(int count) override {
    ++ledger_.reductions;
    inner_->begin_sum(count);
  }

  void end_sum() override {
    const Timed waiting(&ledger_, Wait::reduction);
    inner_->end_sum();
  }

 private:
  std::shared_ptr<Transport> inner_;  // which keeps the space, and so the ledger, alive
  Ledger& ledger_;
  std::string reason_;
};

}  // namespace conjure::detail
