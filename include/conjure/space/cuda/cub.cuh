// The scan and the sort, by CUB. Its headers are slow to read, so a program that links conjure::compiled gets
// only the declarations.
#pragma once

#include <cstdint>

#include "conjure/core/types.hpp"
#include "conjure/space/cuda/runtime.cuh"

#ifndef CONJURE_COMPILED_CUDA
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#endif

namespace conjure::detail {

template <class Gpu, class Count>
void cub_scan(const Gpu& gpu, Count* counts, Index n);

template <class Gpu, class Key>
void cub_sort(const Gpu& gpu, Key* keys, std::uint32_t* items, Index n, int key_bits);

#ifndef CONJURE_COMPILED_CUDA

/// CUB's algorithms are called twice: to size their scratch memory, and to run.
template <class Gpu, class Call>
void with_cub(const Gpu& gpu, const Call& call) {
  const auto scope = gpu.make_current();
  std::size_t bytes = 0;
  check_cuda(call(nullptr, bytes), "sizing a sort or scan");
  const auto temporary = gpu.allocate(static_cast<Index>(bytes));
  check_cuda(call(temporary.get(), bytes), "sorting or scanning");
}

template <class Gpu, class Count>
void cub_scan(const Gpu& gpu, Count* counts, Index n) {
  with_cub(gpu, [&](void* temporary, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(temporary, bytes, counts, n, gpu.stream());
  });
}

template <class Gpu, class Key>
void cub_sort(const Gpu& gpu, Key* keys, std::uint32_t* items, Index n, int key_bits) {
  const auto other_keys = gpu.allocate(8 * n);
  const auto other_items = gpu.allocate(4 * n);
  cub::DoubleBuffer<Key> key(keys, static_cast<Key*>(other_keys.get()));
  cub::DoubleBuffer<std::uint32_t> item(items, static_cast<std::uint32_t*>(other_items.get()));
  with_cub(gpu, [&](void* temporary, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(temporary, bytes, key, item, static_cast<std::uint32_t>(n), 0,
                                           key_bits, gpu.stream());
  });
  if (key.Current() != keys) gpu.copy(keys, key.Current(), 8 * n);
  if (item.Current() != items) gpu.copy(items, item.Current(), 4 * n);
}

#endif

}  // namespace conjure::detail
