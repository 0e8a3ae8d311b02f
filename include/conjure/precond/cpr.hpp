// The constrained pressure residual, for reservoirs: multigrid on an equation for the pressure alone, and
// then block ILU on all unknowns. A cell's equations are weighted by the pressure's row of its block's
// inverse.
#pragma once

#include <optional>
#include <string>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/block_jacobi.hpp"
#include "conjure/precond/incomplete.hpp"

namespace conjure::detail {

template <class T>
struct PressureWeight {
  DiagonalBlocks<T> inverses;
  Index pressure;

  CONJURE_HD T operator()(Index i) const {
    return inverses(inverses.first_of(i) + pressure, static_cast<int>(i % inverses.size));
  }
};

template <class T, class Space>
class CprModel final : public Composed<T, Space> {
  using Composed<T, Space>::input, Composed<T, Space>::matrix, Composed<T, Space>::team;

 public:
  CONJURE_COLD CprModel(const AnyMatrix<T, Space>& a, const PreconditionerInput<T, Space>& given,
                        std::optional<Index> pressure)
      : Composed<T, Space>(a, given),
        size_(cell_size(given)),
        pressure_(pressure ? *pressure
                           : a.entries()->sample()->elliptic_unknown(size_, team().comm).value_or(0)),
        cells_(team(), tabulate<Local>(team().space, team().rows / size_, Stepped{{}, size_, -pressure_})),
        vectors_(filled<T>(team().space, team().rows + 2 * cells_.team.rows, 0)) {
    if (pressure_ >= size_)
      fail("-pc_cpr_pressure is ", pressure_, ", but a cell has ", size_, " unknowns, counted from 0");
  }

  const char* name() const override { return "cpr"; }

 private:
  CONJURE_COLD static Index cell_size(const PreconditionerInput<T, Space>& given) {
    const Team<Space>& ranks = given.matrix.team();
    const Index size =
        given.block_size > 1 ? given.block_size : given.matrix.entries()->sample()->node_size(ranks.comm);
    if (size == 1)
      fail(
          "cpr needs several unknowns a cell, numbered cell by cell, and has found none: give "
          "-mat_block_size");
    check_block_size(ranks, size);
    return size;
  }

  CONJURE_COLD void compose() override {
    const Space& space = team().space;
    const Buffer<T> values(space, team().rows * size_);
    const DiagonalBlocks<T> inverses{values.data(), team().rows, static_cast<int>(size_)};
    invert_diagonal_blocks(matrix(), inverses);
    const auto weights = SpreadMatrix<T, Space>::banded(
        cells_.team, team(), size_, tabulate<T>(space, team().rows, PressureWeight<T>{inverses, pressure_}));
    const SpreadMatrix<T, Space> columns = SpreadMatrix(matrix()).block(nullptr, &cells_);
    weights_ = {weights.relaxer()};
    columns_ = {columns.relaxer()};
    first_.set_matrix(weights.times(columns), input().store);
    first_.set_up([&] { return AmgRow::make({}, first_.input(input())); });
    second_.borrow(matrix());
    second_.set_up([&] { return make_sweeps(matrix(), SweepKind::ilu, {size_}); });
  }

  CONJURE_COLD void transpose_parts() override {
    weights_.transpose();
    columns_.transpose();
  }

  void run(const T* r, T* z, Gate gate, bool transposed) const override {
    T* const rest = vectors_.data();
    T* const r_p = rest + team().rows;
    T* const z_p = r_p + cells_.team.rows;
    if (transposed) {
      second_.apply(r, z, gate, true);
      cells_.pick(r, r_p, gate);
      columns_.backward.relax({z, r_p, gate, nullptr, 1, nullptr, 0, 1});
      first_.apply(r_p, z_p, gate, true);
      return weights_.backward.relax({z_p, z, gate, nullptr, -1, nullptr, 0, 1});
    }
    weights_.forward.relax({r, r_p, gate});
    first_.apply(r_p, z_p, gate, false);
    columns_.forward.relax({z_p, rest, gate, r});
    second_.apply(rest, z, gate, false);
    cells_.put(z_p, z, gate, T{1}, true);
  }

  CONJURE_COLD std::string describe() const override {
    return text("cpr, with the pressure as unknown ", pressure_, " of a cell's ", size_,
                first_.lines("the pressure"), second_.lines("then all"));
  }

  Index size_;
  Index pressure_;
  Selection<Space> cells_;
  Buffer<T> vectors_;
  TwoWayRelaxer<T> weights_;
  TwoWayRelaxer<T> columns_;  // the pressure's, of all rows
  Inner<T, Space>& first_ = this->add_inner();
  Inner<T, Space>& second_ = this->add_inner();
};

template <class T, class Space>
BuiltInPointer<T, Space> make_cpr(const PreconditionerInput<T, Space>& input, std::optional<Index> pressure) {
  return build_preconditioner<CprModel<T, Space>>(input.matrix, input, pressure);
}

struct CprRow {
  static constexpr PreconditionerKind kind{
      .name = "cpr",
      .help = "for reservoirs: multigrid on the pressure, and then block ILU",
      .reads = Reads::entries,
      .needs_room = true,
      .rounds = true,
      .is_one_sided = true,
      .finds_nodes = true,
      .needs_fields = true};

  struct Settings {
    std::optional<Index> pressure;
  };

  static void bind(FlagBinder& flags, Settings& settings) {
    flags.integer("-pc_cpr_pressure", settings.pressure, 0, max_block_size - 1,
                  "which unknown of a cell it is, from 0");
  }

  static auto make(Settings settings, const auto& input) { return make_cpr(input, settings.pressure); }
};

}  // namespace conjure::detail
