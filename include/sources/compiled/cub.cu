// The one source that reads CUB's headers.
#undef CONJURE_COMPILED_CUDA

#include "conjure/space/cuda.cuh"

namespace conjure::detail {

template void cub_scan(const Cuda&, Index*, Index);
template void cub_sort(const Cuda&, std::uint64_t*, std::uint32_t*, Index, int);

}  // namespace conjure::detail
