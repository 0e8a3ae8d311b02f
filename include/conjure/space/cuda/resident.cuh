// The persistent kernel, which runs whole iterations on systems that fit in the cache. Its time is the
// latency of its grid-wide sums, so each of them is one trip through memory, and all of a phase's sums travel
// side by side.
#pragma once

#include "conjure/space/cuda/kernels.cuh"

namespace conjure::detail {

inline constexpr int max_resident_sums = 3;
/// A warp for each sum, and one that tells other blocks when this one's stores can be read.
inline constexpr int resident_channels = max_resident_sums + 1;

/// A sum over all blocks, for one warp of each: it posts its own term, and reads everybody's until none is
/// vacant. Four sets of slots take turns. Once a sum is complete, all have read the set before it, and a
/// block empties its slot there. It needs that set again three sums later, and every second phase publishes
/// its stores.
class Channel {
 public:
  static constexpr unsigned spacing =
      8;  // two sectors for each block, or their writes get in each other's way
  static constexpr Index set_size = Index{spacing} * max_resident_blocks;
  static constexpr Index slots = 4 * set_size;

  __device__ explicit Channel(Slot* vacant_slots) : slots_(vacant_slots) {}

  /// Takes each lane's term, and returns the sum to all.
  __device__ __forceinline__ double sum(double value) {
    value = sum_over_lanes(CudaWarp{}, value);
    return gridDim.x == 1 ? value : sum_over_lanes(CudaWarp{}, exchange(value));
  }

  /// After a block barrier: what each block stored before it is visible to all after the next.
  __device__ __forceinline__ void publish() {
    if (gridDim.x == 1) return;
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
    asm volatile("fence.release.gpu;" ::: "memory");
    exchange(0);
    asm volatile("fence.acquire.gpu;" ::: "memory");
#else
    __threadfence();
    exchange(0);
    __threadfence();
#endif
  }

 private:
  /// Returns this lane's share of all blocks' terms.
  __device__ __forceinline__ double exchange(double value) {
    Slot* current = slots_ + set_ * set_size;
    if (CudaWarp::lane() == 0) post(current + Index{spacing} * blockIdx.x, value);
    const Sums<1> share = collect<1, max_resident_blocks / warp_lanes>(
        current, 0, spacing * CudaWarp::lane(), spacing * warp_lanes, spacing * gridDim.x);
    __syncwarp();
    if (CudaWarp::lane() == 0) slots_[(set_ + 3) % 4 * set_size + Index{spacing} * blockIdx.x] = vacant;
    set_ = (set_ + 1) % 4;
    return share[0];
  }

  Slot* slots_;
  unsigned set_ = 0;
};

/// A sweep, with each block's stretch of its tiles.
template <class Loop, class Phase>
struct SharedSweep : Sweep<Loop, Phase> {
  unsigned tiles;
  unsigned tiles_per_block;

  SharedSweep(const Sweep<Loop, Phase>& sweep, Index blocks)
      : Sweep<Loop, Phase>(sweep),
        tiles(static_cast<unsigned>(sweep.loop.tiles())),
        tiles_per_block(static_cast<unsigned>(divide_up(tiles, blocks))) {}
};

template <class First, class Second>
struct Iteration {
  /// The second sweep reads only its own rows, and the same thread had them in the first. So it needs no
  /// other block's stores, and what the first hands over to it can stay in shared memory.
  static constexpr bool same_rows =
      one_row_a_lane<decltype(First::loop)> && std::is_same_v<decltype(Second::loop), ElementsBy<1>>;

  First first;
  Second second;
};

struct ResidentMemory {
  double terms[max_resident_sums][resident_threads];  // zero beyond the block's threads
  unsigned long long totals[max_resident_sums];       // on their way to the first warp, and otherwise vacant
};

template <bool Publish, bool OnChip, class Loop, class Phase, class State>
__device__ __forceinline__ bool resident_phase(const SharedSweep<Loop, Phase>& sweep, State& state,
                                               ResidentMemory& shared, Channel& channel) {
  constexpr int count = Phase::sums;
  static_assert(count >= 1 && count <= max_resident_sums);
  Phase phase = sweep.phase;
  if (!begin_phase(phase, &state)) return false;
  const unsigned first = blockIdx.x * sweep.tiles_per_block;
  if constexpr (OnChip) {
    extern __shared__ double warp_scratch[];
    phase.hand_over_in(warp_scratch, first * warp_lanes);
  }
  Sums<count> sums = run_tiles(sweep.loop, phase, first, blockDim.x / warp_lanes,
                               lesser(first + sweep.tiles_per_block, sweep.tiles), false);
  for (int n = 0; n < count; ++n) shared.terms[n][threadIdx.x] = sums[n];
  __syncthreads();

  const unsigned role =
      CudaWarp::shuffle(threadIdx.x / warp_lanes, 0);  // which shows the compiler that warps agree
  if (role < count) {
    Sums<4> parts{};
#pragma unroll
    for (unsigned half = 0; half < resident_threads; half += resident_threads / 2) {
      if (half >= blockDim.x) break;
#pragma unroll
      for (unsigned k = 0; k < resident_threads / 2 / warp_lanes; ++k) {
        parts.term[k % 4] += shared.terms[role][half + k * warp_lanes + CudaWarp::lane()];
      }
    }
    sums.term[0] = channel.sum((parts[0] + parts[1]) + (parts[2] + parts[3]));
    if constexpr (count > 1) {
      // A barrier of the whole block would make the step wait for the warp that publishes.
      if (CudaWarp::lane() == 0 && role > 0)
        atomicExch(shared.totals + role, lesser(bits(sums[0]), vacant - 1));
      for (int n = 1; threadIdx.x == 0 && n < count; ++n) {
        std::uint64_t total = vacant;
        while (total == vacant) total = atomicExch(shared.totals + n, vacant);
        sums.term[n] = reinterpret<double>(total);
      }
    }
    if (threadIdx.x == 0) end_phase(phase, &state, sums);
  } else if (Publish && role == max_resident_sums) {
    channel.publish();
  }
  __syncthreads();
  return true;
}

/// Up to `iterations` rounds of two sweeps, in one cooperative launch. Every block keeps its own copy of the
/// state and takes every step itself, from the same totals.
template <class State, class First, class Second>
__global__ void __launch_bounds__(resident_threads, 1)
    resident_kernel(State* state, int iterations, Slot* slots,
                    CONJURE_GRID_CONSTANT const Iteration<First, Second> iteration) {
  constexpr bool same_rows = Iteration<First, Second>::same_rows;
  __shared__ std::uint64_t copy_bytes[divide_up(sizeof(State), 8)];  // a State has a constructor
  __shared__ ResidentMemory shared;
  State& copy = *reinterpret_cast<State*>(copy_bytes);
  if (threadIdx.x == 0) copy = *state;
  if (threadIdx.x < max_resident_sums) shared.totals[threadIdx.x] = vacant;
  for (unsigned t = threadIdx.x; t < resident_threads; t += blockDim.x) {
    for (auto& terms : shared.terms) terms[t] = 0;
  }
  __syncthreads();
  Channel channel(slots + lesser<unsigned>(threadIdx.x / warp_lanes, max_resident_sums) * Channel::slots);
  for (int done = 0; done < iterations; ++done) {
    if (!resident_phase<!same_rows, same_rows>(iteration.first, copy, shared, channel)) break;
    if (!resident_phase<true, same_rows>(iteration.second, copy, shared, channel)) break;
  }
  if (threadIdx.x == 0 && blockIdx.x == 0) *state = copy;
}

}  // namespace conjure::detail
