// Which unknowns of a saddle point are its constraints, such as the pressure. No test depends on a field's
// units.
#pragma once

#include <limits>
#include <vector>

#include "conjure/matrix/distributed/spread_matrix.hpp"
#include "conjure/precond/registry/structure.hpp"

namespace conjure::detail {

/// Whether a row has this sign on its diagonal. One that only fixes a value has no sign.
template <class T>
struct HasSign {
  const T* diagonal;
  const T* others;
  T sign;

  CONJURE_HD bool operator()(Index i) const {
    return sign == 0 ? diagonal[i] == 0 : others[i] > 0 && sign * diagonal[i] > 0;
  }
};

/// Minus the field of each row, or of those with a zero diagonal.
template <class T>
struct MinusField {
  const Index* fields;
  const T* diagonal;  // or null

  CONJURE_HD Index operator()(Index i) const {
    return diagonal == nullptr || diagonal[i] == 0 ? -fields[i] : 1;
  }
};

struct IsInField {
  const Index* fields;
  Index field;
  CONJURE_HD bool operator()(Index i) const { return fields[i] == field; }
};

/// Two unknowns of the same block have a definite 2 x 2 matrix, up to scaling. So each neighbour speaks for
/// or against a row's being a constraint.
template <class T>
struct NeighboursVote {
  static constexpr bool walks_rows = true;
  LooseView<T> a;  // with the ghosts, like the next two
  const T* diagonal;
  const T* is_constraint;
  double majority;

  CONJURE_HD bool operator()(Index i) const {
    int votes = 0;
    int all = 0;
    const Span span = a[i];
    for (Index e = span.first(); e < span.last(); ++e) {
      const Local j = a.column[e];
      const double coupling = static_cast<double>(a.value[e]) / diagonal[i] * entry_at(a, j, i) / diagonal[j];
      if (j == i || coupling == 0) continue;
      ++all;
      votes += (coupling < 0 || coupling > 1) != (is_constraint[j] != 0) ? 1 : 0;
    }
    return votes > majority * all;
  }
};

template <class T>
struct IsMarked {
  const T* marks;
  bool wanted;
  CONJURE_HD bool operator()(Index i) const { return (marks[i] != 0) == wanted; }
};

/// Collective, inside `agree`.
template <class T, class Space>
class FieldSplit {
  struct Marks {
    Buffer<T> of_rows;
    const char* how;
  };

 public:
  Selection<Space> primal;
  Selection<Space> constraints;
  const char* found_by;

  /// Either part may come out empty.
  CONJURE_COLD FieldSplit(const AnyMatrix<T, Space>& a, const Structure<T>& given)
      : FieldSplit(a.team(), mark(a, given.fields.get())) {}

 private:
  CONJURE_COLD FieldSplit(const Team<Space>& team, const Marks& marks)
      : primal(team, select<Local>(team.space, team.rows, IsMarked<T>{marks.of_rows.data(), false})),
        constraints(team, select<Local>(team.space, team.rows, IsMarked<T>{marks.of_rows.data(), true})),
        found_by(marks.how) {}

  CONJURE_COLD static Marks mark(const AnyMatrix<T, Space>& a, const std::vector<Index>* named) {
    const Team<Space>& team = a.team();
    const Space& space = team.space;
    const Buffer<T> diagonal(space, team.rows);
    const Buffer<T> others(space, team.rows);
    a.entries()->row_sizes(diagonal.data(), others.data());
    const auto with = [&](T sign) { return HasSign<T>{diagonal.data(), others.data(), sign}; };
    const auto count = [&](T sign) { return team.comm.total(count_where(space, team.rows, with(sign))); };
    const bool has_zeros = count(0) > 0;
    if (named != nullptr) {
      check_one_for_each_row("the fields", std::ssize(*named), team.rows);
      const auto fields = copy_of(space, *named);
      const MinusField<T> candidates{fields.data(), has_zeros ? diagonal.data() : nullptr};
      const Index last = -team.comm.least(least(space, team.rows, 1, candidates));
      return {tabulate<T>(space, team.rows, IsInField{fields.data(), last}), "the caller's fields"};
    }
    if (has_zeros) return {tabulate<T>(space, team.rows, with(0)), "the zeros on the diagonal"};
    const Index positive = count(1);
    const Index negative = count(-1);
    if (positive > 0 && negative > 0)
      return {tabulate<T>(space, team.rows, with(negative <= positive ? -1 : 1)),
              "the signs on the diagonal"};
    return {vote(SpreadMatrix(a), diagonal), "the pairs of entries"};
  }

  /// Most of a constraint's neighbours are of the other block, and at most half of any other unknown's are.
  CONJURE_COLD static Buffer<T> vote(const SpreadMatrix<T, Space>& a, const Buffer<T>& own_diagonal) {
    const LooseRows<T> rows = a.with_ghosts(a);
    const Buffer<T> diagonal = a.with_ghosts(own_diagonal);
    Buffer<T> marks = filled<T>(a.space(), a.team().rows, 0);
    for (const double majority : {0.6, 0.5, 0.5}) {
      const Buffer<T> before = a.with_ghosts(marks);
      marks = tabulate<T>(a.space(), a.team().rows,
                          NeighboursVote<T>{rows.view(), diagonal.data(), before.data(), majority});
    }
    return marks;
  }
};

}  // namespace conjure::detail
