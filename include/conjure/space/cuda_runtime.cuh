// Error checks and owners for CUDA's handles.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <type_traits>

#include "conjure/core/error.hpp"

namespace conjure::detail {

inline void check_cuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // ours to report, so the caller must not find it again
  fail("CUDA failed while ", doing, ": ", cudaGetErrorString(status));
}

/// Makes a device current until the end of the scope.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept {
    if (cudaGetDevice(&before_) != cudaSuccess || before_ == device) {
      before_ = -1;
    } else {
      cudaSetDevice(device);
    }
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  DeviceScope(DeviceScope&&) = delete;
  DeviceScope& operator=(DeviceScope&&) = delete;
  ~DeviceScope() {
    if (before_ >= 0) cudaSetDevice(before_);
  }

 private:
  int before_ = -1;
};

template <auto destroy>
struct CudaDeleter {
  template <class Handle>
  void operator()(Handle handle) const {
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using CudaOwner = std::unique_ptr<std::remove_pointer_t<Handle>, CudaDeleter<destroy>>;

}  // namespace conjure::detail
