// A space that runs the GPU's kernels on the CPU, a warp at a time, so that machines without a GPU test their
// arithmetic, their indexing and their graphs. It cannot show races or fences.
#pragma once

#include <conjure/space/host.hpp>
#include <functional>
#include <vector>

#include "support/emulated_warp.hpp"

namespace test {

class EmulatedGpu : public conjure::Host {
  using Index = conjure::Index;

 public:
  static constexpr bool is_gpu = true;
  static constexpr int lanes = warp_lanes;

  /// `cache_bytes` decides which systems get the persistent driver.
  explicit EmulatedGpu(Index cache_bytes = 20'000) : Host(1), cache_bytes_(cache_bytes) {}

  /// Fresh and freed memory is NaN, so that reading it shows. What is freed is not used again while a graph
  /// lives.
  std::shared_ptr<void> allocate(Index bytes) const {
    refuse_in_graph("an allocation");
    if (bytes == 0) return {};
    const auto memory = Host(1).allocate(bytes);
    Host::fill_bytes(memory.get(), 0xff, bytes);
    return {memory.get(), [*this, memory, bytes, entry = ledger().allocated(bytes)](void* freed) {
              Host::fill_bytes(freed, 0xff, bytes);
              ledger().released(entry);
              if (const auto quarantine = state_->quarantine.lock()) quarantine->push_back(memory);
            }};
  }

  void copy(void* to, const void* from, Index bytes) const {
    enqueue([=](const Host& host) { host.copy(to, from, bytes); });
  }

  void fill_bytes(void* to, int byte, Index bytes) const {
    enqueue([=](const Host& host) { host.fill_bytes(to, byte, bytes); });
  }

  void upload(void* to, const void* from, Index bytes) const {
    refuse_in_graph("a copy between host and device");
    Host::copy(to, from, bytes);
  }

  void download(void* to, const void* from, Index bytes) const { upload(to, from, bytes); }
  void synchronize() const { refuse_in_graph("a wait"); }

  template <class Body>
  void for_each(Index n, const Body& body) const {
    enqueue([=](const Host& /*host*/) {
      for (Index i = 0; i < n; ++i) body(i);
    });
  }

  template <class Loop, class Phase, class State>
  void run(const Loop& loop, const Phase& phase, State* state) const {
    enqueue([=](const Host& /*host*/) { run_now(loop, phase, state); });
  }

  static int multiprocessors() { return 2; }
  bool fits_in_cache(Index bytes) const { return bytes <= cache_bytes_; }

  template <class State, class... Sweeps>
  void run_resident(State* state, int iterations, const Sweeps&... sweeps) const {
    while (iterations-- > 0 && (run_now(sweeps.loop, sweeps.phase, state) && ...)) {
    }
  }

  /// As on a GPU, the graph keeps each kernel's arguments as they are now.
  std::function<void()> record(const std::function<void()>& work) const {
    auto quarantine = state_->quarantine.lock();
    if (!quarantine) state_->quarantine = quarantine = std::make_shared<Quarantine>();
    std::vector<Kernel> graph;
    state_->recording = &graph;
    work();
    state_->recording = nullptr;
    return [graph, quarantine, host = Host(1)] {
      for (const Kernel& kernel : graph) kernel(host);
    };
  }

  static void rehearse(const std::function<void()>& /*work*/) {}

 private:
  using Kernel = std::function<void(const Host&)>;
  using Quarantine = std::vector<std::shared_ptr<void>>;

  struct Graphs {
    std::vector<Kernel>* recording = nullptr;
    std::weak_ptr<Quarantine> quarantine;
  };

  void enqueue(const Kernel& kernel) const {
    if (state_->recording == nullptr) return kernel(*this);
    state_->recording->push_back(kernel);
  }

  void refuse_in_graph(const std::string& what) const {
    if (state_->recording != nullptr) throw std::logic_error("a graph cannot hold " + what);
  }

  template <class Loop, class Phase, class State>
  static bool run_now(const Loop& loop, Phase phase, State* state) {
    using namespace conjure::detail;
    if (!begin_phase(phase, state)) return false;
    std::vector<double> scratch(scratch_bytes<Loop> / sizeof(double));
    SumsOf<Phase> sums{};
    Lanes<warps_of_tile<Loop>>::get().run([&] {
      for (Index t = 0; t < loop.tiles(); ++t) {
        loop.tile(EmulatedWarp<warps_of_tile<Loop>>{scratch.data()},
                  sweeps_backward(phase) ? loop.tiles() - 1 - t : t, phase, sums);
      }
    });
    end_phase(phase, state, sums);
    return true;
  }

  conjure::detail::Shared<Graphs> state_ = std::make_shared<Graphs>();
  Index cache_bytes_;
};

}  // namespace test
