#include <conjure/cuda.cuh>

#include "common/run_job.hpp"

template <>
example::Report example::run_on_gpu<float>(const Job& job) {
  return run_in<float, conjure::Cuda>(job);
}
