// What loop bodies need from the processor. The atomics are for integers, whose results do not depend on
// order.
#pragma once

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// Tells the compiler that a pointer which was read from memory is not to a GPU's shared memory.
template <class T>
CONJURE_HD T* in_main_memory(T* pointer) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

/// Keeps a pointer into main memory in a GPU's registers. The compiler would otherwise put it together again
/// from its parts at each use, in 64-bit arithmetic.
template <class T>
CONJURE_HD T* held(T* pointer) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+l"(pointer));
#endif
  return in_main_memory(pointer);
}

/// Loads a value that no kernel in flight writes.
template <class T>
CONJURE_HD T load_constant(const T* address) {
#ifdef __CUDA_ARCH__
  return __ldg(address);
#else
  return *address;
#endif
}

/// The same for a struct of 8 or 16 bytes, in one access.
template <class T>
  requires((sizeof(T) == 8 || sizeof(T) == 16) && alignof(T) == sizeof(T))
CONJURE_HD T load_whole(const T* address) {
#ifdef __CUDA_ARCH__
  return reinterpret<T>(
      __ldg(reinterpret_cast<const std::conditional_t<sizeof(T) == 8, uint2, ulonglong2>*>(address)));
#else
  T whole;
  memcpy(&whole, address, sizeof whole);
  return whole;
#endif
}

template <class T>
struct alignas(16) Four {
  T place[4];
};

/// Loads or stores neighbouring values that are aligned like `Group`, in as few accesses as that allows.
template <class Group, class T>
CONJURE_HD Group load_aligned(const T* address) {
#ifdef __CUDA_ARCH__
  return *reinterpret_cast<const Group*>(address);
#else
  Group group;
  memcpy(&group, address, sizeof group);
  return group;
#endif
}

template <class Group, class T>
CONJURE_HD void store_aligned(T* address, const Group& group) {
#ifdef __CUDA_ARCH__
  *reinterpret_cast<Group*>(address) = group;
#else
  memcpy(address, &group, sizeof group);
#endif
}

/// Loads a value that is used once, so that it leaves the cache before the vectors do.
template <class T>
CONJURE_HD T load_once(const T* address) {
#ifdef __CUDA_ARCH__
  return __ldcs(address);
#else
  return load_constant(address);
#endif
}

/// Starts to bring a line into a GPU's L2 cache, which costs no register.
CONJURE_HD void prefetch_line([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// Loads a value that other threads change with atomics. It may be out of date.
template <class T>
CONJURE_HD std::remove_cv_t<T> peek(const T* address) {
#ifdef __CUDA_ARCH__
  return *address;
#else
  return __atomic_load_n(address, __ATOMIC_RELAXED);
#endif
}

/// Loads such a value from where the atomics act, so that a loop that waits for a change sees it.
template <class T>
CONJURE_HD T atomic_read(const T* address) {
  return peek(static_cast<const volatile T*>(address));
}

/// The type that CUDA's atomics take for an integer.
template <class T>
using AtomicWord = std::conditional_t<sizeof(T) == 8, unsigned long long, T>;

// NOLINTBEGIN(readability-non-const-parameter): the builtins write through these pointers

/// Returns the value from before, like the next two.
template <std::integral T>
CONJURE_HD T atomic_add(T* address, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  using Word = AtomicWord<T>;
  return static_cast<T>(atomicAdd(reinterpret_cast<Word*>(address), static_cast<Word>(value)));
#else
  return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
#endif
}

CONJURE_HD unsigned atomic_or(unsigned* address, unsigned value) {
#ifdef __CUDA_ARCH__
  return atomicOr(address, value);
#else
  return __atomic_fetch_or(address, value, __ATOMIC_RELAXED);
#endif
}

template <std::integral T>
CONJURE_HD T atomic_replace(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  using Word = AtomicWord<T>;
  return static_cast<T>(
      atomicCAS(reinterpret_cast<Word*>(address), static_cast<Word>(expected), static_cast<Word>(value)));
#else
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

CONJURE_HD void atomic_max(unsigned* address, unsigned value) {
#ifdef __CUDA_ARCH__
  atomicMax(address, value);
#else
  for (unsigned seen = peek(address); seen < value;) seen = atomic_replace(address, seen, value);
#endif
}

/// For an unsigned or an Index.
template <std::integral T>
CONJURE_HD void atomic_min(T* address, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 4) {
    atomicMin(address, value);
  } else if (value < peek(address)) {
    atomicMin(reinterpret_cast<long long*>(address), static_cast<long long>(value));
  }
#else
  for (T seen = peek(address); value < seen;) seen = atomic_replace(address, seen, value);
#endif
}

/// Stores a value that other threads may store too, or peek at.
CONJURE_HD void poke(unsigned* address, unsigned value) {
#ifdef __CUDA_ARCH__
  *address = value;
#else
  __atomic_store_n(address, value, __ATOMIC_RELAXED);
#endif
}

// NOLINTEND(readability-non-const-parameter)

/// Calls change(array[index]). A GPU keeps the array in registers only if it tries every constant index.
template <class T, int Size, class Change>
CONJURE_HD void at_index(T (&array)[Size], int index, const Change& change) {
#ifdef __CUDA_ARCH__
  CONJURE_UNROLL
  for (int u = 0; u < Size; ++u) {
    T changed = array[u];
    change(changed);
    array[u] = u == index ? changed : array[u];
  }
#else
  change(array[index]);
#endif
}

/// 1 / x, on a GPU to within the last bit and for normal numbers alone.
CONJURE_HD float quick_inverse(float x) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

CONJURE_HD unsigned high_product(unsigned a, unsigned b) {
#ifdef __CUDA_ARCH__
  return __umulhi(a, b);
#else
  return static_cast<unsigned>(std::uint64_t{a} * b >> 32U);
#endif
}

CONJURE_HD int lowest_set_bit(unsigned mask) {
#ifdef __CUDA_ARCH__
  return __ffs(static_cast<int>(mask)) - 1;
#else
  return __builtin_ctz(mask);
#endif
}

CONJURE_HD int set_bits(unsigned mask) {
#ifdef __CUDA_ARCH__
  return __popc(mask);
#else
  return __builtin_popcount(mask);
#endif
}

/// The first index in [first, last) at which `reached`, false and then true, is true; `last` if there is
/// none.
template <class Predicate>
CONJURE_HD Index bisect(Index first, Index last, Predicate reached) {
  while (first < last) {
    const Index middle = first + (last - first) / 2;
    if (reached(middle)) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

}  // namespace conjure::detail
