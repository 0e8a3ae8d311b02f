// A phase over a distributed matrix:
//
//   Pack       evaluates the input where other ranks need it, and the halo sets off
//   Interior   multiplies with this rank's own square block meanwhile; a *border* row's product is put aside
//   Border     adds the ghosts' part to those, and finishes them
//
// So the own block is an ordinary matrix, in any format, and the phase sees each row once, whole.
#pragma once

#include "conjure/matrix/distributed/halo.hpp"
#include "conjure/matrix/operators/any_matrix.hpp"

namespace conjure::detail {

template <class Phase>
struct Interior : LeaveTotals<Phase> {
  const std::uint64_t* border_words;  // as `place_in_border` reads them
  double* aside;

  struct Loaded {
    decltype(std::declval<const Phase&>().read(0)) operands;
    unsigned bits;  // of the border rows, loaded now so that no store waits for them
  };

  CONJURE_HD Loaded read(Index i) const {
    return {Phase::read(i), static_cast<unsigned>(load_constant(border_words + (i >> 5)))};
  }

  CONJURE_HD SumsOf<Phase> write(Index i, const Loaded& loaded, InputOf<Phase> product) const {
    if ((loaded.bits >> (i & 31) & 1U) == 0) return Phase::write(i, loaded.operands, product);
    aside[place_in_border(border_words, i)] = product;
    return {};
  }
};

template <class T, class Phase>
struct Border : LeaveTotals<Phase, true> {
  const T* ghosts;
  const Local* rows;
  const double* aside;

  CONJURE_HD InputOf<Phase> input(Index ghost) const { return ghosts[ghost]; }
  CONJURE_HD auto read(Index k) const { return Phase::read(rows[k]); }

  template <class Loaded>
  CONJURE_HD SumsOf<Phase> write(Index k, const Loaded& loaded, InputOf<Phase> product) const {
    return Phase::write(rows[k], loaded, static_cast<InputOf<Phase>>(aside[k]) + product);
  }
};

/// A word of `place_in_border`, from the ascending border rows.
struct BorderWord {
  const Local* rows;
  Index count;

  CONJURE_HD std::uint64_t operator()(Index w) const {
    Index k = bisect(0, count, [&](Index other) { return rows[other] >= 32 * w; });
    std::uint64_t word = static_cast<std::uint64_t>(k) << 32U;
    for (; k < count && rows[k] < 32 * (w + 1); ++k) word |= std::uint64_t{1} << (rows[k] % 32);
    return word;
  }
};

/// All that those phases need beside the entries.
template <class T, class Space>
struct Overlap {
  HaloExchange<T, Space> halo;
  Buffer<Local> border_rows;
  Buffer<std::uint64_t> border_words;
  Buffer<double> aside;

  explicit Overlap(const HaloExchange<T, Space>& exchange) : halo(exchange) {}

  CONJURE_COLD void set_border(const Buffer<Local>& rows, Index all_rows) {
    const Space& space = halo.team().space;
    border_rows = rows;
    border_words =
        tabulate<std::uint64_t>(space, divide_up(all_rows, 32), BorderWord{rows.data(), rows.size()});
    aside = {space, rows.size()};
  }

  /// `owned_block(p)` runs a phase over the product with the owned columns, and `ghost_columns(p)` over that
  /// of the border rows with the rest. The sums are left with the transport.
  template <class Phase, class State, class OwnedBlock, class GhostColumns>
  void multiply(const Phase& phase, State* state, const OwnedBlock& owned_block,
                const GhostColumns& ghost_columns, ProductPart part = ProductPart::whole) const {
    const auto runs = [part](ProductPart step) { return part == ProductPart::whole || part == step; };
    double* const totals = halo.team().transport->totals();
    if (runs(ProductPart::pack)) halo.pack(phase, state);
    if (runs(ProductPart::transfer)) halo.begin();
    if (runs(ProductPart::kernels))
      owned_block(Interior<Phase>{{phase, totals}, border_words.data(), aside.data()});
    if (runs(ProductPart::transfer)) halo.end();
    if (runs(ProductPart::kernels) && !border_rows.empty())
      ghost_columns(Border<T, Phase>{{phase, totals}, halo.arrived(), border_rows.data(), aside.data()});
  }

  /// `owned_block()` relaxes a block with the owned columns. That is linear, so the border then adds its
  /// part.
  template <class Rows>
  void relax_block(const Relax<T>& phase, const std::function<void()>& owned_block, const Rows& border,
                   Index entries) const {
    halo.begin_block(phase.x, phase.width);
    owned_block();
    Relax<T> rest{
        halo.end_block(phase.width), phase.out, phase.gate, nullptr, phase.gain, phase.inverse, 0, 1};
    rest.width = phase.width;
    detail::relax_block(halo.team().space, border, border_rows.size(), entries, rest, border_rows.data());
  }
};

}  // namespace conjure::detail
