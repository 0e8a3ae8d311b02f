// The ways to an engine: in a space that the caller names, or in the one that -space chooses.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "conjure/runtime/engine/local_engine.hpp"

namespace conjure::detail {

/// runtime/gathering/ has the one for `Mpi`.
template <class Comm>
struct EngineMaker {
  static_assert(std::same_as<Comm, Self>, "for a Solver with Mpi, include <conjure/mpi.hpp>");

  template <class T, class Space>
  static std::unique_ptr<Engine<T>> make(Self /*comm*/, const std::optional<Space>& given,
                                         const Options& options) {
    const Space space = given ? *given : Space();
    return make_local_engine<T, Space>(space, Choices(options), store_matrix<T, Space>);
  }
};

/// Collective. Without a space, it takes the default one, or the rank's share of its node.
template <class T, class Space, class Comm>
std::unique_ptr<Engine<T>> make_engine(const Comm& comm, const std::optional<Space>& given,
                                       const Options& options) {
  return EngineMaker<Comm>::template make<T, Space>(comm, given, options);
}

/// Starts CUDA on a thread of its own, while the program does other work. A process that is sure to solve
/// also `opens` the GPU, if there is only one.
template <class Gpu>
CONJURE_COLD void start_gpu([[maybe_unused]] bool opens) {
  if constexpr (HasDevices<Gpu>) {
    static const std::jthread starter([opens] {
      const HeldTraps held;
      attempt([&] {
        if (Gpu::device_count() == 1 && opens) Gpu(0).synchronize();
      });
    });
  }
}

template <class T>
struct ChosenEngine {
  std::unique_ptr<Engine<T>> engine;
  std::string obstacle;  // to a GPU, where -space auto has taken the host
};

/// Collective. Reads -space: auto takes GPUs if every rank has one. `Gpu` is `Cuda`, or `Host` where there is
/// no CUDA.
template <class T, class Gpu, class Comm>
CONJURE_COLD ChosenEngine<T> choose_engine(const Comm& comm, const Options& options) {
  static_assert(ExecutionSpace<Gpu>, "to choose a GPU at run time under nvcc, include <conjure/cuda.cuh>");
  std::string obstacle = "this program was built without CUDA";
  std::string wish;
  comm.agree([&] {
    wish = read_word(options, "-space", {"auto", "host", "cuda"});
    if constexpr (HasDevices<Gpu>) obstacle = wish == "host" ? "" : Gpu::obstacle();
    if (wish == "cuda" && !obstacle.empty())
      fail(comm.size() > 1 ? text("rank ", comm.rank(), ": ") : "", "-space cuda needs a GPU: ", obstacle);
  });
  if (comm.least(wish != "host" && obstacle.empty() ? 1 : 0) == 1)
    return {make_engine<T, Gpu>(comm, std::optional<Gpu>(), options), {}};
  comm.agree([&] {
    if (wish == "cuda") fail("rank ", comm.rank(), ": -space is cuda here, but not on all ranks");
  });
  if (obstacle.empty()) obstacle = "another rank has no GPU";
  return {make_engine<T, Host>(comm, std::optional<Host>(), options), wish == "auto" ? obstacle : ""};
}

}  // namespace conjure::detail
