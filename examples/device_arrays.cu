// A solve with CSR arrays and vectors that are already on the GPU: nothing is copied, and all work is ordered
// on the caller's stream.
#include <thrust/device_vector.h>

#include <conjure/conjure.hpp>
#include <conjure/cuda.cuh>
#include <iostream>

namespace {

/// Works the same in both spaces, given arrays that live there.
template <class Space, template <class...> class Array>
int solve(const Space& space) {
  const Array<int> offsets{0, 2, 5, 7};
  const Array<int> columns{0, 1, 0, 1, 2, 1, 2};
  const Array<double> values{2, -1, -1, 2, -1, -1, 2};
  const Array<double> b{1, 0, 1};
  Array<double> x(3);

  const auto a = conjure::Csr<double, Space>::view(space, {3, 3, offsets, columns, values});
  const conjure::Result result = conjure::Cg(a, conjure::Jacobi(a)).solve(b, x);
  std::cout << "x = " << x[0] << " " << x[1] << " " << x[2] << " after " << result.iterations
            << " iterations\n";
  return result.converged ? 0 : 1;
}

}  // namespace

int main() try {
  if (conjure::Cuda::device_count() == 0) {
    std::cerr << "device_arrays: there is no GPU, so this runs on the host\n";
    return solve<conjure::Host, std::vector>(conjure::Host());
  }
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  const int status = solve<conjure::Cuda, thrust::device_vector>(conjure::Cuda(stream));
  cudaStreamDestroy(stream);
  return status;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
