// Halos between GPUs that MPI carries: from device memory, or through pinned memory. Copies run on a second
// stream, beside the interior rows' kernel.
#pragma once

#include <algorithm>
#include <utility>

#include "conjure/comm/transports/gpu_transport.cuh"

namespace conjure::detail {

class CudaMpiTransport : public GpuTransport {
 public:
  /// Local. The communicator must be its own: a trial that fails leaves messages there.
  CudaMpiTransport(const Cuda& gpu, const Mpi& comm, bool from_device)
      : GpuTransport(gpu),
        comm_(comm),
        from_device_(from_device),
        side_(gpu),
        totals_(gpu.pinned_array<double>(max_long_sum)) {
    std::fill_n(totals_.get(), max_long_sum, 0);
    check_mpi(MPI_Comm_set_errhandler(comm.handle(), MPI_ERRORS_RETURN));
  }

  const char* name() const override { return from_device_ ? "mpi" : "host"; }
  double* totals() const override { return totals_.get(); }  // kernels reach it directly

  void reserve(const Parcel& parcel) override {
    if (from_device_) return;
    grow(leaving_, parcel.bytes(parcel.routes.sends));
    grow(arriving_, parcel.bytes(parcel.routes.receives));
  }

  void begin_halo(const Parcel& parcel) override {
    side_.fork();
    if (from_device_) return;
    for (char* at = leaving_.array.get(); const Link& to : parcel.routes.sends) {
      side_.copy(at, parcel.source(to), parcel.bytes(to));
      gpu().ledger().to_host.add(parcel.bytes(to));
      at += parcel.bytes(to);
    }
  }

  void end_halo(const Parcel& parcel) override {
    const auto scope = gpu().make_current();  // for a CUDA-aware MPI
    catch_up();
    for (char* at = arriving_.array.get(); const Link& from : parcel.routes.receives) {
      messages_.receive(comm_.handle(), from.rank, from_device_ ? parcel.target(from) : at,
                        parcel.bytes(from));
      if (!from_device_) at += parcel.bytes(from);
    }
    for (const char* at = leaving_.array.get(); const Link& to : parcel.routes.sends) {
      messages_.send(comm_.handle(), to.rank, from_device_ ? parcel.source(to) : at, parcel.bytes(to));
      if (!from_device_) at += parcel.bytes(to);
    }
    await([&] { return messages_.test(); });
    if (from_device_) return;
    for (const char* at = arriving_.array.get(); const Link& from : parcel.routes.receives) {
      side_.copy(parcel.target(from), at, parcel.bytes(from));
      gpu().ledger().to_device.add(parcel.bytes(from));
      at += parcel.bytes(from);
    }
    side_.join();
  }

  void begin_sum(int count) override {
    side_.fork();
    waiting_sums_ = count;
  }

  void end_sum() override {
    if (waiting_sums_ > 0) catch_up();
    await([&] { return sum_.test(); });
  }

 protected:
  /// MPI keeps what it has been given.
  void give_up() override {
    [[maybe_unused]] const void* abandoned[] = {totals_.release(), leaving_.array.release(),
                                                arriving_.array.release()};
  }

 private:
  struct Staging {
    CudaOwner<char*, cudaFreeHost> array;
    Index bytes = 0;
  };

  void grow(Staging& staging, Index bytes) const {
    if (bytes <= staging.bytes) return;
    await(side_.get());
    staging = {gpu().pinned_array<char>(bytes), bytes};
  }

  /// Once the host has waited for the side stream, the halo is packed, and the sums are there.
  void catch_up() {
    await(side_.get());
    if (waiting_sums_ > 0) post_sum(comm_, totals_.get(), std::exchange(waiting_sums_, 0), sum_);
  }

  Mpi comm_;
  bool from_device_;
  SideStream side_;
  CudaOwner<double*, cudaFreeHost> totals_;
  Staging leaving_;
  Staging arriving_;
  Requests messages_;
  Requests sum_;
  int waiting_sums_ = 0;
};

}  // namespace conjure::detail
