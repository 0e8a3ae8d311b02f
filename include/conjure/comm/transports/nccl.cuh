// Halos and sums through NCCL, on a stream, so that the host never waits for the GPU. It exists where
// conjure::nccl is linked.
#pragma once

#ifdef CONJURE_WITH_NCCL

#include <dlfcn.h>
#include <nccl.h>

#include <utility>

#include "conjure/comm/transports/gpu_transport.cuh"
#include "conjure/comm/transports/nccl_network.hpp"

static_assert(NCCL_VERSION_CODE >= NCCL_VERSION(2, 17, 0), "conjure::nccl needs NCCL 2.17 or later");

namespace conjure::detail {

/// Its communicator does not block, so that every wait can end.
class NcclTransport final : public GpuTransport {
 public:
  /// Local. `connect` must follow.
  explicit NcclTransport(const Cuda& gpu)
      : GpuTransport(gpu), side_(gpu), totals_(filled<double>(gpu, max_long_sum, 0)) {}

  /// An orderly end meets the node's other ranks, which need not come.
  ~NcclTransport() override {
    if (comm_ == nullptr) return;
    const auto scope = gpu().make_current();
    const std::string error = within(parting_limit, [&] {
      await(side_.get());
      finish(ncclCommFinalize(comm_));
    });
    error.empty() ? ncclCommDestroy(comm_) : ncclCommAbort(comm_);
  }

  /// Collective, and throws on all ranks. Between nodes NCCL takes TCP, unasked, where it finds neither
  /// InfiniBand nor a plug-in for the network; `shuns_tcp` makes that an error.
  void connect(const Mpi& comm, bool shuns_tcp) {
    const auto scope = gpu().make_current();
    ncclUniqueId id{};
    comm.agree([&] {
      if (comm.rank() == 0) start([&] { finish(ncclGetUniqueId(&id)); }, "");
    });
    check_mpi(MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, comm.handle()));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    // Only rank 0 has read nccl.conf by now.
    const bool needs_verbs =
        AnyComm(comm).any(comm.rank() == 0 && shuns_tcp && !has_network_plugin(process_environment, loads));
    if (needs_verbs) config.netName = "IB";  // NCCL_NET overrules it
    comm.agree([&] {
      start([&] { finish(ncclCommInitRankConfig(&comm_, comm.size(), id, comm.rank(), &config)); },
            needs_verbs ? ", as when it has only TCP between nodes" : ", as when two ranks share a GPU");
    });
  }

  const char* name() const override { return "nccl"; }
  double* totals() const override { return totals_.data(); }

  void begin_halo(const Parcel& parcel) override {
    const auto scope = gpu().make_current();
    side_.fork();
    check(ncclGroupStart());
    for (const Link& from : parcel.routes.receives) {
      if (from.count > 0)
        check(ncclRecv(parcel.target(from), parcel.bytes(from), ncclChar, from.rank, comm_, side_.get()));
    }
    for (const Link& to : parcel.routes.sends) {
      if (to.count > 0)
        check(ncclSend(parcel.source(to), parcel.bytes(to), ncclChar, to.rank, comm_, side_.get()));
    }
    finish(ncclGroupEnd());
  }

  void begin_sum(int count) override {
    const auto scope = gpu().make_current();
    side_.fork();
    finish(ncclAllReduce(totals(), totals(), count, ncclDouble, ncclSum, comm_, side_.get()));
  }

  void end_halo(const Parcel& /*parcel*/) override { side_.join(); }
  void end_sum() override { side_.join(); }

  void check_transfers() override {
    ncclResult_t status = ncclSuccess;
    if (comm_ != nullptr) ncclCommGetAsyncError(comm_, &status);
    if (status != ncclSuccess && status != ncclInProgress) give_up();
    check(status);
  }

 private:
  static bool loads(const std::string& library) {
    void* plugin = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (plugin != nullptr) dlclose(plugin);
    return plugin != nullptr;
  }

  static void check(ncclResult_t status) {
    if (status != ncclSuccess && status != ncclInProgress) fail("NCCL failed: ", ncclGetErrorString(status));
  }

  /// Waits until a call has enqueued its work.
  void finish(ncclResult_t status) const {
    await([&] {
      if (status == ncclInProgress) check(ncclCommGetAsyncError(comm_, &status));
      return status != ncclInProgress;
    });
    check(status);
  }

  void start(const std::function<void()>& work, const char* likely) {
    const std::string error = within(3 * trial_limit, work);
    if (error.empty()) return;
    give_up();
    fail("-halo nccl cannot start", likely, ": ", error);
  }

  void give_up() override {
    const auto scope = gpu().make_current();
    if (comm_ != nullptr) ncclCommAbort(std::exchange(comm_, nullptr));
  }

  SideStream side_;
  Buffer<double> totals_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace conjure::detail

#endif
