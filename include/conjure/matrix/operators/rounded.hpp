// A scaled copy of a matrix in single precision, from which a preconditioner is built.
#pragma once

#include "conjure/matrix/formats/export.hpp"
#include "conjure/matrix/operators/block_relax.hpp"

namespace conjure::detail {

struct RelaxToOutput : Relax<float> {
  CONJURE_HD Sums<0> write(Index i, Loaded loaded, float ax) const {
    output.out[i] = load_constant(output.factor) * result(loaded, ax);
    return {};
  }
};

struct RoundedRows {
  CsrData<float> rows;
  Buffer<float> sums;  // of the exact entries
};

template <class Storage, class Space>
concept Rounds = requires(const Storage storage, const Space space) { storage.rounded(space, ToSingle{}); };

/// Of `StoredParts`, with any entries of a border after them.
template <class Parts>
CONJURE_COLD RoundedRows round_rows(const Parts& parts, ToSingle round, const RowTails<double>& tails = {}) {
  RoundedRows made{{}, {parts.space(), parts.rows()}};
  const auto take = [&]<class Layout>(const Layout& layout) {
    made.rows = export_with(parts.space(), ExportLoop<Layout, float>{layout, {}, round, made.sums.data()},
                            parts.columns, Export::everything, tails);
  };
  visit_storage(parts.storage, [&]<class Storage>(const Storage& storage) {
    if constexpr (Rounds<Storage, typename Parts::space_type>) {
      take(storage.layout());
    } else {
      take(parts.sorted_rows().csr.view());
    }
  });
  return made;
}

/// Stands for the `GhostColumns` of a matrix on one rank.
struct NoGhosts {
  void relax(const auto& phase, const auto& owned_block) const { owned_block(phase); }
  void relax_block(const auto& /*phase*/, const auto& owned_block) const { owned_block(); }
};

/// Of `StoredParts`, in their format. Empty for CSR, whose rounded rows serve as they are. `find_ghosts`
/// returns the rest of the rows.
template <class Parts, class FindGhosts>
CONJURE_COLD Relaxer<float> round_format(const Parts& parts, ToSingle round, const FindGhosts& find_ghosts) {
  Relaxer<float> made;
  visit_storage(parts.storage, [&]<class Storage>([[maybe_unused]] const Storage& storage) {
    if constexpr (Rounds<Storage, typename Parts::space_type>) {
      const auto copy = storage.rounded(parts.space(), round);
      const auto relax = [space = parts.space(), copy, entries = parts.nonzeros,
                          ghosts = find_ghosts()](const Relax<float>& phase) {
        if (phase.width > 1)
          return ghosts.relax_block(
              phase, [&] { relax_block(space, copy.layout(), copy.layout().rows, entries, phase); });
        const auto owned_block = [&](const auto& interior) { run_product(space, copy.layout(), interior); };
        if (phase.output.out != nullptr) return ghosts.relax(RelaxToOutput{phase}, owned_block);
        ghosts.relax(phase, owned_block);
      };
      made = {relax, copy.cost().bytes, parts.nonzeros, parts.format(), true};
    }
  });
  return made;
}

}  // namespace conjure::detail
