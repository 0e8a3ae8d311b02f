// Attributes and loop hints. They are all that differs between a C++ and a CUDA translation unit.
#pragma once

#if __cplusplus <= 201703L
// A missing file ends the compilation at once, where #error would let dozens of errors follow.
#include "conjure needs C++20: compile with -std=c++20"
#endif

#ifdef __CUDACC__
#define CONJURE_HD __host__ __device__ __forceinline__
#define CONJURE_DEVICE __device__ __forceinline__
// Before a template for both sides that calls what it is given, which may be for one side only.
#define CONJURE_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define CONJURE_HD inline __attribute__((always_inline))
#define CONJURE_DEVICE inline
#define CONJURE_EITHER_SIDE
#endif

// For small functions that set-up code calls in many places, where inlining would only cost compile time.
#define CONJURE_OUT_OF_LINE __attribute__((noinline))

// For functions that only arrange work or words: compiled for size, which is faster to do.
#define CONJURE_COLD __attribute__((cold, noinline))

// For a loop that only such functions call, and that would otherwise be compiled like them.
#define CONJURE_HOT __attribute__((hot, noinline))

#ifdef __CUDA_ARCH__
#define CONJURE_UNROLL _Pragma("unroll")
#define CONJURE_NO_UNROLL _Pragma("unroll 1")
#else
#define CONJURE_UNROLL
#define CONJURE_NO_UNROLL
#endif

// Lets a kernel index its argument without a copy. nvcc 12 compiles for older cards unless told otherwise.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define CONJURE_GRID_CONSTANT __grid_constant__
#else
#define CONJURE_GRID_CONSTANT
#endif

#ifdef _OPENMP
#define CONJURE_OMP(...) _Pragma(#__VA_ARGS__)
#else
#define CONJURE_OMP(...)
#endif

// The next loop's iterations are independent, so it vectorises without alias checks, with or without OpenMP.
// nvcc 12 puts the hint before the wrong statement.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDA_ARCH__) && \
    (!defined(__NVCC__) || __CUDACC_VER_MAJOR__ >= 13)
#define CONJURE_SIMD _Pragma("GCC ivdep")
#else
#define CONJURE_SIMD
#endif
