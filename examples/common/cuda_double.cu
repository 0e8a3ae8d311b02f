#include <conjure/cuda.cuh>

#include "common/run_job.hpp"

template <>
example::Report example::run_on_gpu<double>(const Job& job) {
  return run_in<double, conjure::Cuda>(job);
}

std::string example::gpu_obstacle() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);  // which opens no device
  return status == cudaSuccess ? ""
                               : conjure::detail::text("no usable CUDA device: ", cudaGetErrorString(status));
}
