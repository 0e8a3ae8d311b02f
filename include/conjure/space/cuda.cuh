#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conjure/core/accounting/ledger.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/space/cuda/clock.cuh"
#include "conjure/space/cuda/cub.cuh"
#include "conjure/space/cuda/graph.cuh"
#include "conjure/space/cuda/kernels.cuh"
#include "conjure/space/cuda/pinned_slots.cuh"
#include "conjure/space/cuda/resident.cuh"
#include "conjure/space/cuda/runtime.cuh"
#include "conjure/space/execution_space.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure {

/// One GPU and one stream on it. The caller's current device is the same after every call as before. Copies
/// share scratch memory, so use them from one thread at a time.
class Cuda {
 public:
  static constexpr bool is_gpu = true;
  static constexpr int lanes = detail::warp_lanes;

  /// The caller's current device and its default stream.
  Cuda() : Cuda(cudaStreamLegacy) {}

  /// The caller's current device. All work is ordered on `stream`, which must outlive the space's users.
  explicit Cuda(cudaStream_t stream) : Cuda(current_device(), stream) {}

  CONJURE_COLD explicit Cuda(int device, cudaStream_t stream = cudaStreamLegacy) {
    current_device();
    if (device < 0 || device >= device_count()) {
      detail::fail("there is no CUDA device ", device, "; this process sees ", device_count());
    }
    shared_ = std::make_shared<Resources>(device);
    const auto scope = make_current();
    shared_->stream = stream;
    shared_->multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
    shared_->resident_scratch = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                                static_cast<int>(sizeof(detail::ResidentMemory)) - 1024;
    if (attribute(cudaDevAttrCooperativeLaunch) != 0) {
      // One of a working set's five vectors may have to fit into shared memory.
      const Index on_chip =
          Index{std::min(shared_->multiprocessors, detail::max_resident_blocks)} * shared_->resident_scratch;
      shared_->cache_bytes = std::min<Index>(attribute(cudaDevAttrL2CacheSize), 4 * on_chip);
    }
    shared_->outbox = pinned_array<char>(detail::mailbox_bytes);
    void* scratch = nullptr;
    detail::check_cuda(cudaMalloc(&scratch, sizeof(Scratch)), "allocating scratch memory");
    shared_->scratch = owner_of<cudaFree>(static_cast<Scratch*>(scratch));
    fill_bytes(scratch, 0xff, sizeof(Scratch));
  }

  /// The GPUs that this process can use: 0 where there is no driver.
  static int device_count() {
    int count = 0;
    if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
    cudaGetLastError();
    return 0;
  }

  int device() const { return shared_->device; }
  cudaStream_t stream() const { return shared_->stream; }

  /// For the library's own calls to CUDA.
  std::unique_ptr<CUctx_st, detail::DeviceContext::Pop> make_current() const {
    return shared_->context.make_current();
  }

  CONJURE_OUT_OF_LINE void synchronize() const {
    const auto scope = make_current();
    if (!shared_->while_waiting)
      return detail::check_cuda(cudaStreamSynchronize(stream()), "waiting for the stream");
    while (!detail::is_idle(stream())) shared_->while_waiting();
  }

  /// Work in equal spaces is ordered.
  bool operator==(const Cuda& other) const {
    return device() == other.device() && stream() == other.stream();
  }

  // The rest models ExecutionSpace, for the library's use.

  CONJURE_COLD std::string description() const {
    cudaDeviceProp properties{};
    detail::check_cuda(cudaGetDeviceProperties(&properties, device()), "reading the device's name");
    return detail::text("cuda, device ", device(), ", ", properties.name);
  }

  /// A number for each device that is the same in every process, whatever it calls the device. It opens none.
  static std::vector<std::uint64_t> identities() {
    std::vector<std::uint64_t> all;
    for (int device = 0; device < device_count(); ++device) {
      cudaDeviceProp properties{};
      detail::check_cuda(cudaGetDeviceProperties(&properties, device), "identifying a device");
      std::uint64_t halves[2];
      std::memcpy(halves, properties.uuid.bytes, sizeof halves);
      all.push_back(detail::splitmix64(halves[0]) ^ halves[1]);
    }
    return all;
  }

