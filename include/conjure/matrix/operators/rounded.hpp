// A scaled copy of a matrix in single precision, from which a preconditioner is built.
#pragma once

#include "conjure/matrix/formats/export.hpp"
#include "conjure/matrix/operators/relax.hpp"

namespace conjure::detail {

struct RelaxToOutput : Relax<float> {
  CONJURE_HD Sums<0> write(Index i, Loaded own, float ax) const {
    output.out[i] = load_constant(output.factor) * result(own, ax);
    return {};
  }
};

struct RoundedMatrix {
  CsrData<float> rows;
  Buffer<float> row_sums;   // of the exact entries
  Relaxation<float> relax;  // with the own block in its format, and heeding a scaled output; empty for CSR
  Index bytes = 0;          // that it reads
};

template <class Layout, class Space>
RoundedMatrix round_rows(const Space& space, const Layout& layout, Index columns, ToSingle round,
                         const RowTails<double>& tails) {
  const Buffer<float> sums(space, layout.rows);
  return {export_with(space, ExportLoop<Layout, float>{layout, {}, round, sums.data()}, columns,
                      Export::everything, tails),
          sums,
          {}};
}

/// `storage` is that of the `StoredParts`.
template <class Parts, class Storage>
CONJURE_COLD RoundedMatrix round_storage(const Parts& parts, const Storage& storage, ToSingle round,
                                         const RowTails<double>& tails = {}) {
  RoundedMatrix made;
  if constexpr (requires { typename Storage::Choice; }) {
    storage.visit_chosen([&](const auto& chosen) { made = round_storage(parts, chosen, round, tails); });
  } else if constexpr (requires { storage.rounded(parts.space(), round); }) {
    storage.visit(
        [&](const auto& layout) { made = round_rows(parts.space(), layout, parts.columns, round, tails); });
    const auto copy = storage.rounded(parts.space(), round);
    made.bytes = copy.cost().bytes;
    made.relax = [space = parts.space(), copy](const Relax<float>& phase) {
      if (phase.output.out != nullptr) return relax_with(space, copy, RelaxToOutput{phase});
      relax_with(space, copy, phase);
    };
  } else {
    const CsrData<double> rows = parts.sorted_rows().csr;
    made = round_rows(parts.space(), rows.view(), parts.columns, round, tails);
  }
  return made;
}

}  // namespace conjure::detail
