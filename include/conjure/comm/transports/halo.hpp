// The arrays of a halo that travels again and again.
#pragma once

#include <utility>

#include "conjure/comm/transports/transport.hpp"
#include "conjure/core/accounting/ledger.hpp"
#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

/// Kernels pack it into `outgoing` before it begins, and read `ghosts` after it has ended.
template <class T>
class HaloArrays {
 public:
  HaloArrays() = default;

  /// Local.
  template <class Space>
  CONJURE_COLD HaloArrays(const Space& space, Transport& transport, Routes routes)
      : routes_(std::move(routes)) {
    const BookedAs booked(space.ledger(), Purpose::halo);
    outgoing_ = {space, items_of(routes_.sends)};
    ghosts_ = {space, items_of(routes_.receives)};
    transport.reserve(parcel());
  }

  const Routes& routes() const { return routes_; }
  T* outgoing() const { return outgoing_.data(); }
  const T* ghosts() const { return ghosts_.data(); }
  Parcel parcel() const { return {routes_, sizeof(T), outgoing_.data(), ghosts_.data()}; }

 private:
  Routes routes_;
  Buffer<T> outgoing_;
  Buffer<T> ghosts_;
};

}  // namespace conjure::detail
