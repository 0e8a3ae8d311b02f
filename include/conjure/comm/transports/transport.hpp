// How a halo and a phase's sums travel between ranks.
#pragma once

#include <functional>
#include <memory>

#include "conjure/comm/partition.hpp"

namespace conjure::detail {

/// The most sums that travel together.
inline constexpr int max_long_sum = 1024;

/// Everything is ordered on the space's stream. Work that is enqueued between a `begin` and its `end`
/// overlaps with the transfer; a halo may begin and end inside a sum.
class Transport : Immovable {
 public:
  virtual ~Transport() = default;

  virtual const char* name() const = 0;

  /// Kernels pack the halo into `outgoing` before `begin_halo`, and read `ghosts` after `end_halo`.
  virtual void* outgoing() const = 0;
  virtual const void* ghosts() const = 0;
  virtual void begin_halo() = 0;
  virtual void end_halo() = 0;

  /// Kernels leave this rank's sums in `totals`, and find those of all ranks there after `end_sum`.
  virtual double* totals() const = 0;
  virtual void begin_sum(int count) = 0;
  virtual void end_sum() = 0;
};

struct HaloPlan {
  Routes routes;
  Index item_bytes = 0;

  Index outgoing_bytes() const { return items_of(routes.sends) * item_bytes; }
  Index ghost_bytes() const { return items_of(routes.receives) * item_bytes; }
};

/// Collective. It throws on all ranks if the transport is missing.
using OpenTransport = std::function<std::shared_ptr<Transport>(const HaloPlan&)>;

}  // namespace conjure::detail
