// The way of a matrix and its vectors to the first solver rank's host, and back.
#pragma once

#include <functional>
#include <new>
#include <optional>

#include "conjure/matrix/direct/host_csr.hpp"
#include "conjure/matrix/distributed/agglomeration.hpp"
#include "conjure/matrix/operators/any_matrix.hpp"

namespace conjure::detail {

/// Its calls are collective, and what they return is empty on the other ranks.
template <class T, class Space>
class FirstRank {
 public:
  /// Inside `agree`, like the next.
  CONJURE_COLD explicit FirstRank(const Team<Space>& team) : team_(team) {
    if (team.comm.size() == 1) return;
    move_.emplace(team, team.comm.size());
    team.comm.agree([&] { whole_ = {team.space, rows()}; });
  }

  CONJURE_COLD HostCsr matrix(const AnyMatrix<T, Space>& a) const {
    Numbering columns{0, rows()};
    return matrix(move_ ? move_->joined(a.entries()->rows(),
                                        {team_.first_row, team_.rows, a.entries()->ghosts()}, columns)
                        : a.entries()->rows());
  }

  /// Of plain rows that are already there.
  CONJURE_COLD HostCsr matrix(const CsrData<T>& a) const {
    const Space& space = team_.space;
    return {HostArray<Index>(fetch(space, a.start().data(), a.rows + 1)),
            HostArray<Local>(fetch(space, a.column.data(), a.entries())),
            HostVector(fetch(space, a.value.data(), a.entries()))};
  }

  bool is_here() const { return team_.comm.rank() == 0; }
  Index rows() const { return is_here() ? team_.global_rows : 0; }

  HostVector collect(const T* local) const { return HostVector(fetch(team_.space, joined(local), rows())); }

  void spread(const HostVector& whole, T* local) const {
    const std::vector<T> rounded(whole.begin(), whole.end());
    copy_in(team_.space, place_for(local), rounded.data(), rows());
    split(local);
  }

  /// Unless the gate is closed, the first rank runs work(r, z) on whole vectors in the space, which may be
  /// one.
  void in_space(const T* r, T* z, Gate gate, const std::function<void(const T*, T*)>& work) const {
    if (is_closed(gate)) return;
    const T* whole = joined(r);
    run([&] { work(whole, place_for(z)); });
    split(z);
  }

  /// The same on the host.
  void on_host(const T* r, T* z, Gate gate, const std::function<void(HostVector&)>& work) const {
    if (is_closed(gate)) return;
    HostVector whole = collect(r);
    run([&] { work(whole); });
    spread(whole, z);
  }

  /// On the first rank alone. What it throws, all do.
  void run(const std::function<void()>& work) const {
    team_.comm.agree([&] {
      try {
        if (is_here()) work();
      } catch (const std::bad_alloc&) {
        fail("the first solver rank is out of host memory", address_limit_note());
      }
    });
  }

 private:
  bool is_closed(Gate gate) const { return gate != nullptr && !fetch(team_.space, gate); }
  T* place_for(T* local) const { return move_ ? whole_.data() : local; }

  const T* joined(const T* local) const {
    if (!move_) return local;
    move_->gather(local, whole_.data(), nullptr);
    return whole_.data();
  }

  void split(T* local) const {
    if (move_) move_->scatter(whole_.data(), local, 0, nullptr);
  }

  Team<Space> team_;
  std::optional<Agglomeration<T, Space>> move_;
  Buffer<T> whole_;
};

}  // namespace conjure::detail
