// What the transports for GPUs share: a second stream, and waits that keep MPI going and can give up.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "conjure/comm/collective/any_comm.hpp"
#include "conjure/comm/mpi_transport.hpp"
#include "conjure/space/cuda.cuh"

namespace conjure::detail {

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
    stream_ = gpu.owner_of<cudaStreamDestroy>(stream);
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    event_ = gpu.owner_of<cudaEventDestroy>(event);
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

class GpuTransport : public Transport {
 public:
  void try_out(const std::function<void()>& transfers) override {
    const std::string error = within(trial_limit, [&] {
      transfers();
      await(gpu_.stream());
    });
    if (error.empty()) return;
    give_up();
    throw Error(error);
  }

  /// Throws if a transfer has failed that the stream would wait for for ever.
  virtual void check_transfers() {}

 protected:
  static constexpr std::chrono::seconds trial_limit{60};
  /// For a destructor, which must not wait for ever for a rank that keeps its solver, or is unwinding.
  static constexpr std::chrono::seconds parting_limit{2};

  explicit GpuTransport(const Cuda& gpu) : gpu_(gpu) {}

  /// Ends the kernels that wait for other ranks, so that the stream is free for the next transport.
  virtual void give_up() = 0;

  /// Returns the work's error. An `await` in it fails after so long.
  std::string within(std::chrono::seconds limit, const std::function<void()>& work) {
    deadline_ = std::chrono::steady_clock::now() + limit;
    std::string error = attempt(work);
    deadline_.reset();
    return error;
  }

  /// Another rank may need this one's MPI before it can do what this one waits for.
  void await(const std::function<bool()>& done) const {
    wait_until(Patience::eager, [&] {
      if (done()) return true;
      keep_mpi_going();
      if (deadline_ && std::chrono::steady_clock::now() > *deadline_)
        fail("another rank did not answer in time");
      return false;
    });
  }

  void await(cudaStream_t stream) const {
    const auto scope = gpu_.make_current();
    await([&] { return is_idle(stream); });
  }

  const Cuda& gpu() const { return gpu_; }

 private:
  Cuda gpu_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

}  // namespace conjure::detail
