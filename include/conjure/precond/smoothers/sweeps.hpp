// SOR and the incomplete factorisations of a rank's own rows and columns: their order, their numbers, and the
// two sweeps that apply them. A sweep is one kernel for each stage, and never waits for the host.
#pragma once

#include <string>
#include <vector>

#include "conjure/comm/partition.hpp"
#include "conjure/matrix/algebra/stages.hpp"
#include "conjure/matrix/formats/transposed_slices.hpp"
#include "conjure/precond/smoothers/factorisation.hpp"

namespace conjure::detail {

enum class SweepKind : std::uint8_t { sor, ilu, icc };

constexpr const char* name_of(SweepKind kind) {
  return kind == SweepKind::sor ? "sor" : kind == SweepKind::ilu ? "ilu" : "icc";
}

struct SweepRecipe {
  SweepKind kind;
  Index block_size = 1;
  bool colours = true;  // or the levels of the matrix's own order
  double omega = 1;
  bool shifts = true;  // or a failed pivot is an error
};

/// x -= the triangle times x, in the rows of a slice.
template <class T>
struct Substitute {
  static constexpr int sums = 0;
  static constexpr bool fails_on_inf = true;
  BlockSlices<T> triangle;
  T* x;
  Gate gate;

  CONJURE_HD T input(Index j) const { return x[j]; }

  CONJURE_DEVICE void slice(const auto& warp, Index s) const {
    const BlockSlice<T> part = triangle[s];
    const bool has_row = warp.lane() < part.rows();
    const T before = has_row ? x[part.first_row() + warp.lane()] : 0;
    const T sum = part.product(warp, *this);
    if (has_row) x[part.first_row() + warp.lane()] = before - sum;
  }

  void slice(Index s) const {
    const BlockSlice<T> part = triangle[s];
    T sum[warp_lanes];
    part.products(*this, sum);
    for (int lane = 0; lane < part.rows(); ++lane) x[part.first_row() + lane] -= sum[lane];
  }
};

template <class T>
struct Launch<SliceRun, Substitute<T>>
    : LaunchWith<sizeof(T) == 4 ? fewer_registers : few_registers, all_blocks> {};

struct PlaceOfRow {
  const Local* place_of;  // each node
  int size;

  CONJURE_HD Index operator()(Index i) const {
    const Local node = size == 1 ? static_cast<Local>(i) : static_cast<Local>(i) / size;
    return i + Index{place_of[node] - node} * size;
  }
};

/// D⁻¹r, in the order of the stages.
template <class T>
struct EnterSweeps : MultiplyBlocks<T> {
  PlaceOfRow place;

  CONJURE_HD Sums<0> write(Index i, T sum) const { return MultiplyBlocks<T>::write(place(i), sum); }
};

template <class T>
struct LeaveSweeps {
  const T* swept;
  PlaceOfRow place;
  T gain;
  const T* added;  // null for 0
  CONJURE_HD T operator()(Index i) const {
    return gain * swept[place(i)] + (added != nullptr ? added[i] : 0);
  }
};

/// The transpose has D⁻ᵀ at the other end.
template <class T>
struct LeaveTransposed : LeaveSweeps<T> {
  DiagonalBlocks<T> inverse;

  CONJURE_HD T operator()(Index i) const {
    const T sum = transposed_product(inverse, i, this->swept + this->place(inverse.first_of(i)));
    return this->gain * sum + (this->added != nullptr ? this->added[i] : 0);
  }
};

template <class T>
struct RowAtPlace {
  const T* r;
  PlaceOfRow row;  // with the inverse order
  CONJURE_HD T operator()(Index place) const { return r[row(place)]; }
};

struct SliceOfPlace {
  const Local* first_node;
  Index slices;

