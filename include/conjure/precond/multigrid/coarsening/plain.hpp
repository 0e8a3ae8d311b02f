// Plain aggregation with one unknown a node. P has a one for each row's aggregate, so it is not stored, and
// the coarse matrix is one pass of sums. Those are too stiff for a smooth error, and are scaled down.
#pragma once

#include "conjure/precond/multigrid/coarsening/constant_prolongator.hpp"

namespace conjure::detail {

template <class T>
struct SumMembers : RowPass {
  const Index* start;
  const Local* member;
  const T* fine;
  T* coarse;
  Gate gate;

  CONJURE_HD void row(const auto& subwarp, Index c) const {
    T sum = 0;
    subwarp.each(start[c], start[c + 1],
                 [&](Index k) { sum += load_constant(fine + load_constant(member + k)); });
    sum = subwarp.sum(sum);
    if (subwarp.leads()) coarse[c] = sum;
  }
};

template <class T>
struct OfAggregate {
  const Local* aggregate;
  const T* coarse;
  const T* fine;
  T keep;

  CONJURE_HD T operator()(Index i) const {
    return (aggregate[i] >= 0 ? coarse[aggregate[i]] : 0) + (keep != 0 ? keep * fine[i] : 0);
  }
};

template <class T, class Space>
class AggregateTransfer final : public Transfer<T> {
 public:
  /// `members` has a row for each aggregate.
  AggregateTransfer(const Space& space, const Buffer<Local>& of_row, const CsrData<T>& members)
      : space_(space), of_row_(of_row), start_(members.start()), member_(members.column) {}

  void restrict_to(T* coarse, const T* fine, Gate gate, int width) const override {
    if (width > 1) {
      return relax_block(space_, PlainRows<T>{start_.data(), 0, member_.data()}, start_.size() - 1,
                         member_.size(), Relax<T>{.x = fine, .out = coarse, .gate = gate, .width = width});
    }
    run_plain(space_, Subwarps(start_.size() - 1, member_.size(), 3),
              SumMembers<T>{{}, start_.data(), member_.data(), fine, coarse, gate});
  }

  void prolong(const T* coarse, T* fine, T keep, Gate gate, int width) const override {
    if (width > 1) {
      return relax_block(space_, PlainRows<T>{nullptr, 1, of_row_.data()}, of_row_.size(), of_row_.size(),
                         Relax<T>{.x = coarse, .out = fine, .gate = gate, .older = keep, .width = width});
    }
    run_plain(space_, Elements{of_row_.size()},
              Tabulate<OfAggregate<T>, T>{{of_row_.data(), coarse, fine, keep}, fine, gate});
  }

  bool widen() override { return true; }
  Operation cost() const override { return {"", of_row_.bytes(), of_row_.size()}; }

 private:
  Space space_;
  Buffer<Local> of_row_;
  Buffer<Index> start_;
  Buffer<Local> member_;
};

/// Rows without an aggregate come last.
struct KeyOfAggregate {
  const Local* aggregate;
  Index count;
  CONJURE_HD Index operator()(Index i) const { return aggregate[i] >= 0 ? aggregate[i] : count; }
};

struct FirstWithKey {
  const std::uint64_t* key;
  Index size;

  CONJURE_HD Index operator()(Index wanted) const {
    return bisect(0, size, [&](Index k) { return static_cast<Index>(key[k]) >= wanted; });
  }
};

struct IsLeftOut {
  const Local* aggregate;
  CONJURE_HD bool operator()(Index i) const { return aggregate[i] < 0; }
};

struct PlainCoarsening {
  static constexpr CoarseningKind kind{"plain"};

  static bool suits(const policy::MatrixFacts& matrix, Index block_size) {
    return block_size == 1 && policy::interpolates_constants(matrix);
  }

  template <class T, class Space>
  CONJURE_COLD static Coarsening<T, Space> make(const CoarseningInput<T, Space>& input) {
    Aggregates aggregates = input.kept != nullptr
                                ? *input.kept
                                : aggregate(input.space(), input.level.a, strength_of(input).data());
    if (aggregates.start.empty()) list_members(input.space(), aggregates);
    return {aggregates, [=](const Team<Space>& coarse) { return sums(input, coarse, aggregates); }};
  }

 private:
  template <class Space>
  CONJURE_COLD static void list_members(const Space& space, Aggregates& all) {
    const Index rows = all.of_node.size();
    const auto keys = tabulate<std::uint64_t>(space, rows, KeyOfAggregate{all.of_node.data(), all.count});
    all.members = tabulate<Local>(space, rows, Itself{});
    if (rows > 0)
      space.sort(keys.data(), reinterpret_cast<std::uint32_t*>(all.members.data()), rows, bits_of(all.count));
    all.start = tabulate<Index>(space, all.count + 1, FirstWithKey{keys.data(), rows});
  }

  template <class T, class Space>
  CONJURE_COLD static CoarseLevel<T, Space> sums(const CoarseningInput<T, Space>& input,
                                                 const Team<Space>& coarse, const Aggregates& aggregates) {
    const Buffer<Local>& of_row = aggregates.of_node;
    LevelInput<T, Space>& fine = input.level;
    const Space& space = input.space();
    LevelInput<T, Space> next{coarse, {}, {coarse.first_row, coarse.rows}, fine.modes, fine.follows_sums};
    const Buffer<Local> of_column = input.ghosts().extended(of_row, next.columns);
    const CsrData<T> r{
        coarse.rows, of_row.size(), {{}, aggregates.start}, aggregates.members, {space, of_row.size()}};
    space.for_each(of_row.size(), Fill<T>{r.value.data(), static_cast<T>(1 / policy::plain_enlargement)});

    // What a row has in columns without an aggregate is missing from its sum.
    Buffer<T> row_sums = fine.row_sums;
    if (fine.follows_sums && count_where(space, of_column.size(), IsLeftOut{of_column.data()}) > 0) {
      const auto shortfall = tabulate<T>(space, of_column.size(), IsLeftOut{of_column.data()});
      row_sums = {space, fine.a.rows};
      run_plain(
          space, Subwarps(fine.a.rows, fine.a.entries()),
          SumsOfProduct<T>{{}, fine.a.plain(), fine.row_sums.data(), shortfall.data(), row_sums.data()});
    }
    carry_down(space, r, input.diagonal.rounding, row_sums, next);

    LooseRows<T> a = LooseRows<T>::of(std::exchange(fine.a, {}));
    a.columns = next.columns.size();
    next.a =
        sort_rows(space, SparseProduct<T, Space>(space, r, a, Span::longest, 0, of_column.data()).rows());
    drop_idle_ghosts(space, next.a, next.columns);
    return {std::make_unique<AggregateTransfer<T, Space>>(space, of_row, r), next};
  }
};

}  // namespace conjure::detail
