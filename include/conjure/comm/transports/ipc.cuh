// Halos that kernels write straight into the neighbours' GPUs, through CUDA IPC. On one node the sums go the
// same way, so the host takes no part. What must leave the node goes through pinned memory and MPI.
#pragma once

#include <algorithm>
#include <atomic>
#include <iostream>
#include <memory>
#include <vector>

#include "conjure/comm/transports/choice.hpp"
#include "conjure/comm/transports/inboxes.cuh"
#include "conjure/comm/transports/through_mpi.cuh"

namespace conjure::detail {

class IpcTransport final : public CudaMpiTransport {
  using Far = CudaMpiTransport;

 public:
  /// Collective. The ranks that can be each other's peers.
  static Mpi peers_among(const Mpi& comm) {
    const Mpi node = comm.node();
    return node.split(node.rank() / max_peers);
  }

  /// Local. `connect` and `greet` must follow. So many ranks share this one's GPU.
  IpcTransport(const Cuda& gpu, const Mpi& comm, const Mpi& near, int sharing)
      : Far(gpu, comm, false),
        near_(near),
        all_near_(near.size() == comm.size()),
        // Blocks that wait must leave multiprocessors to the kernels that they wait for.
        most_blocks_(std::max(1, gpu.multiprocessors() / (2 * sharing))),
        totals_(filled<double>(gpu, max_long_sum, 0)),
        // An allocation of its own, as IPC needs: the arena is closed here.
        inboxes_(filled<Inbox>(gpu, near.size(), 0)),
        stop_(gpu.pinned_array<int>(1)) {
    *stop_ = 0;
    // Loading a kernel may wait for those that run, and one that waits for a peer would keep a proof from
    // giving up.
    gpu.rehearse([&] {
      gpu.launch(move_kernel<batch>, {}, Moves{}, nullptr);
      gpu.launch(sum_kernel<double>, {}, Peers{}, nullptr, 0, nullptr);
    });
  }

  /// Memory must not be freed while a peer has it mapped. If the peers do not come, the inboxes are left to
  /// the end of the process.
  ~IpcTransport() override {
    if (!within(parting_limit, [&] { await(gpu().stream()); }).empty()) *stop_ = 1;
    attempt([&] { gpu().synchronize(); });
    mapped_.clear();
    Requests parted;
    const auto part = [&] {
      check_mpi(MPI_Ibarrier(near_.handle(), parted.next()));
      await([&] { return parted.test(); });
    };
    if (!ranks_.empty() && (!mpi_is_running() || !within(parting_limit, part).empty()))
      new (std::nothrow) Buffer<Inbox>(inboxes_);  // NOLINT: leaked on purpose
  }

  /// Collective over the ranks of `comm`, and throws on all.
  void connect(const Mpi& comm) {
    if (AnyComm(comm).any(has_lost_writes())) throw LostWrites(lost_cause);
    const auto scope = gpu().make_current();
    cudaIpcMemHandle_t shared{};
    comm.agree([&] {
      gpu().synchronize();
      check_cuda(cudaIpcGetMemHandle(&shared, inboxes_.data()), "sharing memory for -halo ipc");
    });
    struct Offer {
      cudaIpcMemHandle_t handle;
    };
    const std::vector<Offer> offers = near_.all_gather(Offer{shared});
    ranks_ = near_.all_gather(comm.rank());
    comm.agree([&] {
      for (const Offer& offer : offers) {
        void* theirs = inboxes_.data();
        if (peers_.count != near_.rank()) {
          check_cuda(cudaIpcOpenMemHandle(&theirs, offer.handle, cudaIpcMemLazyEnablePeerAccess),
                     "mapping a neighbour's memory for -halo ipc");
          mapped_.push_back(gpu().owner_of<cudaIpcCloseMemHandle>(theirs));
        }
        peers_.here[peers_.count] = inboxes_.data() + peers_.count;
        peers_.there[peers_.count++] = static_cast<Inbox*>(theirs) + near_.rank();
      }
    });
  }

  /// Likewise. With ACS or an IOMMU a mapping can succeed and still lose what is written to it, so all peers
  /// exchange an empty sum. A process waits for that in vain only once.
  void greet(const Mpi& comm) {
    const std::string error = within(greeting_limit, [&] {
      gpu().launch(sum_kernel<double>, {1, block_threads, 0}, peers_, totals_.data(), 0, stop_.get());
      await(gpu().stream());
    });
    if (!AnyComm(comm).any(!error.empty())) return;
    give_up();
    has_lost_writes() = true;
    if (comm.rank() == 0) std::cerr << text("conjure: ", lost_cause, "\n");
    throw LostWrites(lost_cause);
  }

