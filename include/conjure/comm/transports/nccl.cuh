// Halos and sums through NCCL, on a stream, so that the host never waits. It exists where conjure::nccl is
// linked.
#pragma once

#ifdef CONJURE_WITH_NCCL

#include <nccl.h>

#include "conjure/comm/transports/cuda_mpi.cuh"

namespace conjure::detail {

class NcclTransport final : public Transport {
 public:
  /// Local. `connect` must follow.
  NcclTransport(const Cuda& gpu, const HaloPlan& plan)
      : gpu_(gpu),
        plan_(plan),
        side_(gpu),
        outgoing_(gpu, plan.outgoing_bytes()),
        ghosts_(gpu, plan.ghost_bytes()),
        totals_(filled<double>(gpu, max_long_sum, 0)) {}

  /// Collective, and throws on all ranks.
  void connect(const Mpi& comm) {
    const auto scope = gpu_.make_current();
    ncclUniqueId id{};
    comm.agree([&] {
      if (comm.rank() == 0) check(ncclGetUniqueId(&id));
    });
    check_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, comm.handle()));
    comm.agree([&] {
      ncclComm_t made = nullptr;
      const ncclResult_t status = ncclCommInitRank(&made, comm.size(), id, comm.rank());
      if (status != ncclSuccess)
        fail("-halo nccl cannot start, as when two ranks share a GPU: ", ncclGetErrorString(status));
      comm_ = gpu_.own<ncclCommDestroy>(made);
    });
  }

  const char* name() const override { return "nccl"; }
  void* outgoing() const override { return outgoing_.data(); }
  const void* ghosts() const override { return ghosts_.data(); }
  double* totals() const override { return totals_.data(); }

  void begin_halo() override {
    const auto scope = gpu_.make_current();
    const Index size = plan_.item_bytes;
    side_.fork();
    check(ncclGroupStart());
    for (const Link& from : plan_.routes.receives) {
      check(ncclRecv(ghosts_.data() + from.first * size, from.count * size, ncclChar, from.rank, comm_.get(),
                     side_.get()));
    }
    for (const Link& to : plan_.routes.sends) {
      check(ncclSend(outgoing_.data() + to.first * size, to.count * size, ncclChar, to.rank, comm_.get(),
                     side_.get()));
    }
    check(ncclGroupEnd());
  }

  void begin_sum(int count) override {
    const auto scope = gpu_.make_current();
    side_.fork();
    check(ncclAllReduce(totals(), totals(), count, ncclDouble, ncclSum, comm_.get(), side_.get()));
  }

  void end_halo() override { side_.join(); }
  void end_sum() override { side_.join(); }

 private:
  static void check(ncclResult_t status) {
    if (status != ncclSuccess) fail("NCCL failed: ", ncclGetErrorString(status));
  }

  Cuda gpu_;
  HaloPlan plan_;
  SideStream side_;
  Buffer<char> outgoing_;
  Buffer<char> ghosts_;
  Buffer<double> totals_;
  CudaOwner<ncclComm_t, ncclCommDestroy> comm_;
};

}  // namespace conjure::detail

#endif