  CONJURE_HD Index operator()(Index place) const {
    return bisect(0, slices, [&](Index s) { return first_node[s + 1] > place; });
  }
};

template <class T, class Space>
class Sweeps {
 public:
  /// Orders the nodes of `own_node_pattern`, and lays out the triangles. `factor` gives them their numbers.
  CONJURE_COLD Sweeps(const Space& space, const CsrData<T>& nodes, SweepRecipe recipe)
      : space_(space),
        recipe_(recipe),
        rows_(nodes.rows * recipe.block_size),
        stages_(find_stages(space, nodes, recipe.colours)) {
    const Buffer<Local> first_node = copy_of(space, cut_stages());
    {
      const CsrData<T> ordered = stages_.order.apply(space, nodes, true);
      lower_ = SlicedBlocks<T>::cut(space, ordered, Triangle::lower, size(), first_node);
      upper_ = SlicedBlocks<T>::cut(space, ordered, Triangle::upper, size(), first_node);
    }
    lower_.values = {space, lower_.entries()};
    upper_.values = {space, upper_.entries()};
    inverse_ = {space, rows_ * size()};
    swept_ = filled<T>(space, rows_, 0);
    for (SliceRun& run : runs_)
      run.work_of_slice = 64 + (lower_.entries() + upper_.entries()) / lower_.slices();
  }

  /// From sorted rows of that pattern. Those in which `active` is 0, if it is given, get the result 0.
  /// Without `names`, the rows are not the caller's.
  CONJURE_COLD void factor(const CsrData<T>& a, const T* active, const RowNames* names) {
    using Item = SliceItemIn<Space>;
    constexpr int most_attempts = 24;
    constexpr int most_repeats = 4;  // of one node, whose diagonal by then outweighs its row many times
    const Index nodes = rows_ / size();
    const Buffer<T> original(space_, rows_);
    const auto raised = filled<T>(space_, nodes, 0);
    const bool eliminates = recipe_.kind != SweepKind::sor;
    const bool definite = recipe_.kind == SweepKind::icc;
    const Buffer<Local> slice_of = eliminates ? slices_of_nodes() : Buffer<Local>();
    const Triangles<T> parts{lower_.view(),   upper_.view(), inverse(), stages_.order.row_at(),
                             original.data(), raised.data(), active};
    const FactorSlice<T> phase{parts, slice_of.data(), definite, static_cast<Index*>(space_.mailbox())};
    shift_ = 0;
    first_failed_ = -1;
    Index failed = -1;
    for (int attempt = 1, repeats = 0;; ++attempt) {
      space_.upload(phase.first_failed, &nodes, sizeof nodes);
      space_.for_each(
          Item::count(lower_.slices()),
          SplitRows<T, Item>{parts, a.view(), static_cast<T>(1 / recipe_.omega), static_cast<T>(shift_)});
      if (eliminates) {
        for (const SliceRun& run : runs_) run_plain(space_, run, phase);
      } else {
        space_.for_each(nodes, InvertNodes<T>{phase});
        space_.for_each(Item::count(lower_.slices()), DivideSlices<T, Item>{phase});
      }
      const Index before = std::exchange(failed, fetch(space_, phase.first_failed));
      if (failed == nodes) return;
      repeats = failed == before && !definite ? repeats + 1 : 0;
      const Index row = names != nullptr ? (*names)(failed * size()) : failed * size();
      if (first_failed_ < 0) first_failed_ = row;
      if (!recipe_.shifts || attempt == most_attempts || repeats == most_repeats) {
        if (names == nullptr)
          fail(name_of(recipe_.kind), " cannot smooth multigrid's level of ", rows_,
               " rows: it has a pivot that shifts do not mend");
        fail(name_of(recipe_.kind), " has ", failed_pivot(row),
             recipe_.shifts ? ", and shifts did not help" : "; -pc_factor_shift_type auto would shift it");
      }
      if (definite) shift_ = greater(1e-3, 3 * shift_);
    }
  }

