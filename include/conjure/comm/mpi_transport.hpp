// The choice of a transport, and the one for the host.
#pragma once

#include <memory>

#include "conjure/comm/mpi.hpp"
#include "conjure/comm/transports/counted.hpp"
#include "conjure/space/host.hpp"
#include "conjure/space/memory/buffer.hpp"

namespace conjure {

/// How GPUs exchange their halos. On the host there is only MPI, which `host` and `mpi` both name.
enum class Halo : std::uint8_t {
  automatic,  // the one that suits the layout best, among those that prove to work
  host,       // through pinned host memory; always works
  ipc,        // from GPU to GPU inside a node, and through the host between nodes
  mpi,        // device pointers go to a CUDA-aware MPI
  nccl,       // on the stream, sums too, so that the host never waits
};

namespace detail {

inline void post_sum(const Mpi& comm, double* totals, int count, Requests& requests) {
  check_mpi(MPI_Iallreduce(MPI_IN_PLACE, totals, count, MPI_DOUBLE, MPI_SUM, comm.handle(), requests.next()));
}

class HostTransport final : public Transport {
 public:
  HostTransport(const Host& host, const Mpi& comm)
      : host_(host), comm_(comm), totals_(filled<double>(host, max_long_sum, 0)) {}

  const char* name() const override { return "host"; }

  void begin_halo(const Parcel& parcel) override { halo_.exchange(comm_.handle(), parcel); }
  void end_halo(const Parcel& /*parcel*/) override { halo_.wait(); }
  double* totals() const override { return totals_.data(); }
  void begin_sum(int count) override { post_sum(comm_, totals(), count, sum_); }
  void end_sum() override { sum_.wait(); }

 private:
  Host host_;
  Mpi comm_;
  Buffer<double> totals_;
  Requests halo_;
  Requests sum_;
};

/// Makes a space's transports. It is collective, and throws on all ranks if the one that is asked for is
/// missing.
template <class Space>
struct Transports;

template <std::derived_from<Host> Space>
struct Transports<Space> {
  static std::shared_ptr<Transport> make(const Host& host, const Mpi& comm, const Routes& /*routes*/,
                                         Halo halo, int /*served*/) {
    const BookedAs booked(host.ledger(), Purpose::halo);
    std::shared_ptr<Transport> made;
    comm.agree([&] {
      if (halo == Halo::ipc || halo == Halo::nccl)
        fail("-halo ipc and -halo nccl are for GPUs, and this solve is on the host");
      made = std::make_shared<HostTransport>(host, comm);
    });
    return std::make_shared<CountedTransport>(made, host.ledger());
  }
};

}  // namespace detail
}  // namespace conjure
