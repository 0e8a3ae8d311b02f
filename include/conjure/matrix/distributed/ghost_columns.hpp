// Relaxation with a rank's rows that have their ghosts' columns after the owned ones, as a preconditioner's
// levels do.
#pragma once

#include "conjure/matrix/algebra/plain_matrix.hpp"
#include "conjure/matrix/distributed/product.hpp"

namespace conjure::detail {

/// Takes the ghosts to be 0.
template <class T>
struct RelaxOwned : Relax<T> {
  Index owned;
  CONJURE_HD T input(Index j) const { return j < owned ? load_constant(this->x + j) : 0; }
};

template <class T>
struct CountGhosts : GhostEntries<T> {
  const Local* rows = nullptr;  // null for all

  CONJURE_HD Index operator()(Index item) const {
    Index count = 0;
    this->each(rows != nullptr ? rows[item] : item, [&](Index /*k*/) { ++count; });
    return count;
  }
};

template <class T>
struct CopyGhosts : CountGhosts<T> {
  const Local* place;  // of each ghost, among what arrives
  SparseView<T> out;

  CONJURE_HD void operator()(Index item) const {
    Index next = out.start[item];
    this->each(this->rows[item], [&](Index k) {
      out.column[next] = place[this->a.column[k] - this->owned];
      out.value[next++] = this->a.value[k];
    });
  }
};

/// A copy of the entries in the ghosts' columns.
template <class T, class Space>
class GhostColumns {
 public:
  CONJURE_COLD GhostColumns(const HaloExchange<T, Space>& halo, const LooseRows<T>& a, Index owned)
      : overlap_(halo) {
    const Space& space = halo.team().space;
    CountGhosts<T> count{{a.view(), owned}};
    overlap_.set_border(select<Local>(space, halo.ghosts() > 0 ? a.rows : 0, count), a.rows);
    if (overlap_.border_rows.empty()) return;
    count.rows = overlap_.border_rows.data();
    border_ = rows_from<T>(space, offsets_of(space, overlap_.border_rows.size(), count), halo.ghosts());
    space.for_each(border_.rows, CopyGhosts<T>{count, halo.plan().place.data(), border_.plain()});
  }

  /// `owned_block(p)` runs a phase over the product with the owned columns.
  template <class Phase, class OwnedBlock>
  void relax(const Phase& phase, const OwnedBlock& owned_block) const {
    overlap_.multiply(phase, static_cast<Nothing*>(nullptr), owned_block, [&](const auto& border) {
      run_plain(overlap_.halo.team().space,
                SubwarpLayout<T>{{border_.rows, border_.entries()}, border_.plain()}, border);
    });
  }

  void relax_block(const Relax<T>& phase, const std::function<void()>& owned_block) const {
    overlap_.relax_block(phase, owned_block, PlainRows<T>::of(LooseRows<T>::of(border_), max_local_size),
                         border_.entries());
  }

 private:
  Overlap<T, Space> overlap_;
  CsrData<T> border_;
};

/// With all of these rows, whose first `owned` columns are no ghosts. It shares their arrays.
template <class T, class Space>
CONJURE_COLD Relaxer<T> relaxer_of(const HaloExchange<T, Space>& halo, const PlainMatrix<T>& a, Index owned) {
  const Space& space = halo.team().space;
  Relaxer<T> made{[space, a](const Relax<T>& phase) {
                    phase.width > 1 ? a.relax_block(space, phase, max_local_size) : a.relax(space, phase);
                  },
                  a.bytes(), a.entries()};
  if (halo.alone()) return made;
  made.relax = [space, a, owned, ghosts = GhostColumns(halo, a.rows(), owned)](const Relax<T>& phase) {
    if (phase.width > 1) return ghosts.relax_block(phase, [&] { a.relax_block(space, phase, owned); });
    ghosts.relax(RelaxOwned<T>{phase, owned}, [&](const auto& interior) { a.relax(space, interior); });
  };
  return made;
}

}  // namespace conjure::detail
