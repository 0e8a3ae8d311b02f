// The kernels that run a plain loop and one phase.
#pragma once

#include <cuda_runtime.h>

#include "conjure/space/loops/phase.hpp"

namespace conjure::detail {

/// What a loop's GPU kernel may ask of its 32 threads.
struct CudaWarp {
  static constexpr unsigned everyone = 0xffffffffU;
  void* shared;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % warp_lanes); }
  __device__ static void sync() { __syncwarp(); }
  __device__ static int number() { return static_cast<int>(threadIdx.x / warp_lanes); }
  __device__ static void meet() { __syncthreads(); }
  __device__ static unsigned ballot(bool vote) { return __ballot_sync(everyone, vote ? 1 : 0); }

  template <class T>
  __device__ static T shuffle(T value, int from) {
    return __shfl_sync(everyone, value, from);
  }

  template <class T>
  __device__ T* scratch() const {
    return static_cast<T*>(shared);
  }
};

/// The sum over a warp, in its first lane. CUB's would cost every source file six seconds to compile.
template <int N>
__device__ __forceinline__ Sums<N> warp_sum(Sums<N> sums) {
#pragma unroll
  for (int n = 0; n < N; ++n) {
#pragma unroll
    for (unsigned step = 1; step < warp_lanes; step *= 2)
      sums.term[n] += __shfl_down_sync(CudaWarp::everyone, sums.term[n], step);
  }
  return sums;
}

/// The sum over a block, in its first thread. Two calls need a barrier between them.
template <int N>
__device__ __forceinline__ Sums<N> block_sum(Sums<N> sums) {
  __shared__ Sums<N> of_warp[warp_lanes];
  sums = warp_sum(sums);
  if (CudaWarp::lane() == 0) of_warp[threadIdx.x / warp_lanes] = sums;
  __syncthreads();
  if (threadIdx.x >= warp_lanes) return sums;
  return warp_sum(threadIdx.x < blockDim.x / warp_lanes ? of_warp[threadIdx.x] : Sums<N>{});
}

/// A tile of several warps has a block to itself.
template <class Loop>
inline constexpr int tiles_of_block = warps_of_tile<Loop> > 1 ? 1 : block_threads / warp_lanes;

template <class Loop>
inline constexpr int threads_of_block = tiles_of_block<Loop> * warps_of_tile<Loop> * warp_lanes;

template <class Loop, class Phase>
__device__ __forceinline__ SumsOf<Phase> run_tiles(const Loop& loop, const Phase& phase, unsigned first,
                                                   unsigned step, unsigned end, bool backward) {
  extern __shared__ double warp_scratch[];
  const unsigned place = warps_of_tile<Loop> > 1 ? 0 : threadIdx.x / warp_lanes;
  const CudaWarp warp{warp_scratch + place * (scratch_bytes<Loop> / sizeof(double))};
  SumsOf<Phase> sums{};
#pragma unroll 1
  for (unsigned t = first + place; t < end; t += step)
    loop.tile(warp, backward ? end - 1 - t : t, phase, sums);
  return sums;
}

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(Index n, Body body) {
  const Index step = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < n; i += step) body(i);
}

struct FewBytes {
  static constexpr int most = 512;
  char* to;
  char bytes[most];
};

/// A thread for each byte.
template <class Bytes>
__global__ void store_kernel(CONJURE_GRID_CONSTANT const Bytes few) {
  few.to[threadIdx.x] = few.bytes[threadIdx.x];
}

/// Blocks pass their sums through slots that hold `vacant` until then, so a sum is its own signal.
using Slot = volatile std::uint64_t;
inline constexpr std::uint64_t vacant = ~std::uint64_t{0};  // a NaN, and so is vacant - 1

__device__ __forceinline__ void post(Slot* slot, double sum) { *slot = lesser(bits(sum), vacant - 1); }

/// Waits for the sums in `Batch` slots, `step` apart and below `end`, and adds them in that order.
template <int N, int Batch>
__device__ __forceinline__ Sums<N> collect(const Slot* slots, unsigned pitch, unsigned first, unsigned step,
                                           unsigned end) {
  for (;;) {
    std::uint64_t seen[Batch][N];
#pragma unroll
    for (unsigned k = 0; k < Batch; ++k) {
      const unsigned slot = first + k * step;
      for (unsigned n = 0; n < N; ++n) seen[k][n] = slot < end ? slots[n * pitch + slot] : 0;
    }
    bool complete = true;
    Sums<N> sums{};
#pragma unroll
    for (const auto& of_block : seen) {
      for (int n = 0; n < N; ++n) {
        complete &= of_block[n] != vacant;
        sums.term[n] += reinterpret<double>(of_block[n]);
      }
    }
    if (complete) return sums;
  }
}

/// On one multiprocessor, which has 65536 registers.
template <class Loop, class Phase>
inline constexpr int blocks_at_once = 65'536 / threads_of_block<Loop> / Launch<Loop, Phase>::registers;

/// Those of them that a launch bound may ask for. Turing holds 1024 threads, and every other card enough.
template <class Loop, class Phase>
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 750
inline constexpr int bound_blocks = lesser(blocks_at_once<Loop, Phase>, 1024 / threads_of_block<Loop>);
#else
inline constexpr int bound_blocks = blocks_at_once<Loop, Phase>;
#endif

/// One phase. Each block posts its sums and leaves; one more block, the last, adds them in a fixed order,
/// empties the slots and takes the step.
template <class Loop, class Phase, class State>
__global__ void __launch_bounds__(threads_of_block<Loop>, (bound_blocks<Loop, Phase>))
    phase_kernel(CONJURE_GRID_CONSTANT const Loop loop, Phase phase, State* state, Slot* slots) {
  constexpr int count = Phase::sums;
  static_assert(count <= (warps_of_tile<Loop> == 1 ? max_sums : 0));
  if (!begin_phase(phase, state)) return;
  const unsigned blocks = gridDim.x - (count > 0 ? 1 : 0);
  constexpr unsigned tiles = tiles_of_block<Loop>;
  if (blockIdx.x < blocks) {
    [[maybe_unused]] Sums<count> sums =
        run_tiles(loop, phase, blockIdx.x * tiles, blocks * tiles, static_cast<unsigned>(loop.tiles()),
                  sweeps_backward(phase));
    if constexpr (count > 0) {
      sums = block_sum(sums);
      if (threadIdx.x > 0) return;
      for (int n = 0; n < count; ++n) post(slots + Index{n} * max_blocks + blockIdx.x, sums[n]);
    }
  } else if constexpr (count > 0) {
    constexpr int batch = count <= 16 ? 16 / count : 1;
    Sums<count> sums{};
    for (unsigned first = threadIdx.x; first < blocks; first += batch * block_threads) {
      sums += collect<count, batch>(slots, max_blocks, first, block_threads, blocks);
      for (unsigned block = first; block < lesser(blocks, first + batch * block_threads);
           block += block_threads) {
        for (int n = 0; n < count; ++n) slots[n * max_blocks + block] = vacant;
      }
    }
    sums = block_sum(sums);
    if (threadIdx.x == 0) end_phase(phase, state, sums);
  }
}

}  // namespace conjure::detail
