// Halos between GPUs, driven by MPI. Copies run on a second stream, beside the interior rows' kernel.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "conjure/comm/mpi_transport.hpp"
#include "conjure/space/cuda.cuh"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

namespace conjure::detail {

/// Only if MPI says so: a device pointer would crash one that is not.
inline bool mpi_is_cuda_aware() {
#if defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA)
  return MPIX_Query_cuda_support() != 0;
#else
  return false;
#endif
}

/// A second stream, of high priority, and its order with the space's.
class SideStream {
 public:
  explicit SideStream(const Cuda& gpu) : gpu_(gpu) {
    const auto scope = gpu.make_current();
    int least = 0;
    int highest = 0;
    cudaDeviceGetStreamPriorityRange(&least, &highest);
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest), "creating a stream");
    stream_ = gpu.own<cudaStreamDestroy>(stream);
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    event_ = gpu.own<cudaEventDestroy>(event);
  }

  cudaStream_t get() const { return stream_.get(); }
  /// What follows here waits for what the space has enqueued so far.
  void fork() const { order(gpu_.stream(), get()); }
  /// The other way round.
  void join() const { order(get(), gpu_.stream()); }

  void copy(void* to, const void* from, Index bytes) const {
    const auto scope = gpu_.make_current();
    check_cuda(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, get()),
               "copying a halo");
  }

  void wait() const {
    const auto scope = gpu_.make_current();
    check_cuda(cudaStreamSynchronize(get()), "waiting for a halo");
  }

 private:
  void order(cudaStream_t first, cudaStream_t second) const {
    const auto scope = gpu_.make_current();
    check_cuda(cudaEventRecord(event_.get(), first), "recording an event");
    check_cuda(cudaStreamWaitEvent(second, event_.get()), "ordering two streams");
  }

  Cuda gpu_;
  CudaOwner<cudaStream_t, cudaStreamDestroy> stream_;
  CudaOwner<cudaEvent_t, cudaEventDestroy> event_;
};

/// Each neighbour has its own way: MPI from the device, MPI from pinned memory, or a copy out of its mapped
/// buffer.
class CudaMpiTransport final : public Transport {
 public:
  /// Local. For `Halo::ipc`, `connect` must follow.
  CudaMpiTransport(const Cuda& gpu, const Mpi& comm, const HaloPlan& plan, Halo halo)
      : gpu_(gpu),
        comm_(comm),
        plan_(plan),
        halo_(halo),
        side_(gpu),
        // IPC exports whole 2 MB blocks, so this shares none with other data.
        outgoing_(gpu, halo == Halo::ipc ? divide_up(plan.outgoing_bytes() + 1, Index{1} << 21) << 21
                                         : plan.outgoing_bytes()),
        ghosts_(gpu, plan.ghost_bytes()) {
    const auto scope = gpu.make_current();
    void* pinned = nullptr;
    const Index bytes = totals_bytes + (halo == Halo::mpi ? 0 : plan.outgoing_bytes() + plan.ghost_bytes());
    check_cuda(cudaMallocHost(&pinned, static_cast<std::size_t>(bytes)), "allocating pinned memory");
    pinned_ = gpu.own<cudaFreeHost>(static_cast<char*>(pinned));
    std::memset(pinned, 0, totals_bytes);
    if (halo != Halo::ipc) prepare([](int /*rank*/) { return false; });
  }

  /// Memory must not be freed while a neighbour has it mapped. But a destructor must not wait for ever for a
  /// rank that keeps its solver, so after a while the buffer is left to the end of the process.
  ~CudaMpiTransport() override {
    if (halo_ != Halo::ipc || !mpi_is_running()) return;
    mapped_.clear();
    attempt([&] {
      receipts_.start();
      if (!receipts_.wait_for(std::chrono::seconds(2)))
        new Buffer<char>(outgoing_);  // NOLINT: leaked on purpose
    });
  }

  /// Collective. Maps the buffers of the neighbours on this node, and throws on all ranks if any cannot.
  void connect(const std::vector<int>& node_of_rank) {
    struct Offer {
      cudaIpcMemHandle_t handle;
      Index first;
    };
    const auto scope = gpu_.make_current();
    const auto is_near = [&](int rank) { return node_of_rank[rank] == node_of_rank[comm_.rank()]; };
    cudaIpcMemHandle_t handle{};
    comm_.agree(
        [&] { check_cuda(cudaIpcGetMemHandle(&handle, outgoing_.data()), "sharing memory for -halo ipc"); });
    Routes offers = plan_.routes;
    std::vector<Offer> own;
    for (Link& to : offers.sends) {
      own.push_back({handle, to.first});
      to = {to.rank, std::ssize(own) - 1, 1};
    }
    for (Index k = 0; Link & from : offers.receives) from = {from.rank, k++, 1};
    const std::vector<Offer> theirs = offers.deliver(comm_, own);
    comm_.agree([&] {
      for (std::size_t k = 0; k < theirs.size(); ++k) {
        const Link& from = plan_.routes.receives[k];
        if (!is_near(from.rank)) continue;
        void* mapped = nullptr;
        check_cuda(cudaIpcOpenMemHandle(&mapped, theirs[k].handle, cudaIpcMemLazyEnablePeerAccess),
                   "mapping a neighbour's memory for -halo ipc");
        mapped_.push_back(gpu_.own<cudaIpcCloseMemHandle>(mapped));
        incoming_.push_back({ghosts_.data() + from.first * plan_.item_bytes,
                             static_cast<char*>(mapped) + theirs[k].first * plan_.item_bytes,
                             from.count * plan_.item_bytes, false});
      }
    });
    prepare(is_near);
  }

