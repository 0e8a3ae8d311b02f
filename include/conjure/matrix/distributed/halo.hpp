// The halo: the elements of a vector that other ranks read. The solver's matrix and every level of a
// preconditioner send theirs this way.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/distributed/numbering.hpp"
#include "conjure/matrix/operators/block_relax.hpp"
#include "conjure/space/loops/vector_phases.hpp"

namespace conjure::detail {

/// Who sends which elements to whom. The default is for one rank alone.
struct HaloPlan {
  Routes routes{};
  Buffer<Local> wanted{};  // the rows that other ranks read, by rank
  Buffer<Local> place{};   // of each ghost, among what arrives
};

/// Collective, inside `agree`.
template <class Space>
CONJURE_COLD HaloPlan plan_halo(const Space& space, const AnyComm& comm, const Numbering& columns) {
  HaloPlan plan;
  if (comm.size() == 1) return plan;
  std::vector<Index> sorted;
  const bool in_order = std::is_sorted(columns.ghosts.begin(), columns.ghosts.end());
  comm.agree([&] {
    if (in_order) return void(plan.place = tabulate<Local>(space, std::ssize(columns.ghosts), Itself{}));
    std::vector<Local> place(columns.ghosts.size());
    for (const auto& [global, column] : columns.ascending()) {
      place[static_cast<std::size_t>(column - columns.owned)] = static_cast<Local>(sorted.size());
      sorted.push_back(global);
    }
    plan.place = copy_of(space, place);
  });
  const std::vector<Index>& ghosts = in_order ? columns.ghosts : sorted;
  const Partition partition(comm, columns.owned);
  const Routes requests(comm, partition, ghosts);
  std::vector<Local> asked(ghosts.size());
  for (const Link& to : requests.sends) {
    const auto first = ghosts.begin() + to.first;
    std::transform(
        first, first + to.count, asked.begin() + to.first,
        [base = partition.of(to.rank).first](Index row) { return static_cast<Local>(row - base); });
  }
  const std::vector<Local> wanted = requests.deliver(comm, asked);
  comm.agree([&] { plan.wanted = copy_of(space, wanted); });
  plan.routes = requests.reversed();
  return plan;
}

/// Evaluates a phase's input where other ranks need it.
template <class T, class Phase>
struct Pack : Phase {
  static constexpr int sums = 0;
  const Local* wanted;
  T* outgoing;

  CONJURE_HD T read(Index k) const { return static_cast<T>(Phase::input(wanted[k])); }

  CONJURE_HD Sums<0> write(Index k, T value) const {
    outgoing[k] = value;
    return {};
  }
};

/// A halo with its arrays, which copies share. `pack`, `begin` and `end` only enqueue, and on one rank alone
/// do nothing.
template <class T, class Space>
class HaloExchange {
 public:
  /// Local.
  CONJURE_COLD HaloExchange(const Team<Space>& team, const HaloPlan& plan) : team_(team), plan_(plan) {
    if (alone()) return;
    const BookedAs booked(team.space.ledger(), Purpose::halo);
    outgoing_ = {team.space, items_of(plan.routes.sends)};
    arrived_ = {team.space, items_of(plan.routes.receives)};
    team.transport->reserve(parcel());
  }

  /// Collective, inside `agree`.
  CONJURE_COLD static HaloExchange of(const Team<Space>& team, const Numbering& columns) {
    const HaloPlan plan = plan_halo(team.space, team.comm, columns);
    std::optional<HaloExchange> made;
    team.comm.agree([&] { made.emplace(team, plan); });
    return *made;
  }

  const Team<Space>& team() const { return team_; }
  const HaloPlan& plan() const { return plan_; }
  bool alone() const { return team_.comm.size() == 1; }
  Index ghosts() const { return plan_.place.size(); }

  template <class Phase, class State = Nothing>
  void pack(const Phase& phase, State* state = nullptr) const {
    if (outgoing_.empty()) return;
    team_.space.run(Elements{outgoing_.size()}, Pack<T, Phase>{phase, plan_.wanted.data(), outgoing_.data()},
                    state);
  }

  void begin() const {
    if (!alone()) team_.transport->begin_halo(parcel());
  }

  /// Ghost g is then at `arrived()[plan().place[g]]`.
  void end() const {
    if (!alone()) team_.transport->end_halo(parcel());
  }

  const T* arrived() const { return arrived_.data(); }

  /// `pack` and `begin` for a block. The first call makes room, and is collective.
  void begin_block(const T* x, int width) const {
    if (!*of_blocks_) widen();
    relax_block(team_.space, PlainRows<T>{nullptr, 1, plan_.wanted.data()}, outgoing_.size(),
                outgoing_.size(), Relax<T>{.x = x, .out = (*of_blocks_)->first.data(), .width = width});
    team_.transport->begin_halo(block_parcel(width));
  }

  /// Returns what has arrived.
  const T* end_block(int width) const {
    team_.transport->end_halo(block_parcel(width));
    return (*of_blocks_)->second.data();
  }

 private:
  Parcel parcel() const { return {plan_.routes, sizeof(T), outgoing_.data(), arrived_.data()}; }

  Parcel block_parcel(int width) const {
    return {plan_.routes, width * Index{sizeof(T)}, (*of_blocks_)->first.data(),
            (*of_blocks_)->second.data()};
  }

  CONJURE_COLD void widen() const {
    constexpr int width = widest_block<Space>;
    const BookedAs booked(team_.space.ledger(), Purpose::halo);
    Pair<Buffer<T>> room;
    team_.comm.agree([&] {
      room = {{team_.space, width * outgoing_.size()}, {team_.space, width * arrived_.size()}};
      team_.transport->reserve({plan_.routes, width * Index{sizeof(T)}, nullptr, nullptr});
    });
    *of_blocks_ = room;
  }

  Team<Space> team_;
  HaloPlan plan_;
  Buffer<T> outgoing_;
  Buffer<T> arrived_;
  using Room = std::optional<Pair<Buffer<T>>>;
  std::shared_ptr<Room> of_blocks_ = std::make_shared<Room>();  // both arrays
};

}  // namespace conjure::detail
