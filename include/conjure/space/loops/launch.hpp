// How a GPU runs a loop. Every number here was tuned on an NVIDIA H100 80GB HBM3, with CUDA 13.0.
#pragma once

#include "conjure/core/types.hpp"

namespace conjure::detail {

inline constexpr int warp_lanes = 32;
inline constexpr int block_threads = 256;

/// A thread's registers. Spilled ones cost more than the threads that more registers crowd out.
inline constexpr int fewest_registers = 40;  // for loops that mostly wait for dependent loads
inline constexpr int fewer_registers = 48;
inline constexpr int few_registers = 64;
inline constexpr int stencil_registers = 80;
inline constexpr int many_registers = 128;

/// The most blocks of a kernel. Many short blocks keep the sweep in order and the multiprocessors evenly
/// loaded, but each pays for its own sums.
inline constexpr int max_blocks = 32'768;
inline constexpr int vector_blocks = 4096;
inline constexpr int all_blocks = 1 << 30;  // a tile for each warp, where rows far apart share lines; no sums
inline constexpr int one_wave = 0;          // as many as run at once

/// Threads that each walk along a row of their own must be few enough for their lines to stay in the L1
/// cache. These are their blocks on each multiprocessor.
inline constexpr int row_walking_blocks = 3;

/// Lanes that share a row each get about this many entries, and fewer until there are this many threads.
inline constexpr int entries_of_lane = 8;
inline constexpr int threads_to_fill = 1 << 17;

/// The persistent kernel. A sum among few blocks is faster, so a block has at least this many warps.
inline constexpr int resident_least_warps = 16;
inline constexpr int resident_threads = 1024;
inline constexpr int max_resident_blocks = 5 * warp_lanes;

/// Multigrid's tiles on a grid. One fills a multiprocessor, and asks the cache for the planes so far ahead.
inline constexpr int marching_warps = 12;
inline constexpr int marching_registers = 168;
inline constexpr int marching_lead = 2;
inline constexpr int small_level_warps = 32;

template <int Registers, int Blocks>
struct LaunchWith {
  static constexpr int registers = Registers;
  static constexpr int blocks = Blocks;
};

/// A loop or a phase that needs another shape specialises this.
template <class Loop, class Phase>
struct Launch : LaunchWith<few_registers, max_blocks> {};

}  // namespace conjure::detail
