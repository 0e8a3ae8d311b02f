// NCCL and a CUDA-aware MPI connect two ranks when they first talk, and a faulty path between GPUs may drop
// data without an error. So a transport carries one halo and one sum of known values before a solver uses it.
#pragma once

#include <vector>

#include "conjure/comm/collective/any_comm.hpp"
#include "conjure/comm/transports/transport.hpp"
#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

/// What travels on these links: each item names its sender, its receiver and its place.
inline std::vector<std::uint64_t> proof_items(const std::vector<Link>& links, int rank, bool sends) {
  std::vector<std::uint64_t> items;
  for (const Link& link : links) {
    const auto ends =
        static_cast<std::uint64_t>(sends ? Index{rank} << 32 | link.rank : Index{link.rank} << 32 | rank);
    for (Index k = 0; k < link.count; ++k) items.push_back(splitmix64(ends) + static_cast<std::uint64_t>(k));
  }
  return items;
}

/// Collective, and throws on all ranks.
template <class Space>
CONJURE_COLD void prove(const Space& space, const AnyComm& comm, Transport& transport, const Routes& routes) {
  struct Arrays {
    Buffer<std::uint64_t> outgoing, incoming;
    Buffer<double> sums;
  };
  const int rank = comm.rank();
  std::unique_ptr<Arrays> arrays;
  const auto parcel = [&] {
    return Parcel{routes, sizeof(std::uint64_t), arrays->outgoing.data(), arrays->incoming.data()};
  };
  comm.agree([&] {
    arrays = std::make_unique<Arrays>(Arrays{copy_of(space, proof_items(routes.sends, rank, true)),
                                             filled<std::uint64_t>(space, items_of(routes.receives), 0),
                                             copy_of(space, std::vector<double>{1, 1.0 * rank})});
    transport.reserve(parcel());
    space.copy(transport.totals(), arrays->sums.data(), arrays->sums.bytes());
    space.synchronize();
  });
  comm.agree([&] {
    const std::string error = attempt([&] {
      transport.try_out([&] {
        transport.begin_halo(parcel());
        transport.end_halo(parcel());
        transport.begin_sum(2);
        transport.end_sum();
      });
    });
    const auto refuse = [&](const std::string& cause) {
      fail("-halo ", transport.name(), " failed its first transfer, on solver rank ", rank, ": ", cause);
    };
    if (!error.empty()) {
      [[maybe_unused]] const Arrays* abandoned =
          arrays.release();  // a message that is stuck may yet write there
      refuse(error);
    }
    space.copy(arrays->sums.data(), transport.totals(), arrays->sums.bytes());
    const double ranks = comm.size();
    if (fetch(space, arrays->incoming.data(), arrays->incoming.size()) !=
        proof_items(routes.receives, rank, false))
      refuse("a halo arrived with wrong values");
    if (fetch(space, arrays->sums.data(), 2) != std::vector{ranks, ranks * (ranks - 1) / 2})
      refuse("a sum was wrong");
  });
}

}  // namespace conjure::detail
