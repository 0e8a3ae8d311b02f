// The three kernels that run everything: a plain loop, one phase, and whole iterations.
#pragma once

#include <cuda_runtime.h>

#include <cub/warp/warp_reduce.cuh>

#include "conjure/space/phase.hpp"

namespace conjure::detail {

#ifndef TUNE_BLOCK
#define TUNE_BLOCK 256
#endif
#ifndef TUNE_RT
#define TUNE_RT 1024
#endif
inline constexpr int block_threads = TUNE_BLOCK;
inline constexpr int max_sums = 16;
inline constexpr int max_blocks = 32768;
inline constexpr int resident_threads = TUNE_RT;
inline constexpr int max_resident_blocks = 5 * warp_lanes;

/// What a loop's GPU kernel may ask of its 32 threads.
struct CudaWarp {
  static constexpr unsigned everyone = 0xffffffffU;
  void* shared;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % warp_lanes); }
  __device__ static void sync() { __syncwarp(); }
  __device__ static unsigned ballot(bool vote) { return __ballot_sync(everyone, vote); }

  template <class T>
  __device__ static T shuffle(T value, int from) {
    return __shfl_sync(everyone, value, from);
  }

  template <class T>
  __device__ T* scratch() const {
    return static_cast<T*>(shared);
  }
};

/// The sum over a warp, in its first lane.
template <int N>
__device__ __forceinline__ Sums<N> warp_sum(Sums<N> sums) {
  typename cub::WarpReduce<double>::TempStorage unused;  // a full warp shuffles
#pragma unroll
  for (int n = 0; n < N; ++n) sums.term[n] = cub::WarpReduce<double>(unused).Sum(sums.term[n]);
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

template <class Loop, class Phase>
__device__ __forceinline__ SumsOf<Phase> run_tiles(const Loop& loop, const Phase& phase, unsigned first, unsigned step, unsigned end, bool backward) {
  extern __shared__ double warp_scratch[];
  const unsigned own = threadIdx.x / warp_lanes;
  const CudaWarp warp{warp_scratch + own * (scratch_bytes<Loop> / sizeof(double))};
  SumsOf<Phase> sums{};
  #pragma unroll 1
  for (unsigned t = first + own; t < end; t += step) loop.tile(warp, backward ? end - 1 - t : t, phase, sums);
  return sums;
}

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(Index n, Body body) {
  const Index step = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < n; i += step) body(i);
}

/// Blocks pass their sums through slots that hold `vacant` until then, so a sum is its own signal.
using Slot = volatile std::uint64_t;
inline constexpr std::uint64_t vacant = ~std::uint64_t{0};  // a NaN, and so is vacant - 1

__device__ __forceinline__ void post(Slot* slot, double sum) { *slot = lesser(bits(sum), vacant - 1); }