  const char* name() const override {
    return halo_ == Halo::mpi ? "mpi" : halo_ == Halo::ipc ? "ipc" : "host";
  }
  void* outgoing() const override { return outgoing_.data(); }
  const void* ghosts() const override { return ghosts_.data(); }
  double* totals() const override {
    return reinterpret_cast<double*>(pinned_.get());
  }  // kernels reach it directly

  void begin_halo() override {
    side_.fork();
    copy(staged_out_, gpu_.ledger().to_host);
  }

  void end_halo() override {
    const auto scope = gpu_.make_current();  // for a CUDA-aware MPI
    side_.wait();
    post_waiting_sum();
    messages_.start();
    messages_.wait();
    copy(incoming_, gpu_.ledger().to_device);
    if (halo_ == Halo::ipc) {
      side_.wait();
      receipts_.start();
      receipts_.wait();
    }
    side_.join();
  }

  void begin_sum(int count) override {
    side_.fork();
    waiting_sums_ = count;
  }

  void end_sum() override {
    if (waiting_sums_ > 0) side_.wait();
    post_waiting_sum();
    sum_.wait();
  }

 private:
  static constexpr Index totals_bytes = max_long_sum * Index{sizeof(double)};

  struct Copy {
    void* to;
    const void* from;
    Index bytes;
    bool through_host;
  };

  /// A mapped neighbour gets an empty message when its part is packed, and answers with one when it has
  /// copied it.
  template <class IsMapped>
  void prepare(const IsMapped& is_mapped) {
    MPI_Comm comm = comm_.handle();
    const Index size = plan_.item_bytes;
    char* out = halo_ == Halo::mpi ? outgoing_.data() : pinned_.get() + totals_bytes;
    char* in = halo_ == Halo::mpi ? ghosts_.data() : out + plan_.outgoing_bytes();
    for (const Link& from : plan_.routes.receives) {
      const Index at = from.first * size;
      const Index bytes = is_mapped(from.rank) ? 0 : from.count * size;
      messages_.always_receive(comm, from.rank, 1, in + at, bytes);
      if (bytes == 0) receipts_.always_send(comm, from.rank, 2, in, 0);
      if (bytes > 0 && halo_ != Halo::mpi) incoming_.push_back({ghosts_.data() + at, in + at, bytes, true});
    }
    for (const Link& to : plan_.routes.sends) {
      const Index at = to.first * size;
      const Index bytes = is_mapped(to.rank) ? 0 : to.count * size;
      messages_.always_send(comm, to.rank, 1, out + at, bytes);
      if (bytes == 0) receipts_.always_receive(comm, to.rank, 2, out, 0);
      if (bytes > 0 && halo_ != Halo::mpi)
        staged_out_.push_back({out + at, outgoing_.data() + at, bytes, true});
    }
  }

  void copy(const std::vector<Copy>& copies, Ledger::Counter& counted) const {
    for (const Copy& one : copies) {
      side_.copy(one.to, one.from, one.bytes);
      if (one.through_host) counted.add(one.bytes);
    }
  }

  /// Once the host has waited for the side stream, the sums are there.
  void post_waiting_sum() {
    if (waiting_sums_ > 0) post_sum(comm_, totals(), std::exchange(waiting_sums_, 0), sum_);
  }

  Cuda gpu_;
  Mpi comm_;
  HaloPlan plan_;
  Halo halo_;
  SideStream side_;
  Buffer<char> outgoing_;  // for IPC, an allocation of its own: the arena must be closed
  Buffer<char> ghosts_;
  CudaOwner<char*, cudaFreeHost> pinned_;  // the totals, then both halves of the halo
  std::vector<std::shared_ptr<void>> mapped_;
  std::vector<Copy> staged_out_;
  std::vector<Copy> incoming_;
  Requests messages_;
  Requests receipts_;
  Requests sum_;
  int waiting_sums_ = 0;
};

}  // namespace conjure::detail
