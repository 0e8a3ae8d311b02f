#pragma once

#include "conjure/space/host.hpp"

namespace conjure {

class Cuda;

namespace detail {

/// The host, or this kind of GPU.
template <class Gpu>
struct HostOr {
  using gpu_type = Gpu;
};

template <class Space>
inline constexpr bool is_any_space = false;

template <class Gpu>
inline constexpr bool is_any_space<HostOr<Gpu>> = true;

template <class Space>
concept SolverSpace = is_any_space<Space> || ExecutionSpace<Space>;

}  // namespace detail

/// In place of a Solver's space: the one that `-space auto|host|cuda` chooses at run time. It can be a GPU in
/// a program that links conjure::compiled with CUDA, and under nvcc.
#if defined(CONJURE_COMPILED_CUDA) || defined(__CUDACC__)
using AnySpace = detail::HostOr<Cuda>;
#else
using AnySpace = detail::HostOr<Host>;
#endif

}  // namespace conjure
