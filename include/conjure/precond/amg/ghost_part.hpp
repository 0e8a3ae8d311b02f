// A relaxation is linear in its product. So a rank relaxes with its own columns while the halo travels, and
// then corrects the few rows that have ghosts.
#pragma once

#include "conjure/matrix/algebra/plain_matrix.hpp"
#include "conjure/matrix/distributed/ghost_rows.hpp"

namespace conjure::detail {

/// Takes the ghosts to be 0.
template <class T>
struct RelaxOwn : Relax<T> {
  Index own;

  CONJURE_HD T input(Index j) const { return j < own ? load_constant(this->x + j) : 0; }
};

/// Counts a row's ghosts, and copies them if there is a place. Rows are sorted, or padded.
template <class T>
struct GhostsOfRow {
  LooseView<T> a;
  Index own;
  const Local* places;          // of the ghosts, among what arrives
  const Local* rows = nullptr;  // null for all
  SparseView<T> out{};

  CONJURE_HD Index operator()(Index item) const {
    const Span span = a[rows != nullptr ? rows[item] : item];
    Index count = 0;
    for (Index k = span.last() - 1; k >= span.first() && (a.padded() || a.column[k] >= own); --k) {
      if (a.column[k] < own) continue;
      if (out.column != nullptr) {
        out.column[out.start[item] + count] = places[a.column[k] - own];
        out.value[out.start[item] + count] = a.value[k];
      }
      ++count;
    }
    return rows != nullptr ? count : lesser<Index>(count, 1);
  }
};

struct ListCounted {
  const Index* before;
  Local* list;

  CONJURE_HD void operator()(Index i) const {
    if (before[i + 1] > before[i]) list[before[i]] = static_cast<Local>(i);
  }
};

template <class T>
struct AddGhostPart : RowPass {
  SparseView<T> part;
  const Local* rows;
  const T* ghosts;
  Relax<T> phase;
  Gate gate;

  template <class Subwarp>
  CONJURE_HD void row(const Subwarp& subwarp, Index item) const {
    T sum = 0;
    subwarp.each(part.start[item], part.start[item + 1],
              [&](Index k) { sum += part.value[k] * ghosts[part.column[k]]; });
    sum = subwarp.sum(sum);
    if (!subwarp.leads()) return;
    const Local i = rows[item];
    const T change = phase.gain * (phase.inverse != nullptr ? phase.inverse[i] * sum : sum);
    if (phase.output.out != nullptr) {
      phase.output.out[i] -= *phase.output.factor * change;
    } else {
      phase.out[i] -= change;
    }
  }
};

/// A matrix's entries in the ghosts' columns. Its calls take the same `ghosts`.
template <class T>
class GhostPart {
 public:
  GhostPart() = default;

  /// The first `own` columns are no ghosts.
  template <class Space>
  CONJURE_COLD GhostPart(const Space& space, const LooseRows<T>& a, Index own, const Ghosts<T, Space>& ghosts)
      : own_(own) {
    if (ghosts.count() == 0) return;
    GhostsOfRow<T> of_row{a.view(), own, ghosts.places()};
    const auto before = offsets_of(space, a.rows, of_row);
    rows_ = {space, last_of(space, before)};
    if (rows_.empty()) return;
    space.for_each(a.rows, ListCounted{before.data(), rows_.data()});
    of_row.rows = rows_.data();
    part_ = rows_from<T>(space, offsets_of(space, rows_.size(), of_row), ghosts.count());
    of_row.out = part_.plain();
    space.for_each(rows_.size(), of_row);
  }

  /// `own_block` relaxes without the ghosts.
  template <class Space, class OwnBlock>
  void relax_around(const Space& space, const Ghosts<T, Space>& ghosts, const Relax<T>& phase,
                    const OwnBlock& own_block) const {
    ghosts.send(phase.x);
    own_block(phase);
    ghosts.receive();
    if (rows_.empty()) return;
    run_plain(space, Subwarps(part_.rows, part_.entries()),
              AddGhostPart<T>{{}, part_.plain(), rows_.data(), ghosts.arrived(), phase, phase.gate});
  }

  /// With the whole matrix that this was taken from.
  template <class Space>
  void relax(const Space& space, const Ghosts<T, Space>& ghosts, const Relax<T>& phase,
             const PlainMatrix<T>& whole) const {
    relax_around(space, ghosts, phase, [&](const Relax<T>& own) {
      if (rows_.empty()) return whole.relax(space, own);
      whole.relax(space, RelaxOwn<T>{own, own_});
    });
  }

 private:
  Index own_ = 0;
  Buffer<Local> rows_;
  CsrData<T> part_;
};

}  // namespace conjure::detail
