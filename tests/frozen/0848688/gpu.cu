#include <conjure/cuda.cuh>

#include "one_process.hpp"

int main() try {
  if (conjure::Cuda::device_count() == 0) {
    std::cout << "skipped for want of a GPU\n";
    return 77;
  }
  cudaStream_t stream = nullptr;
  EXPECT(cudaStreamCreate(&stream) == cudaSuccess);
  const conjure::Cuda space(stream);
  EXPECT(space.stream() == stream && conjure::Cuda(0, stream).device() == 0 && conjure::Cuda().device() == 0);
  use_matrices(space);
  use_methods(space);
  use_solver(space);
  use_second_matrix(space);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
