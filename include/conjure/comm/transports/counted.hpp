#pragma once

#include <memory>
#include <utility>

#include "conjure/comm/transports/transport.hpp"
#include "conjure/core/ledger.hpp"

namespace conjure::detail {

/// Enters another transport's messages, sums and waits into the ledger of its space.
class CountedTransport final : public Transport {
 public:
  CountedTransport(std::shared_ptr<Transport> inner, Ledger& ledger, const HaloPlan& plan)
      : inner_(std::move(inner)),
        ledger_(ledger),
        halo_{std::ssize(plan.routes.sends), plan.outgoing_bytes()} {}

  const char* name() const override { return inner_->name(); }
  void* outgoing() const override { return inner_->outgoing(); }
  const void* ghosts() const override { return inner_->ghosts(); }
  double* totals() const override { return inner_->totals(); }

  void begin_halo() override {
    ledger_.messages.add(halo_.bytes, halo_.count);
    inner_->begin_halo();
  }

  void end_halo() override {
    const Waiting waiting(&ledger_, Wait::halo);
    inner_->end_halo();
  }

  void begin_sum(int count) override {
    ++ledger_.reductions;
    inner_->begin_sum(count);
  }

  void end_sum() override {
    const Waiting waiting(&ledger_, Wait::reduction);
    inner_->end_sum();
  }

 private:
  std::shared_ptr<Transport> inner_;  // which keeps the space, and so the ledger, alive
  Ledger& ledger_;
  Traffic::Copies halo_;
};

}  // namespace conjure::detail