  /// z = M⁻¹r, or z += M⁻¹r.
  void solve(const T* r, T* z, bool adds, Gate gate) const {
    const PlaceOfRow place{stages_.order.place_of(), size()};
    if (is_transposed_) {
      const PlaceOfRow row{reinterpret_cast<const Local*>(stages_.order.row_at()), size()};
      run_plain(space_, Elements{rows_}, Tabulate<RowAtPlace<T>, T>{{r, row}, swept_.data(), gate});
    } else {
      run_plain(space_, ElementsBy<1>{rows_}, EnterSweeps<T>{{inverse(), r, swept_.data(), gate}, place});
    }
    // The first stage has nothing before it, and the last nothing after it.
    for (const SliceRun& run : runs_) {
      if (run.in_turn || &run != &runs_.front())
        run_plain(space_, run, Substitute<T>{lower_.view(), swept_.data(), gate});
    }
    for (auto next = runs_.rbegin(); next != runs_.rend(); ++next) {
      SliceRun run = *next;
      run.reversed = true;
      if (run.in_turn || next != runs_.rbegin())
        run_plain(space_, run, Substitute<T>{upper_.view(), swept_.data(), gate});
    }
    const LeaveSweeps<T> leave{swept_.data(), place, static_cast<T>(2 - recipe_.omega), adds ? z : nullptr};
    if (is_transposed_)
      return run_plain(space_, ElementsBy<1>{rows_},
                       Tabulate<LeaveTransposed<T>, T>{{leave, inverse()}, z, gate});
    run_plain(space_, Elements{rows_}, Tabulate<LeaveSweeps<T>, T>{leave, z, gate});
  }

  /// Mᵀ = (I + Uᵀ)(I + Lᵀ) Dᵀ, in the same stages. It shares D⁻¹, and is only for `solve`.
  CONJURE_COLD Sweeps transposed() const {
    const Buffer<Local> slice_of = slices_of_nodes();
    Sweeps made = *this;
    made.lower_ = transposed_slices(space_, upper_, slice_of);
    made.upper_ = transposed_slices(space_, lower_, slice_of);
    made.is_transposed_ = true;
    return made;
  }

  Index kernels() const { return 2 * std::ssize(runs_) + 2; }

  /// Of `solve`.
  Operation cost(const char* name) const {
    return {name,
            lower_.bytes() + upper_.bytes() + inverse_.bytes() + 8 * swept_.bytes() +
                2 * rows_ / size() * Index{sizeof(Local)},
            2 * (lower_.entries() + upper_.entries() + inverse_.size())};
  }

  CONJURE_COLD std::string description() const {
    std::string line =
        text(name_of(recipe_.kind), size() > 1 ? text(" by blocks of ", size()) : "", " in ",
             stages_.ends.size(), recipe_.colours ? " colours" : " levels of the matrix's order");
    if (recipe_.omega != 1) line += text(", omega ", recipe_.omega);
    if (first_failed_ < 0) return line;
    return text(line, "; it had ", failed_pivot(first_failed_),
                shift_ > 0 ? text(", so the whole diagonal is ", 1 + shift_, " times as large")
                           : ", so such pivots are shifted");
  }

 private:
  int size() const { return static_cast<int>(recipe_.block_size); }
  DiagonalBlocks<T> inverse() const { return {inverse_.data(), rows_, size()}; }

  Buffer<Local> slices_of_nodes() const {
    return tabulate<Local>(space_, rows_ / size(), SliceOfPlace{lower_.first_node.data(), lower_.slices()});
  }

  std::string failed_pivot(Index row) const {
    return text(recipe_.kind == SweepKind::icc ? "a pivot that is zero or of the wrong sign" : "a zero pivot",
                size() > 1 ? " in the block from row " : " in row ", row, " (counted from 0)");
  }

  /// The first node of each slice. One warp takes a few slices sooner than a kernel starts, so small stages
  /// join in one run.
  CONJURE_COLD std::vector<Local> cut_stages() {
    constexpr Index few_slices = 2;
    std::vector<Local> first_node{0};
    for (const Local end : stages_.ends) {
      const Index first = std::ssize(first_node) - 1;
      while (first_node.back() < end)
        first_node.push_back(lesser(end, first_node.back() + nodes_in_slice(size())));
      const Index count = std::ssize(first_node) - 1 - first;
      if (count <= few_slices && !runs_.empty() && runs_.back().in_turn) {
        runs_.back().count += count;
      } else {
        runs_.push_back({first, count, count <= few_slices, false, 0});
      }
    }
    return first_node;
  }

  Space space_;
  SweepRecipe recipe_;
  Index rows_;
  Stages stages_;
  std::vector<SliceRun> runs_;
  SlicedBlocks<T> lower_;
  SlicedBlocks<T> upper_;
  Buffer<T> inverse_;
  Buffer<T> swept_;
  bool is_transposed_ = false;
  double shift_ = 0;
  Index first_failed_ = -1;  // row
};

}  // namespace conjure::detail
