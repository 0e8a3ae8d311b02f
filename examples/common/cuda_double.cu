#include <conjure/cuda.cuh>

#include "common/run_job.hpp"

template <>
example::Report example::run_on_gpu<double>(const Job& job) {
  return run_in<double>(conjure::Cuda(), job);
}

std::string example::gpu_obstacle() {
  try {
    const conjure::Cuda gpu;
    return "";
  } catch (const conjure::Error& error) {
    return error.what();
  }
}
