// Device times from events on the stream, and NVTX ranges for Nsight Systems.
#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "conjure/core/accounting/processor.hpp"
#include "conjure/space/cuda/runtime.cuh"

namespace conjure::detail {

class CudaClock final : public Clock {
 public:
  /// `stream` lives as long as the context, and may change.
  CudaClock(std::shared_ptr<const DeviceContext> context, const cudaStream_t& stream)
      : context_(std::move(context)), stream_(stream) {}

  ~CudaClock() override {
    const auto scope = context_->make_current();
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
  }

  bool queued() const override { return true; }

  void stamp() override {
    if (status_ != cudaSuccess) return;
    const auto scope = context_->make_current();
    if (used_ == events_.size()) {
      cudaEvent_t event = nullptr;
      status_ = cudaEventCreate(&event);
      if (status_ != cudaSuccess) return;
      events_.push_back(event);
    }
    status_ = cudaEventRecord(events_[used_++], stream_);
  }

  std::vector<double> take(std::size_t count) override {
    const auto scope = context_->make_current();
    check_cuda(status_, "recording an event");
    check_cuda(cudaEventSynchronize(events_[count]), "waiting for an event");
    std::vector<double> seconds(count);
    for (std::size_t k = 0; k < count; ++k) {
      float milliseconds = 0;
      check_cuda(cudaEventElapsedTime(&milliseconds, events_[k], events_[k + 1]), "reading an event");
      seconds[k] = 1e-3 * milliseconds;
    }
    std::rotate(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(count), events_.end());
    used_ -= count;
    return seconds;
  }

  void push(const char* name) override { nvtxRangePushA(name); }
  void pop() override { nvtxRangePop(); }

 private:
  std::shared_ptr<const DeviceContext> context_;
  const cudaStream_t& stream_;
  std::vector<cudaEvent_t> events_;  // those in use from the oldest on, then the spare ones
  std::size_t used_ = 0;
  cudaError_t status_ = cudaSuccess;
};

}  // namespace conjure::detail