/// Waits for the sums of `Batch` blocks, `step` apart and below `blocks`, and adds them in that order.
template <int N, int Batch>
__device__ __forceinline__ Sums<N> collect(const Slot* slots, unsigned pitch, unsigned first, unsigned step, unsigned blocks) {
  for (;;) {
    std::uint64_t seen[Batch][N];
#pragma unroll
    for (unsigned k = 0; k < Batch; ++k) {
      const unsigned block = first + k * step;
      for (unsigned n = 0; n < N; ++n) seen[k][n] = block < blocks ? slots[n * pitch + block] : 0;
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

/// One phase. Many short blocks keep the sweep in order, so neighbouring rows meet in the cache. Each posts its sums
/// and leaves; one more block, the last, adds them in a fixed order, empties the slots and takes the step.
template <class Loop, class Phase, class State>
__global__ void __launch_bounds__(block_threads, 65536 / block_threads / registers<Loop>)
    phase_kernel(const __grid_constant__ Loop loop, Phase phase, State* state, Slot* slots) {
  constexpr int count = Phase::sums;
  static_assert(count <= max_sums);
  if (!begin_phase(phase, state)) return;
  const unsigned blocks = gridDim.x - (count > 0 ? 1 : 0);
  constexpr unsigned warps = block_threads / warp_lanes;
  if (blockIdx.x < blocks) {
    [[maybe_unused]] Sums<count> sums = run_tiles(loop, phase, blockIdx.x * warps, blocks * warps, static_cast<unsigned>(loop.tiles()), sweeps_backward(phase));
    if constexpr (count > 0) {
      sums = block_sum(sums);
      if (threadIdx.x > 0) return;
      for (int n = 0; n < count; ++n) post(slots + n * max_blocks + blockIdx.x, sums[n]);
    }
  } else if constexpr (count > 0) {
    constexpr int batch = count <= 16 ? 16 / count : 1;
    Sums<count> sums{};
    for (unsigned first = threadIdx.x; first < blocks; first += batch * block_threads) {
      sums += collect<count, batch>(slots, max_blocks, first, block_threads, blocks);
      for (unsigned block = first; block < lesser(blocks, first + batch * block_threads); block += block_threads) {
        for (int n = 0; n < count; ++n) slots[n * max_blocks + block] = vacant;
      }
    }
    sums = block_sum(sums);
    if (threadIdx.x == 0) end_phase(phase, state, sums);
  }
}

/// A barrier and a sum over all blocks in one trip through memory: each block posts its sums into slots that hold
/// `vacant`, and reads everybody's until none does. Three sets of slots take turns, so that a block can clear the
/// set before the current one, which all have finished reading.
class GridSum {
 public:
  static constexpr int most_sums = 4;
  static constexpr int slots_per_set = most_sums * max_resident_blocks;
  static constexpr int slots = 3 * slots_per_set;

  __device__ explicit GridSum(Slot* vacant_slots) : slots_(vacant_slots) {}

  /// For a block's first warp, after a block barrier. Takes and returns the sums in the first lane.
  template <int N>
  __device__ __forceinline__ Sums<N> operator()(Sums<N> own) {
    static_assert(N >= 1 && N <= most_sums);
    if (gridDim.x == 1) return own;
    Slot* current = slots_ + set_ * slots_per_set;
    Slot* previous = slots_ + (set_ + 2) % 3 * slots_per_set;
    set_ = (set_ + 1) % 3;
    if (threadIdx.x == 0) {
      fence();
      for (int n = 0; n < N; ++n) post(current + n * max_resident_blocks + blockIdx.x, own[n]);
    }
    const Sums<N> sums = collect<N, max_resident_blocks / warp_lanes>(current, max_resident_blocks, threadIdx.x, warp_lanes, gridDim.x);
    __syncwarp();
    acquire();
    if (threadIdx.x == 0) {
      for (int n = 0; n < most_sums; ++n) previous[n * max_resident_blocks + blockIdx.x] = vacant;
    }
    return warp_sum(sums);
  }

 private:
  __device__ static void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

  __device__ static void acquire() {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13 && !defined(TUNE_FULLFENCE)
    asm volatile("fence.acquire.gpu;" ::: "memory");
#else
    fence();
#endif
  }

  Slot* slots_;
  int set_ = 0;
};

template <class Loop, class Phase>
struct SharedSweep : Sweep<Loop, Phase> {
  unsigned tiles;
  unsigned tiles_per_block;

  SharedSweep(const Sweep<Loop, Phase>& sweep, Index blocks)
      : Sweep<Loop, Phase>(sweep), tiles(static_cast<unsigned>(sweep.loop.tiles())), tiles_per_block(static_cast<unsigned>(divide_up(tiles, blocks))) {}
};

template <class Loop, class Phase, class State>
__device__ __forceinline__ bool resident_phase(const SharedSweep<Loop, Phase>& sweep, State& state, GridSum& grid_sum) {
  Phase phase = sweep.phase;
  if (!begin_phase(phase, &state)) return false;
  // Each block has the same stretch of rows in every phase.
  const unsigned share = sweep.tiles_per_block;
  SumsOf<Phase> sums = block_sum(run_tiles(sweep.loop, phase, blockIdx.x * share, blockDim.x / warp_lanes, lesser((blockIdx.x + 1) * share, sweep.tiles), false));
  if (threadIdx.x < warp_lanes) {
    sums = grid_sum(sums);
    if (threadIdx.x == 0) end_phase(phase, &state, sums);
  }
  __syncthreads();
  return true;
}

template <class... Sweeps>
struct Iteration : Sweeps... {};

/// Up to `iterations` rounds of all the sweeps, in one cooperative launch. Every block keeps its own copy of the
/// state and takes every step itself, from the same totals.
template <class State, class... Sweeps>
__global__ void __launch_bounds__(resident_threads, 1)
    resident_kernel(State* state, int iterations, Slot* slots, const __grid_constant__ Iteration<Sweeps...> iteration) {
  __shared__ State own;
  if (threadIdx.x == 0) own = *state;
  __syncthreads();
  GridSum grid_sum(slots);
  int done = 0;
  while (done < iterations && (resident_phase(static_cast<const Sweeps&>(iteration), own, grid_sum) && ...)) ++done;
  if (threadIdx.x == 0 && blockIdx.x == 0) *state = own;
}

}  // namespace conjure::detail
