// The kernels by which the GPUs of a node talk without their hosts. Each rank has an inbox for every other,
// which that one has mapped and writes to. All counts lie in the inboxes, so a graph can repeat the kernels.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "conjure/comm/transports/transport.hpp"
#include "conjure/space/loops/launch.hpp"

namespace conjure::detail {

/// The most ranks that reach each other in this way.
inline constexpr int max_peers = 16;

/// One direction between two ranks, at one of its ends.
struct alignas(128) PipeEnd {
  std::uint64_t theirs;  // the messages that the other end has finished, which it writes
  std::uint64_t ours;
  unsigned blocks_done;
};

struct Inbox {
  static constexpr Index slot_words = Index{1} << 19;

  PipeEnd sending;
  PipeEnd receiving;
  PipeEnd summing;
  double terms[2][max_long_sum];  // sums take the two in turn, since no rank gets two ahead of another
  std::uint32_t slot[slot_words];
};

/// A copy into another rank's slot, or out of one's own.
struct Move {
  const std::uint32_t* from;
  std::uint32_t* to;
  Index words;
  PipeEnd* here;
  PipeEnd* there;
};

struct Moves {
  Move move[max_peers];
  unsigned count;
  unsigned lead;  // by which the other end must be ahead: 0 for a free slot, 1 for a full one
};

/// What the other end wrote before this count can be read after it. It is 1 to 4% faster than a fence.
__device__ __forceinline__ std::uint64_t count_of_peer(const PipeEnd* end) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  std::uint64_t count = 0;
  asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(count) : "l"(&end->theirs) : "memory");
#else
  const std::uint64_t count = *static_cast<const volatile std::uint64_t*>(&end->theirs);
  __threadfence_system();
#endif
  return count;
}

/// `stop` is in the host's memory, and ends the wait.
__device__ __forceinline__ void wait_for_peer(const PipeEnd* end, std::uint64_t count, const int* stop) {
  for (unsigned spins = 1; count_of_peer(end) < count; ++spins) {
    if (spins % 4096 == 0 && *static_cast<const volatile int*>(stop) != 0) break;
  }
}

__device__ __forceinline__ void tell_peer(PipeEnd* end, std::uint64_t count) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  asm volatile("fence.acq_rel.sys;" ::: "memory");
#else
  __threadfence_system();
#endif
  *static_cast<volatile std::uint64_t*>(&end->theirs) = count;
}

/// A row of the grid shares each move. Its last block to finish tells the other end.
template <int Batch>
__global__ void __launch_bounds__(block_threads)
    move_kernel(CONJURE_GRID_CONSTANT const Moves moves, const int* stop) {
  for (unsigned m = blockIdx.y; m < moves.count; m += gridDim.y) {
    const Move& move = moves.move[m];
    std::uint64_t before = 0;
    if (threadIdx.x == 0) {
      before = move.here->ours;
      wait_for_peer(move.here, before + moves.lead, stop);
    }
    __syncthreads();
    const Index step = Index{gridDim.x} * block_threads;
    for (Index k = Index{blockIdx.x} * block_threads + threadIdx.x; k < move.words; k += Batch * step) {
      std::uint32_t words[Batch];
#pragma unroll
      for (int u = 0; u < Batch; ++u)
        words[u] = k + u * step < move.words ? __ldcg(move.from + k + u * step) : 0;
#pragma unroll
      for (int u = 0; u < Batch; ++u) {
        if (k + u * step < move.words) move.to[k + u * step] = words[u];
      }
    }
    __syncthreads();
    if (threadIdx.x > 0) continue;
    if (gridDim.x > 1) {
      __threadfence();  // the last block's fence passes this one's writes on to the peer
      if (atomicInc(&move.here->blocks_done, gridDim.x - 1) != gridDim.x - 1) continue;
    }
    move.here->ours = before + 1;
    tell_peer(move.there, before + 1);
  }
}

/// The inboxes between this rank and each rank, itself included.
struct Peers {
  Inbox* here[max_peers];
  Inbox* there[max_peers];
  int count;
};

/// One block. Every rank adds the same terms in the order of the ranks, and so gets the same bits.
template <class Real>
__global__ void __launch_bounds__(block_threads)
    sum_kernel(CONJURE_GRID_CONSTANT const Peers peers, Real* totals, int count, const int* stop) {
  const std::uint64_t before = peers.here[0]->summing.ours;
  const auto thread = static_cast<int>(threadIdx.x);
  for (int k = thread; k < peers.count * count; k += block_threads)
    peers.there[k / count]->terms[before % 2][k % count] = totals[k % count];
  __syncthreads();
  if (thread < peers.count) {
    tell_peer(&peers.there[thread]->summing, before + 1);
    wait_for_peer(&peers.here[thread]->summing, before + 1, stop);
  }
  __syncthreads();
  for (int n = thread; n < count; n += block_threads) {
    Real sum = 0;
    for (int peer = 0; peer < peers.count; ++peer) sum += __ldcg(&peers.here[peer]->terms[before % 2][n]);
    totals[n] = sum;
  }
  if (thread == 0) peers.here[0]->summing.ours = before + 1;
}

}  // namespace conjure::detail