  const char* name() const override { return "ipc"; }
  bool can_be_recorded() const override { return all_near_; }
  double* totals() const override { return all_near_ ? totals_.data() : Far::totals(); }

  void reserve(const Parcel& parcel) override {
    if (!all_near_) Far::reserve(along(far_part(parcel.routes), parcel));
  }

  void begin_halo(const Parcel& parcel) override {
    if (!all_near_) {
      far_ = far_part(parcel.routes);
      Far::begin_halo(along(far_, parcel));
    }
    move(parcel, 0, true);
  }

  /// What does not fit into a slot follows in further rounds.
  void end_halo(const Parcel& parcel) override {
    if (!all_near_) Far::end_halo(along(far_, parcel));
    move(parcel, 0, false);
    for (Index round = 1, moves = 1; moves > 0; ++round) {
      moves = move(parcel, round, true);
      moves += move(parcel, round, false);
    }
  }

  void begin_sum(int count) override {
    if (!all_near_) return Far::begin_sum(count);
    waiting_sums_ = count;
  }

  void end_sum() override {
    if (!all_near_) return Far::end_sum();
    gpu().launch(sum_kernel<double>, {1, block_threads, 0}, peers_, totals_.data(), waiting_sums_,
                 stop_.get());
  }

 private:
  static constexpr int batch = 8;
  static constexpr std::chrono::seconds greeting_limit{2};
  static constexpr const char* lost_cause =
      "-halo ipc is off, since writes from one GPU to another did not arrive in 2 s, as under ACS or an "
      "IOMMU; "
      "NCCL_P2P_DISABLE=1 skips this test";

  static std::atomic<bool>& has_lost_writes() {
    static std::atomic<bool> lost = false;
    return lost;
  }

  void give_up() override {
    *stop_ = 1;
    Far::give_up();
  }

  /// -1 for a rank that is far.
  int peer_of(const Link& link) const {
    const auto found = std::find(ranks_.begin(), ranks_.end(), link.rank);
    return found != ranks_.end() ? static_cast<int>(found - ranks_.begin()) : -1;
  }

  Routes far_part(Routes routes) const {
    for (auto* links : {&routes.sends, &routes.receives})
      std::erase_if(*links, [&](const Link& link) { return peer_of(link) >= 0; });
    return routes;
  }

  static Parcel along(const Routes& routes, const Parcel& parcel) {
    return {routes, parcel.item_bytes, parcel.outgoing, parcel.incoming};
  }

  /// Sends or receives one slot's worth on each link, and returns on how many.
  Index move(const Parcel& parcel, Index round, bool sends) const {
    const Index first = round * Inbox::slot_words;
    Moves moves{{}, 0, sends ? 0U : 1U};
    Index longest = 0;
    for (const Link& link : sends ? parcel.routes.sends : parcel.routes.receives) {
      const int peer = peer_of(link);
      const Index words = lesser(parcel.bytes(link) / 4 - first, Inbox::slot_words);
      if (peer < 0 || words <= 0) continue;
      Inbox* here = peers_.here[peer];
      Inbox* there = peers_.there[peer];
      moves.move[moves.count++] =
          sends ? Move{reinterpret_cast<const std::uint32_t*>(parcel.source(link)) + first, there->slot,
                       words, &here->sending, &there->receiving}
                : Move{here->slot, reinterpret_cast<std::uint32_t*>(parcel.target(link)) + first, words,
                       &here->receiving, &there->sending};
      longest = greater(longest, words);
    }
    if (moves.count == 0) return 0;
    const int rows = std::min(static_cast<int>(moves.count), most_blocks_);
    const Index blocks = lesser<Index>(divide_up(longest, Index{batch} * block_threads), most_blocks_ / rows);
    gpu().launch(move_kernel<batch>, {blocks, block_threads, 0, false, rows}, moves, stop_.get());
    return moves.count;
  }

  Mpi near_;
  bool all_near_;
  int most_blocks_;
  Buffer<double> totals_;
  Buffer<Inbox> inboxes_;
  CudaOwner<int*, cudaFreeHost> stop_;
  std::vector<int> ranks_;  // of the peers
  std::vector<std::shared_ptr<void>> mapped_;
  Peers peers_{};
  Routes far_;  // of the halo that is on its way
  int waiting_sums_ = 0;
};

}  // namespace conjure::detail
