// Several solves with one system, whose products and preconditioner share their passes. Each column has a
// method of its own inside the ordinary outer loop, and so its own scalars and its own verified ending.
//
// The solves are nested calls. When one is about to iterate, it starts the next; the last makes the
// iterations of all, until each has stopped. They then end one after the other, the last first, and one that
// must restart does so alone.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "conjure/solver/krylov/refined_solve.hpp"
#include "conjure/solver/system/column_work.hpp"

namespace conjure::detail {

template <class T>
struct ColumnSolve {
  const T* b;
  T* x;
  Settings settings;
  Outcome outcome{};
};

/// It borrows the owner, and holds until that changes. Its calls are collective.
template <class T, class Space>
class SideBySide : Immovable {
 public:
  CONJURE_COLD explicit SideBySide(SystemOwner<T, Space>& owner) : owner_(owner), work_(owner.system()) {}

  /// How many of so many columns can go together, or 1. It makes their methods, as far as there is room.
  CONJURE_COLD int prepare(int wanted, const MakeMethod<T, Space>& make_method,
                           const RefinedSolves<T, Space>& first) {
    if (!work_.pays()) return 1;
    const Team<Space>& team = owner_.system().team;
    const BookedAs booked(team.space.ledger(), Purpose::method);
    while (std::ssize(lanes_) < wanted) {
      std::unique_ptr<Method<T>> method;
      const auto make = [&] {
        method = make_method(owner_.system());
        method->keep_company();
        method->plan();
      };
      if (!attempt([&] { team.comm.agree(make); }).empty()) break;
      RefinedSolves<T, Space>& solves = lanes_.emplace_back(owner_, std::move(method)).solves;
      solves.update();
      solves.share_fields(first);
    }
    const int count = lesser(wanted, static_cast<int>(lanes_.size()));
    return count < fewest_in_block<Space> ? 1 : count;
  }

  CONJURE_COLD void solve(std::span<ColumnSolve<T>> columns, Allowance allowance) {
    std::vector<Waiting> waiting;
    std::size_t next = 0;
    const std::function<void()> start_the_rest = [&] {
      while (next < columns.size()) {
        Lane& lane = lanes_[next];
        ColumnSolve<T>& column = columns[next++];
        allowance.company = [&](const std::function<bool()>& look) {
          waiting.push_back({lane.method.get(), look});
          start_the_rest();
          iterate(waiting);
        };
        column.outcome = lane.solves.solve(column.b, column.x, column.settings, allowance);
      }
    };
    start_the_rest();
  }

 private:
  struct Lane {
    std::unique_ptr<Method<T>> method;
    RefinedSolves<T, Space> solves;

    Lane(SystemOwner<T, Space>& owner, std::unique_ptr<Method<T>> own)
        : method(std::move(own)), solves(owner, *method) {}
  };

  struct Waiting {
    const Method<T>* method;
    std::function<bool()> look;
  };

  /// Until none is left. To look costs a wait, so the columns take turns, and all follow one that has
  /// stopped.
  CONJURE_COLD void iterate(std::vector<Waiting>& waiting) const {
    using For = typename Request<T>::For;
    for (std::size_t turn = 0; !waiting.empty(); ++turn) {
      for (int stage = 0;; ++stage) {
        Columns<T> columns;
        For work = For::nothing;
        for (const Waiting& each : waiting) {
          const Request<T> request = each.method->advance(stage);
          work = request.work;
          if (work != For::nothing && (QueuedSpace<Space> || *request.gate))
            columns.add(request.in, request.out, request.gate);
        }
        if (work == For::nothing) break;
        work == For::product ? work_.apply(columns) : work_.precondition(columns);
      }
      if (waiting[turn % waiting.size()].look()) continue;
      std::erase_if(waiting, [](const Waiting& each) { return !each.look(); });
    }
  }

  SystemOwner<T, Space>& owner_;
  ColumnWork<T, Space> work_;
  std::deque<Lane> lanes_;
};

}  // namespace conjure::detail
