// Ranks hand their work to a solver rank of their node. The data goes through shared memory and only short
// notes through MPI, from rank to rank, so a rank that waits can sleep, or work, without holding up any
// other.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/comm/partition.hpp"
#include "conjure/profile/recording/record.hpp"
#include "conjure/runtime/gathering/placement.hpp"

namespace conjure::detail {

class Gathering {
 public:
  /// Collective.
  Gathering(const Mpi& world, const std::vector<RankPlace>& places)
      : places_(places),
        rank_(world.rank()),
        group_(world.split(place().solver)),
        peers_(world.split(solves() ? 0 : 1)) {
    for (int r = 0; const RankPlace& other : places) solver_count_ += other.solver == r++ ? 1 : 0;
  }

  const RankPlace& place() const { return places_[static_cast<std::size_t>(rank_)]; }
  const std::vector<RankPlace>& places() const { return places_; }
  bool solves() const { return place().solver == rank_; }
  int solver_count() const { return solver_count_; }
  /// Whether any rank hands its rows to another.
  bool gathers() const { return solver_count_ < std::ssize(places_); }
  /// The solver ranks, for one of them.
  const Mpi& solvers() const { return peers_; }

  /// Whether the other has the same ranks, with the same solver ranks.
  bool is_like(const Gathering& other) const {
    const auto same = [](const Mpi& a, const Mpi& b) {
      int result = MPI_UNEQUAL;
      check_mpi(MPI_Comm_compare(a.handle(), b.handle(), &result));
      return result == MPI_CONGRUENT || result == MPI_IDENT;
    };
    return same(group_, other.group_) && same(peers_, other.peers_) && solves() == other.solves();
  }

  /// One collective step. Every rank does `local`; then the solver ranks do `lead`, and the others return at
  /// once. `lead` may put an answer for its group into the packet. It runs only if all ranks give the same
  /// terms.
  void begin(const std::function<void()>& local, const std::function<void(Packet&)>& lead,
             const Terms& terms = {}) {
    std::optional<Timed> gathering(std::in_place, peers_.ledger(), Operation{gather_line});
    std::string error = attempt(local);
    if (!solves()) return tell(0, Packet().put(error).put(rank_).put(terms.bytes()).bytes());
    for (int member = 1; member < group_.size(); ++member) {
      Packet note(receive(member));
      if (error.empty()) note.take(error);
      if (!error.empty()) continue;
      const auto their_rank = note.take<int>();
      error = terms.difference(rank_, Terms(note.take<std::string>()), their_rank);
    }
    Packet answer;
    error = attempt([&, first = error] {
      {
        const Timed waiting(peers_.ledger(), Wait::gathering);
        peers_.agree([&] {
          if (!first.empty()) throw Error(first);
          terms.check(AnyComm(peers_), rank_);
        });
      }
      gathering.reset();
      peers_.agree([&] { lead(answer); });
    });
    note_ = Packet().put(error).bytes() + answer.bytes();
    for (int member = 1; member < group_.size(); ++member) send_note(member);
  }

  /// Returns the answer of this rank's solver, or throws, on every rank, the first error of any.
  Packet end() {
    sent_.wait(Patience::idle);
    Packet answer(solves() ? note_ : early_.empty() ? receive(0) : std::exchange(early_, {}));
    if (const auto error = answer.take<std::string>(); !error.empty()) throw Error(error);
    return answer;
  }

  Packet ask(const std::function<void()>& local, const std::function<void(Packet&)>& lead,
             const Terms& terms = {}) {
    begin(local, lead, terms);
    return end();
  }

  void check(const std::function<void()>& local, const Terms& terms = {}) {
    ask(local, [](Packet& /*answer*/) {}, terms);
  }

  void lead(const std::function<void()>& work) {
    ask([] {}, [&](Packet& /*answer*/) { work(); });
  }

  /// Where the ranks of this group stand among its items.
  struct Tally {
    std::vector<Index> counts;
    Rows local;
    Index total;
  };

  /// Collective over the group.
  Tally tally(Index count) const {
    const std::vector<Index> counts = group_.all_gather(count);
    return {counts,
            {std::accumulate(counts.begin(), counts.begin() + group_.rank(), Index{0}), count},
            std::accumulate(counts.begin(), counts.end(), Index{0})};
  }

  /// Collective over the group. The solver rank gets all packets, in the order of the ranks.
  Packet collect(const Packet& own) const { return Packet(group_.gather(own.bytes())); }

  /// Collective. Memory for the group, of at least this size.
  SharedMemory share(Index bytes) {
    SharedMemory memory;
    const auto forget = [&](SharedMemory* made) {
      if (solves() && made->data() != nullptr) made->forget_name();
    };
    const std::unique_ptr<SharedMemory, decltype(forget)> guard(&memory, forget);
    const auto name = ask([] {}, [&](Packet& answer) { answer.put((memory = SharedMemory(bytes)).name()); })
                          .take<std::string>();
    check([&] { memory = solves() ? memory : SharedMemory(name, bytes); });
    return memory;
  }

  // Between the group's ranks, by notes that only say "now".

  int member() const { return group_.rank(); }
  void signal_solver() { tell(0, ""); }
  void await(int member) const { receive(member); }

  void signal_members() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (int member = 1; member < group_.size(); ++member)
      sent_.send(group_.handle(), member, note_.data(), 0);
  }

  /// False if the step's answer has come in place of a signal.
  bool await_solver() {
    if (early_.empty()) early_ = receive(0);
    return early_.empty();
  }

 private:
  void send_note(int member) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    sent_.send(group_.handle(), member, note_.data(), std::ssize(note_));
  }

  void tell(int member, const std::string& note) {
    note_ = note;
    send_note(member);
    sent_.wait(Patience::idle);
  }

  std::string receive(int member) const {
    const Timed waiting(peers_.ledger(), Wait::gathering);
    MPI_Status status{};
    wait_until(Patience::idle, [&] {
      int arrived = 0;
      check_mpi(MPI_Iprobe(member, 0, group_.handle(), &arrived, &status));
      return arrived != 0;
    });
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    std::string note(static_cast<std::size_t>(bytes), '\0');
    check_mpi(MPI_Recv(note.data(), bytes, MPI_BYTE, member, 0, group_.handle(), MPI_STATUS_IGNORE));
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return note;
  }

  std::vector<RankPlace> places_;
  int rank_;
  Mpi group_;  // its rank 0 solves
  Mpi peers_;
  int solver_count_ = 0;
  std::string note_;
  std::string early_;  // an answer that is yet to be asked for
  Requests sent_;
};

}  // namespace conjure::detail
