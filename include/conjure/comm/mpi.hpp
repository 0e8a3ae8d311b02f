#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "conjure/comm/mpi/mpi_calls.hpp"
#include "conjure/comm/partition.hpp"
#include "conjure/core/accounting/ledger.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/space/loops/phase.hpp"

namespace conjure {

/// The ranks of an MPI communicator. It works on a duplicate, which its copies share, so constructing one is
/// collective. It never initialises or finalises MPI, and may outlive MPI_Finalize.
class Mpi {
 public:
  Mpi(MPI_Comm comm) : Mpi(duplicate(comm), Adopt{}) {}  // implicit, so that MPI_COMM_WORLD can stand for one

  int rank() const { return rank_; }
  int size() const { return size_; }

  // The rest models Communicator, for the library's use.

  MPI_Comm handle() const { return shared_->comm; }

  /// From now on, this and its copies enter their messages, sums and waits there. It must outlive their use.
  void report_to(detail::Ledger& ledger) const { shared_->ledger = &ledger; }
  detail::Ledger* ledger() const { return shared_->ledger; }

  /// Also a meeting point for `agree`: a rank that has failed inside it arrives there while the others are
  /// here.
  void sum(double* values, int count) const {
    const bool few = count <= detail::max_sums;
    meet(values, few ? count : 0, {});
    if (!few) reduce(values, count, MPI_DOUBLE, MPI_SUM);
  }

  Index least(Index value) const {
    meet(nullptr, 0, {});
    return reduce_least(value);
  }

  /// Work that may fail on some ranks only must reach `sum`, `least` or another `agree` before any other
  /// message.
  template <std::invocable Work>
  void agree(const Work& work) const {
    bool agreed = false;
    const std::string error = detail::attempt([&] {
      try {
        work();
      } catch (const detail::AgreedError&) {
        agreed = true;
        throw;
      }
    });
    if (agreed) throw detail::AgreedError(error);
    meet(nullptr, 0, error);
  }

  /// Every rank's value.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> all_gather(const T& local) const {
    std::vector<T> all(static_cast<std::size_t>(size_));
    constexpr int bytes = sizeof(T);
    complete<detail::Patience::idle>(MPI_Iallgather, &local, bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE);
    return all;
  }

  /// All ranks' bytes, joined in their order, on rank 0.
  CONJURE_COLD std::string gather(const std::string& local) const {
    const std::vector<int> sizes = all_gather(static_cast<int>(local.size()));
    std::vector<int> starts{0};
    for (const int size : sizes) starts.push_back(starts.back() + size);
    std::string all(rank_ == 0 ? static_cast<std::size_t>(starts.back()) : 0, '\0');
    complete(MPI_Igatherv, local.data(), static_cast<int>(local.size()), MPI_BYTE, all.data(), sizes.data(),
             starts.data(), MPI_BYTE, 0);
    return all;
  }

  /// One rank's bytes, on all.
  CONJURE_COLD std::string broadcast(std::string bytes, int root) const {
    bytes.resize(static_cast<std::size_t>(-reduce_least(rank_ == root ? -std::ssize(bytes) : 0)));
    complete(MPI_Ibcast, bytes.data(), static_cast<int>(bytes.size()), MPI_CHAR, root);
    return bytes;
  }

  /// Sends each rank its number, and returns theirs.
  std::vector<Index> all_to_all(const std::vector<Index>& local) const {
    std::vector<Index> theirs(local.size());
    complete(MPI_Ialltoall, local.data(), 1, MPI_INT64_T, theirs.data(), 1, MPI_INT64_T);
    return theirs;
  }

  /// Moves items on the host along their routes.
  void exchange(const detail::Routes& routes, const void* from, void* to, Index item_bytes) const {
    detail::Requests requests;
    requests.exchange(handle(), {routes, item_bytes, from, to});
    for (const detail::Link& link : routes.sends) {
      if (ledger() != nullptr && link.rank != rank_) ledger()->messages.add(link.count * item_bytes);
    }
    const detail::Timed waiting(ledger(), detail::Wait::halo);
    requests.wait();
  }

  /// The ranks that give the same colour, in their order here.
  Mpi split(int colour) const {
    MPI_Comm part = MPI_COMM_NULL;
    detail::check_mpi(MPI_Comm_split(handle(), colour, rank_, &part));
    return {part, Adopt{}};
  }

  /// The ranks that can share memory with this one.
  Mpi node() const {
    MPI_Comm part = MPI_COMM_NULL;
    detail::check_mpi(MPI_Comm_split_type(handle(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &part));
    return {part, Adopt{}};
  }

 private:
  struct Adopt {};

  struct State {
    MPI_Comm comm;
    detail::Ledger* ledger;
  };

  Mpi(MPI_Comm comm, Adopt /*tag*/) : shared_(std::shared_ptr<State>(new State{comm, nullptr}, release)) {
    MPI_Comm_rank(comm, &rank_);
    MPI_Comm_size(comm, &size_);
  }

  static MPI_Comm duplicate(MPI_Comm comm) {
    if (!detail::mpi_is_running())
      detail::fail("MPI is not running: call MPI_Init first, and MPI_Finalize last");
    if (comm == MPI_COMM_NULL) detail::fail("the communicator is MPI_COMM_NULL");
    MPI_Comm copy = MPI_COMM_NULL;
    detail::check_mpi(MPI_Comm_dup(comm, &copy));
    return copy;
  }

  static void release(State* shared) {
    if (detail::mpi_is_running()) MPI_Comm_free(&shared->comm);
    delete shared;
  }

  /// Starts a nonblocking collective, whose last arguments are a communicator and a request, and waits for
  /// it.
  template <detail::Patience Waits = detail::Patience::eager, class Start, class... Arguments>
  void complete(Start start, Arguments... arguments) const {
    detail::Requests requests;
    detail::check_mpi(start(arguments..., handle(), requests.next()));
    requests.wait(Waits);
  }

  CONJURE_OUT_OF_LINE void reduce(void* values, int count, MPI_Datatype type, MPI_Op operation) const {
    detail::Ledger* counted = size_ > 1 ? ledger() : nullptr;
    const detail::Timed waiting(counted, detail::Wait::reduction);
    if (counted != nullptr) ++counted->reductions;
    complete(MPI_Iallreduce, MPI_IN_PLACE, values, count, type, operation);
  }

  Index reduce_least(Index value) const {
    reduce(&value, 1, MPI_INT64_T, MPI_MIN);
    return value;
  }

  /// Adds the values, unless some rank brings an error; then all throw that of the lowest such rank.
  CONJURE_COLD void meet(double* values, int count, std::string error) const {
    std::array<double, detail::max_sums + 1> all{error.empty() ? 0.0 : 1.0};
    std::copy_n(values, count, all.begin() + 1);
    reduce(all.data(), static_cast<int>(all.size()), MPI_DOUBLE, MPI_SUM);
    std::copy_n(all.begin() + 1, count, values);
    if (all[0] == 0) return;
    const auto root = static_cast<int>(reduce_least(error.empty() ? size_ : rank_));
    throw detail::AgreedError(broadcast(std::move(error), root));
  }

  detail::Shared<State> shared_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace conjure
