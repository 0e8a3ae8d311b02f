// Error checks and owners for CUDA's handles.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <memory>
#include <string>
#include <type_traits>

#include "conjure/core/error.hpp"
#include "conjure/core/support/fork.hpp"

namespace conjure::detail {

/// For the current device.
inline std::string architecture_advice() {
  int device = 0;
  cudaDeviceProp card{};
  cudaGetDevice(&device);
  cudaGetDeviceProperties(&card, device);
  return text("; the program has no code for the ", card.name,
              ": build it, and conjure::compiled, with -DCMAKE_CUDA_ARCHITECTURES=", card.major, card.minor,
              ", or nvcc's -arch=sm_", card.major, card.minor);
}

inline constexpr const char* forked_cause =
    "this process was forked from one that had used CUDA, which CUDA does not allow; start it afresh, as "
    "with "
    "multiprocessing's spawn";

/// Whether a process that this one was forked from has asked before. CUDA still counts its devices then.
inline bool has_inherited_cuda() {
  static const pid_t first = getpid();
  return getpid() != first;
}

/// It takes the error, which is ours to report, so that the caller does not find it again.
inline std::string cause_of(cudaError_t status) {
  cudaGetLastError();
  if (status == cudaErrorInitializationError && is_forked()) return forked_cause;
  const bool other_card =
      status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
  return text(cudaGetErrorString(status), other_card ? architecture_advice() : "");
}

inline void check_cuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  fail("CUDA failed while ", doing, ": ", has_inherited_cuda() ? forked_cause : cause_of(status));
}

/// Whether a stream has done all its work.
inline bool is_idle(cudaStream_t stream) {
  const cudaError_t status = cudaStreamQuery(stream);
  if (status == cudaErrorNotReady) return false;
  check_cuda(status, "waiting for the stream");
  return true;
}

/// A function of the driver, found through the runtime, so that a program still starts where there is no
/// driver.
template <class Function>
Function* driver_function(const char* name) {
  void* found = nullptr;
#if CUDART_VERSION >= 13000
  const cudaError_t status = cudaGetDriverEntryPointByVersion(name, &found, 12'000, cudaEnableDefault);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &found, cudaEnableDefault);
#endif
  check_cuda(status, "looking for the driver");
  return reinterpret_cast<Function*>(found);
}

/// A device's primary context. It is pushed and popped, because going back with cudaSetDevice would create a
/// context on device 0 for a caller that had none.
class DeviceContext {
 public:
  explicit DeviceContext(int device)
      : push_(driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent")),
        pop_(driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent")) {
    // Like the runtime, this never lets go of it.
    const CUresult status =
        driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain")(&context_, device);
    check_cuda(static_cast<cudaError_t>(status), "opening the device");
  }

  struct Pop {
    decltype(cuCtxPopCurrent)* pop;
    void operator()(CUcontext context) const { pop(&context); }
  };

  /// Makes it current for as long as the result lives.
  std::unique_ptr<CUctx_st, Pop> make_current() const {
    return {push_(context_) == CUDA_SUCCESS ? context_ : nullptr, Pop{pop_}};
  }

 private:
  decltype(cuCtxPushCurrent)* push_;
  decltype(cuCtxPopCurrent)* pop_;
  CUcontext context_ = nullptr;
};

/// Destroys a handle in its context, if it has one: the runtime would otherwise open one on device 0.
template <auto destroy>
struct CudaDeleter {
  const DeviceContext* context = nullptr;

  template <class Handle>
  void operator()(Handle handle) const {
    if (context == nullptr) return void(destroy(handle));
    const auto scope = context->make_current();
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using CudaOwner = std::unique_ptr<std::remove_pointer_t<Handle>, CudaDeleter<destroy>>;

}  // namespace conjure::detail
