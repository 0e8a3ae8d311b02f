#include <conjure/cuda.cuh>

#include "report.hpp"

// Host's inline functions depend on OpenMP, so both compilers must be told the same.
#ifdef _OPENMP
constexpr int threads_here = 2;
#else
constexpr int threads_here = 1;
#endif

void report_from_nvcc(const conjure::Host& host) {
  std::cout << "threads under nvcc: " << threads_here << "\n";
  report("host under nvcc", host);
  if (conjure::Cuda::device_count() == 0) {
    std::cout << "cuda: no GPU\n";
  } else {
    report("cuda", conjure::Cuda());
  }
}
