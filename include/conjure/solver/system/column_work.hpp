// A system's products and its preconditioner for several vectors: in one pass where that pays, and otherwise
// one by one.
#pragma once

#include <optional>

#include "conjure/matrix/operators/columns.hpp"
#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

/// It borrows the system, and holds until that changes. Its calls are collective.
template <class T, class Space>
class ColumnWork {
 public:
  static constexpr int widest = widest_block<Space>;

  /// Without room for the blocks, it does without them.
  CONJURE_COLD explicit ColumnWork(const System<T, Space>& system, bool wanted = true) : system_(system) {
    const auto& m = system.preconditioner.model();
    attempt([&] {
      if (!wanted || !m || !m->prepare_columns()) return;
      system.team.comm.agree([&] { passage_.emplace(system.team.space, system.team.rows); });
      pays_ = true;
    });
    multiplies_blocks_ = is_worth_blocks(system);
  }

  /// Whether the preconditioner takes blocks. Otherwise all is done one by one.
  bool pays() const { return pays_; }

  /// Whether a product reads more of this system's matrix than the way through a block costs.
  CONJURE_COLD bool is_worth_blocks(const System<T, Space>& of) const {
    return pays_ && of.relax &&
           of.team.comm.total(of.matrix.cost().bytes) > 6 * Index{sizeof(T)} * of.team.global_rows;
  }

  void apply(const Columns<T>& columns) const { multiply(system_, multiplies_blocks_, columns); }

  /// With another matrix on the same rows.
  void multiply(const System<T, Space>& with, bool in_blocks, const Columns<T>& columns) const {
    if (!in_blocks || columns.count < fewest_in_block<Space>) {
      for (int c = 0; c < columns.count; ++c) with.apply(columns.in[c], columns.out[c], columns.gate[c]);
      return;
    }
    const Operation one = with.matrix.product(6 * columns.count, "MatMatMult");
    const Timed timed(with.team.space, {one.name, one.bytes, columns.count * one.flops});
    passage_->apply(columns, {}, [&](const T* x, T* y, int width) {
      with.relax(Relax<T>{.x = x, .out = y, .width = width});
    });
    if (with.fixed.has_penalty()) clear_fixed_rows(columns);
  }

  void precondition(const Columns<T>& columns) const {
    if (!pays_ || columns.count < fewest_in_block<Space>) {
      for (int c = 0; c < columns.count; ++c)
        system_.precondition(columns.in[c], columns.out[c], columns.gate[c]);
      return;
    }
    const Timed timed(system_.team.space, {"PCMatApply"});
    system_.preconditioner.model()->apply_columns(columns);
    clear_fixed_rows(columns);
  }

  /// Calls work with even groups of so many columns. `add(columns, k)` adds the k-th.
  static void in_groups(int count, const auto& add, const auto& work) {
    for (int first = 0; first < count;) {
      Columns<T> columns;
      for (const int size = size_of_group(count - first, widest); columns.count < size;)
        add(columns, first++);
      work(columns);
    }
  }

 private:
  void clear_fixed_rows(const Columns<T>& columns) const {
    for (int c = 0; c < columns.count; ++c) system_.fixed.clear(system_.team.space, columns.out[c]);
  }

  const System<T, Space>& system_;
  std::optional<BlockPassage<T, Space>> passage_;
  bool pays_ = false;
  bool multiplies_blocks_ = false;
};

}  // namespace conjure::detail