  /// Why this process can use no GPU; empty if it can. It opens no device.
  static std::string obstacle() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) return detail::text("no usable CUDA device: ", detail::cause_of(status));
    return detail::has_inherited_cuda() ? detail::forked_cause : "";
  }

  /// Waits for the work so far, and orders all later work of this space and its copies on another stream.
  void change_stream(void* stream) const {
    synchronize();
    shared_->stream = stream != nullptr ? static_cast<cudaStream_t>(stream) : cudaStreamLegacy;
  }

  /// From now on, `synchronize` calls this again and again.
  void while_waiting(std::function<void()> work) const { shared_->while_waiting = std::move(work); }

  /// The most that copy to and from pageable memory. The default is that of `Host`.
  void set_host_threads(int threads) const { shared_->host = Host(threads); }

  int multiprocessors() const { return shared_->multiprocessors; }

  /// Whether other processes' kernels run beside this one's. A driver before CUDA 12.3 does not say.
  bool under_mps() const {
    constexpr int mps_enabled = 133;  // CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which older headers lack
    const auto scope = make_current();
    int enabled = 0;
    detail::driver_function<CUresult(int*, int, CUdevice)>("cuDeviceGetAttribute")(&enabled, mps_enabled,
                                                                                   device());
    return enabled != 0;
  }

  /// The device that this thread has set or used, if any.
  static std::optional<int> callers_device() {
    CUcontext context = nullptr;
    if (device_count() > 0) detail::driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&context);
    return context != nullptr ? std::optional(current_device()) : std::nullopt;
  }

  /// Makes copies to and from the memory faster, if the system allows, for as long as the result lives.
  std::shared_ptr<void> pin(void* memory, Index bytes) const {
    const auto scope = make_current();
    if (cudaHostRegister(memory, static_cast<std::size_t>(bytes), cudaHostRegisterDefault) != cudaSuccess) {
      cudaGetLastError();
      return {};
    }
    return {memory, [shared = shared_](void* pinned) {
              detail::CudaDeleter<cudaHostUnregister>{&shared->context}(pinned);
            }};
  }

  /// An owner for a handle of this device, which must not outlive the space.
  template <auto destroy, class Handle>
  detail::CudaOwner<Handle, destroy> owner_of(Handle handle) const {
    return {handle, {&shared_->context}};
  }

  /// Uninitialised host memory that kernels can reach, likewise.
  template <class T>
  detail::CudaOwner<T*, cudaFreeHost> pinned_array(Index size) const {
    const auto scope = make_current();
    void* pinned = nullptr;
    detail::check_cuda(cudaMallocHost(&pinned, static_cast<std::size_t>(size) * sizeof(T)),
                       "allocating pinned memory");
    return owner_of<cudaFreeHost>(static_cast<T*>(pinned));
  }

  detail::Ledger& ledger() const { return shared_->ledger; }
  void* mailbox() const { return shared_->scratch->mailbox; }

  void* outbox() const { return shared_->outbox.get(); }

  bool holds(const void* pointer) const {
    const cudaPointerAttributes about = kind_of(pointer);
    if (about.type == cudaMemoryTypeDevice && about.device != device()) {
      detail::fail("an array is on CUDA device ", about.device, ", but the space is device ", device());
    }
    return about.type == cudaMemoryTypeDevice || about.type == cudaMemoryTypeManaged;
  }

  bool is_managed(const void* pointer) const { return kind_of(pointer).type == cudaMemoryTypeManaged; }

  std::unique_ptr<detail::Clock> clock() const {
    return std::make_unique<detail::CudaClock>(
        std::shared_ptr<const detail::DeviceContext>(shared_.owner(), &shared_->context), shared_->stream);
  }

  detail::Capacity capacity() const {
    const auto scope = make_current();
    std::size_t available = 0;
    std::size_t installed = 0;
    detail::check_cuda(cudaMemGetInfo(&available, &installed), "asking for the free memory");
    return {static_cast<Index>(installed), static_cast<Index>(available)};
  }

  CONJURE_COLD detail::Processor processor() const {
    // Two transfers a cycle, of a clock in kHz and a bus in bits.
    const double bandwidth =
        2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
    return {device(), device_count(), identities()[static_cast<std::size_t>(device())], bandwidth};
  }

  CONJURE_OUT_OF_LINE std::shared_ptr<void> allocate(Index bytes) const {
    if (bytes == 0) return {};
    const bool in_arena = arena().is_open();
    void* block = in_arena ? arena().take(bytes) : shared_->get(bytes);
    if (block == nullptr) {
      detail::fail("out of memory on CUDA device ", device(), ": ", bytes, " bytes needed, ", capacity().free,
                   " bytes free");
    }
    return {block, [shared = shared_, in_arena, entry = ledger().allocated(bytes)](void* memory) {
              in_arena ? shared->arena.give_back(memory, entry.bytes) : shared->put(memory);
              shared->ledger.released(entry);
            }};
  }

  detail::Arena& arena() const { return shared_->arena; }

  void copy(void* to, const void* from, Index bytes) const { transfer(to, from, bytes); }

  /// On return the host's array may change. CUDA may read even pageable memory after an asynchronous copy has
  /// returned, so this waits; but a few bytes travel as a kernel's argument, which is copied at once.
  CONJURE_OUT_OF_LINE void upload(void* to, const void* from, Index bytes) const {
    if (bytes == 0 || shared_->rehearsing) return;
    ledger().to_device.add(bytes);
    if (bytes <= detail::FewBytes::most && kind_of(from).type == cudaMemoryTypeUnregistered) {
      detail::FewBytes few{static_cast<char*>(to), {}};
      std::memcpy(few.bytes, from, static_cast<std::size_t>(bytes));
      return launch(detail::store_kernel<detail::FewBytes>, {1, static_cast<int>(bytes), 0}, few);
    }
    if (const auto slots = slots_for(from, bytes))
      return slots->upload(static_cast<char*>(to), static_cast<const char*>(from), bytes);
    transfer(to, from, bytes);
    synchronize();
  }

  /// The host's array is in use until the stream has passed this, or the next.
  void begin_upload(void* to, const void* from, Index bytes) const {
    if (transfer(to, from, bytes)) ledger().to_device.add(bytes);
  }

  void begin_download(void* to, const void* from, Index bytes) const {
    if (transfer(to, from, bytes)) ledger().to_host.add(bytes);
  }

  CONJURE_OUT_OF_LINE void download(void* to, const void* from, Index bytes) const {
    if (bytes == 0 || shared_->rehearsing) return;
    ledger().to_host.add(bytes);
    if (const auto slots = slots_for(to, bytes))
      return slots->download(static_cast<char*>(to), static_cast<const char*>(from), bytes);
    const bool in_outbox = from == outbox();
    if (!in_outbox) {
      if (shared_->while_waiting) synchronize();  // a copy to pageable memory would wait inside CUDA
      transfer(to, from, bytes);
    }
    synchronize();
    if (in_outbox) std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }

  CONJURE_OUT_OF_LINE void fill_bytes(void* to, int byte, Index bytes) const {
    if (bytes == 0) return;
    const auto scope = make_current();
    if (shared_->recording != nullptr) return shared_->recording->fill_bytes(to, byte, bytes);
    shared_->enqueuing();
    detail::check_cuda(cudaMemsetAsync(to, byte, static_cast<std::size_t>(bytes), stream()),
                       "filling memory");
  }

  template <class Body>
  void for_each(Index n, const Body& body) const {
    if (n == 0) return;
    const Index most = detail::WalksRows<Body> ? Index{detail::row_walking_blocks} * shared_->multiprocessors
                                               : detail::max_blocks;
    const Index blocks = std::min(detail::divide_up(n, detail::block_threads), most);
    launch(detail::for_each_kernel<Body>, {blocks, detail::block_threads, 0}, n, body);
  }

  template <class Loop, class Phase, class State>
  void run(const Loop& loop, const Phase& phase, State* state) const {
    constexpr int tiles = detail::tiles_of_block<Loop>;
    constexpr int scratch = tiles * detail::scratch_bytes<Loop>;
    // Equal shares, so that no block has one round of tiles more than the rest.
    const Index groups = detail::divide_up(loop.tiles(), tiles);
    using Launch = detail::Launch<Loop, Phase>;
    static_assert(Launch::blocks <= detail::max_blocks || Phase::sums == 0);
    const Index most = Launch::blocks != detail::one_wave
                           ? Launch::blocks
                           : shared_->multiprocessors * detail::blocks_at_once<Loop, Phase>;
    const Index rounds = std::max<Index>(1, detail::divide_up(groups, most));
    const Index blocks = std::max<Index>(1, detail::divide_up(groups, rounds)) + (Phase::sums > 0 ? 1 : 0);
    launch(detail::phase_kernel<Loop, Phase, State>, {blocks, detail::threads_of_block<Loop>, scratch}, loop,
           phase, state, +shared_->scratch->slots);
  }

  /// Whether a working set is small enough that `run_resident` beats a kernel for each phase.
  bool fits_in_cache(Index bytes) const { return bytes <= shared_->cache_bytes; }

  /// Repeats two sweeps in one kernel, until one of them declines to begin or `iterations` rounds are done.
  template <class State, class Loop1, class Phase1, class Loop2, class Phase2>
  void run_resident(State* state, int iterations, const detail::Sweep<Loop1, Phase1>& first,
                    const detail::Sweep<Loop2, Phase2>& second) const {
    using First = detail::SharedSweep<Loop1, Phase1>;
    using Second = detail::SharedSweep<Loop2, Phase2>;
    const auto scope = make_current();
    const auto kernel = detail::resident_kernel<State, First, Second>;
    const Index tiles = std::max({Index{1}, first.loop.tiles(), second.loop.tiles()});
    const Index most = std::min(shared_->multiprocessors, detail::max_resident_blocks);
    // A sum within one block is free.
    const Index warps = std::clamp<Index>(detail::divide_up(tiles, tiles <= lanes ? 1 : most),
                                          detail::resident_least_warps, detail::resident_threads / lanes);
    const Index blocks = std::min(detail::divide_up(tiles, warps), most);
    const Index scratch = detail::Iteration<First, Second>::same_rows
                              ? detail::divide_up(tiles, blocks) * lanes * Phase1::handover_bytes
                              : warps * std::max(detail::scratch_bytes<Loop1>, detail::scratch_bytes<Loop2>);
    const Shape shape{blocks, static_cast<int>(warps * lanes), static_cast<int>(scratch), true};
    if (scratch > 16'384) {  // with the kernel's own, that is beyond the default limit
      detail::check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                              shared_->resident_scratch),
                         "loading a kernel");
    }
    fill_bytes(shared_->scratch->resident_slots, 0xff, sizeof(Scratch::resident_slots));
    launch(kernel, shape, state, iterations, +shared_->scratch->resident_slots,
           detail::Iteration<First, Second>{{first, shape.blocks}, {second, shape.blocks}});
  }

  /// Records what `work` enqueues as a graph, and returns the function that launches it. The work must not
  /// wait, sort, scan or run a persistent kernel.
  CONJURE_COLD std::function<void()> record(const std::function<void()>& work) const {
    const auto scope = make_current();
    detail::ChainGraph graph;
    const detail::Lent recording(shared_->recording, &graph);
    unrecorded(work);
    cudaGraphExec_t ready = graph.instantiate();
    const std::shared_ptr<CUgraphExec_st> executable(ready, [shared = shared_](cudaGraphExec_t done) {
      detail::CudaDeleter<cudaGraphExecDestroy>{&shared->context}(done);
    });
    detail::check_cuda(cudaGraphUpload(ready, stream()), "uploading a graph");
    return [shared = shared_, executable] {
      const auto current = shared->context.make_current();
      shared->enqueuing();
      detail::check_cuda(cudaGraphLaunch(executable.get(), shared->stream), "launching a graph");
    };
  }

  /// Loads the kernels that `work` would run, without running them or copying anything. CUDA loads a kernel
  /// at its first use, which can take longer than a small solve.
  void rehearse(const std::function<void()>& work) const {
    const detail::Lent rehearsing(shared_->rehearsing, true);
    unrecorded(work);
  }

  // Templates, so that only programs that use them compile CUB's kernels.

  template <std::same_as<Index> Count>
  void scan(Count* counts, Index n) const {
    detail::cub_scan(*this, counts, n);
  }

  template <std::same_as<std::uint64_t> Key>
  void sort(Key* keys, std::uint32_t* items, Index n, int key_bits) const {
    detail::cub_sort(*this, keys, items, n, key_bits);
  }

  struct Shape {
    Index blocks;
    int threads;
    int scratch;
    bool cooperative = false;
    int rows = 1;  // of such blocks
  };

  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), Shape shape,
              const std::type_identity_t<Parameters>&... arguments) const {
    const void* addresses[] = {static_cast<const void*>(&arguments)...};
    launch_any(reinterpret_cast<const void*>(kernel), shape, const_cast<void**>(addresses));
  }

 private:
  struct Scratch {
    std::uint64_t slots[detail::max_sums * detail::max_blocks];  // vacant between kernels
    std::uint64_t resident_slots[detail::resident_channels * detail::Channel::slots];
    char mailbox[detail::mailbox_bytes];
  };

  struct Resources {
    explicit Resources(int ordinal) : device(ordinal), context(ordinal) {}

    /// Null if the device has no room.
    void* get(Index bytes) const {
      const auto scope = context.make_current();
      void* block = nullptr;
      const cudaError_t status = cudaMalloc(&block, static_cast<std::size_t>(bytes));
      if (status != cudaErrorMemoryAllocation) detail::check_cuda(status, "allocating memory");
      if (status != cudaSuccess) cudaGetLastError();
      return status == cudaSuccess ? block : nullptr;
    }

    /// It waits for the kernels that still use the block.
    void put(void* block) const { detail::CudaDeleter<cudaFree>{&context}(block); }

    void enqueuing() const {
      if (detail::Recorder* recorder = ledger.recorder()) recorder->enqueuing();
    }

    int device;
    detail::DeviceContext context;
    cudaStream_t stream = nullptr;
    int multiprocessors = 0;
    int resident_scratch = 0;
    Index cache_bytes = 0;
    bool rehearsing = false;
    detail::ChainGraph* recording = nullptr;
    std::function<void()> while_waiting;
    detail::CudaOwner<Scratch*, cudaFree> scratch;
    detail::CudaOwner<char*, cudaFreeHost> outbox;
    Host host;
    Index pageable_bytes = 0;  // of the long copies so far
    detail::CudaOwner<char*, cudaFreeHost> slots;
    detail::Ledger ledger;
    detail::Arena arena{[this](Index bytes) { return get(bytes); }, [this](void* block) { put(block); }};
  };

  static int current_device() {
    if (const std::string why = obstacle(); !why.empty()) detail::fail(why);
    int device = 0;
    detail::check_cuda(cudaGetDevice(&device), "asking for the current device");
    return device;
  }

  int attribute(cudaDeviceAttr which) const {
    int value = 0;
    detail::check_cuda(cudaDeviceGetAttribute(&value, which, device()), "reading the device's properties");
    return value;
  }

  cudaPointerAttributes kind_of(const void* pointer) const {
    const auto scope = make_current();
    cudaPointerAttributes about{};
    detail::check_cuda(cudaPointerGetAttributes(&about, pointer), "looking at a pointer");
    return about;
  }

  /// Empty where CUDA's own copy is as quick.
  CONJURE_COLD std::optional<detail::PinnedSlots> slots_for(const void* on_host, Index bytes) const {
    using Slots = detail::PinnedSlots;
    if (bytes < Slots::least_bytes || shared_->host.threads() < 2 ||
        kind_of(on_host).type != cudaMemoryTypeUnregistered)
      return std::nullopt;
    shared_->pageable_bytes += bytes;
    if (shared_->pageable_bytes < Slots::repaid_by) return std::nullopt;
    if (!shared_->slots) shared_->slots = pinned_array<char>(2 * Slots::slot_bytes);
    return Slots{shared_->slots.get(), shared_->host,
                 [this](void* to, const void* from, Index size) { transfer(to, from, size); },
                 [this] { synchronize(); }};
  }

  /// For work that does not run now.
  void unrecorded(const std::function<void()>& work) const {
    const detail::Activity before = ledger().activity();
    const detail::ActivityScope scope(ledger(), {before.purpose, nullptr, before.watch});
    work();
  }

  CONJURE_OUT_OF_LINE bool transfer(void* to, const void* from, Index bytes) const {
    if (bytes == 0 || shared_->rehearsing) return false;
    const auto scope = make_current();
    shared_->enqueuing();
    if (shared_->recording != nullptr) {
      shared_->recording->copy(to, from, bytes);
    } else {
      detail::check_cuda(
          cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, stream()),
          "copying memory");
    }
    return true;
  }

  CONJURE_OUT_OF_LINE void launch_any(const void* kernel, Shape shape, void** arguments) const {
    const auto scope = make_current();
    if (shared_->rehearsing) {
      cudaFuncAttributes unused{};
      detail::check_cuda(cudaFuncGetAttributes(&unused, kernel), "loading a kernel");
      return;
    }
    shared_->enqueuing();
    cudaLaunchAttribute cooperative{};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    const cudaLaunchConfig_t config{
        dim3(static_cast<unsigned>(shape.blocks), static_cast<unsigned>(shape.rows)),
        dim3(static_cast<unsigned>(shape.threads)),
        static_cast<std::size_t>(shape.scratch),
        stream(),
        &cooperative,
        shape.cooperative ? 1U : 0U};
    if (shared_->recording != nullptr) return shared_->recording->launch(kernel, config, arguments);
    detail::check_cuda(cudaLaunchKernelExC(&config, kernel, arguments), "launching a kernel");
  }

  detail::Shared<Resources> shared_;
};

}  // namespace conjure
