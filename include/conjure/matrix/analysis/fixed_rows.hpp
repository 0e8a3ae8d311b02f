// Rows that only fix a value, as boundary conditions do: those with nothing but a diagonal entry, and those
// whose diagonal entry is a penalty. The matrix stays as it is. A solver sets these unknowns first, and then
// keeps every vector zero there, which leaves it the system of the free rows.
#pragma once

#include <cmath>
#include <limits>

#include "conjure/matrix/algebra/sparse_rows.hpp"
#include "conjure/matrix/operators/any_operator.hpp"
#include "conjure/space/loops/vector_phases.hpp"
#include "conjure/space/vector.hpp"

namespace conjure::detail {

/// The steps of the search, each over all rows. With F the candidates, and t and s the parts of a row's
/// magnitudes in the columns of F and elsewhere, a change in a candidate comes back to it times at most about
/// Σ |a_ij| max(1, t_j / s_j) / |a_ii|. That tells a penalty from an unknown in other units.
template <class T>
struct SiftRows {
  enum Step : std::uint8_t { propose, invert, weigh, confirm };
  static constexpr T smallest = std::numeric_limits<T>::min();
  Step step;
  const T* diagonal;
  T* coupling;  // negative for a free row
  T* input;     // of the next walk
  const T* walked;
  const T* inside = nullptr;  // t

  CONJURE_HD void operator()(Index i) const {
    const double pivot = magnitude(diagonal[i]);
    if (step == weigh) {
      const double outside = greater<double>(pivot, walked[i]);
      input[i] = static_cast<T>(inside[i] > outside ? inside[i] / greater(outside, 1e-30 * inside[i]) : 1);
    } else if (step == invert) {
      input[i] = 1 - input[i];
    } else {
      const bool holds = pivot > 0 && walked[i] <= most_coupling<T> * pivot;
      const double least = walked[i] > 0 ? static_cast<double>(smallest) : 0;
      coupling[i] = static_cast<T>(holds ? greater(walked[i] / pivot, least) : -1);
      input[i] = holds ? 1 : 0;
    }
  }
};

/// Counts the fixed rows, or gives the size of each free one, or the coupling or lightness of each fixed one.
template <class T>
struct OfRow {
  enum What : std::uint8_t { count, free_size, fixed_coupling, fixed_inverse };
  What what;
  const T* coupling;
  const T* diagonal = nullptr;
  const T* others = nullptr;

  CONJURE_HD Index operator()(Index i) const {
    const bool fixed = coupling[i] >= 0;
    if (what == count) return fixed ? 1 : 0;
    if (what == fixed_coupling) return descending(fixed ? coupling[i] : 0);
    if (what == fixed_inverse) return descending(fixed ? 1 / magnitude<double>(diagonal[i]) : 0);
    return descending(fixed ? 0 : magnitude<double>(diagonal[i]) + others[i]);
  }
};

template <class T>
struct IsHeavier {
  const T* diagonal;
  double than;

  CONJURE_HD Index operator()(Index k) const { return magnitude<double>(diagonal[k]) > than ? 1 : 0; }
};

/// On the fixed rows, out = factor in / diagonal, which is added to what is there if `adds`.
template <class T>
struct SetFixed {
  const Local* rows;
  const T* diagonal;
  T* out;
  const T* in;  // null for 0
  double factor;
  bool adds;

  CONJURE_HD void operator()(Index k) const {
    const Index i = rows[k];
    const double quotient = in != nullptr ? factor * in[i] / diagonal[k] : 0;
    out[i] = static_cast<T>(adds ? out[i] + quotient : quotient);
  }
};

struct HashOfRow {
  const Local* rows;
  Index first_row;
  CONJURE_HD double operator()(Index k) const {
    return uniform(static_cast<std::uint64_t>(first_row + rows[k]));
  }
};

template <class T>
struct FixedSquares {
  static constexpr int sums = 3;
  const Local* rows;
  const T* v;

  CONJURE_HD T read(Index k) const { return v[rows[k]]; }
  CONJURE_HD static Sums<3> write(Index /*k*/, T value) { return Squares::of(value); }
};

/// The default has none. Only the search, `norm` and `only` are collective.
template <class T>
class FixedRows {
 public:
  FixedRows() = default;

  /// Inside `agree`. The caller's operator shows no entries.
  template <class Space>
  CONJURE_COLD explicit FixedRows(const AnyOperator<T, Space>& a) {
    if (!a.own_kernels()) return;
    const Team<Space>& team = a.team();
    largest_row_ = team.comm.largest(lesser(a.model().largest_row(), unbounded));
    if (largest_row_ == unbounded) search(a);
  }

  /// Of all ranks.
  Index count() const { return count_; }
  bool empty() const { return count_ == 0; }
  /// Differs if other rows are fixed.
  double fingerprint() const { return fingerprint_; }
  /// A bound on the magnitudes of any free row, summed.
  double largest_row() const { return largest_row_; }
  /// How much of a change in the free unknowns a penalty lets through; 0 if there is none.
  double coupling() const { return coupling_; }
  bool has_penalty() const { return coupling_ > 0; }
  /// Whether some are so much lighter than the free rows that a test against b may ask for digits more.
  bool outweighed() const { return outweighed_; }

  /// How often `correct` must follow `solve` for these rows to hold to rounding.
  int sweeps() const {
    const double digits = std::log(std::numeric_limits<T>::epsilon());
    return has_penalty() ? static_cast<int>(std::ceil(digits / std::log(coupling_))) : 0;
  }

  /// Of a vector's elements in these rows.
  template <class Space>
  double norm(const Team<Space>& team, const T* v) const {
    if (empty()) return 0;
    Sums<3> sums = total(team.space, Elements{rows_.size()}, FixedSquares<T>{rows_.data(), v});
    team.comm.sum(sums.term, 3);
    return Squares::root(sums.term);
  }

  /// Inside `agree`. Those of them, by their places in `rows()`, for which `keeps` gives 1.
  template <class Space, class Keeps>
  CONJURE_COLD FixedRows only(const Team<Space>& team, const Keeps& keeps) const {
    FixedRows kept;
    const auto places = select<Local>(team.space, rows_.size(), keeps);
    kept.list(team, picked<Local>(team.space, rows_.data(), places),
              picked<T>(team.space, diagonal_.data(), places));
    kept.coupling_ = kept.empty() ? 0 : coupling_;
    return kept;
  }

  // These change the fixed rows' elements alone.

  template <class Space>
  void clear(const Space& space, T* v) const {
    set(space, v, nullptr, 0, false);
  }

  /// x = b / diagonal.
  template <class Space>
  void solve(const Space& space, const T* b, T* x) const {
    set(space, x, b, 1, false);
  }

  /// x += r / diagonal, for a residual that has been multiplied by `scale`.
  template <class Space>
  void correct(const Space& space, const T* r, double scale, T* x) const {
    set(space, x, r, 1 / scale, true);
  }

  const Buffer<Local>& rows() const { return rows_; }
  const Buffer<T>& diagonal() const { return diagonal_; }

 private:
  template <class Space>
  CONJURE_OUT_OF_LINE void set(const Space& space, T* out, const T* in, double factor, bool adds) const {
    if (!rows_.empty())
      space.for_each(rows_.size(), SetFixed<T>{rows_.data(), diagonal_.data(), out, in, factor, adds});
  }

  template <class Space>
  CONJURE_COLD void search(const AnyOperator<T, Space>& a) {
    const Team<Space>& team = a.team();
    const Space& space = team.space;
    const Buffer<T> diagonal(space, team.rows);
    const Buffer<T> coupling(space, team.rows);
    const Buffer<T> others(space, team.rows);
    const auto most = [&](typename OfRow<T>::What what) {
      const OfRow<T> of_row{what, coupling.data(), diagonal.data(), others.data()};
      return size_of_descending(team.comm.least(least(space, team.rows, 0, of_row)));
    };
    a.model().diagonal(diagonal.data());
    {
      const Buffer<T> input(space, team.rows);
      team.comm.agree([] {});
      const auto sift = [&](typename SiftRows<T>::Step step, const Buffer<T>& walked,
                            const T* inside = nullptr) {
        a.model().walk({input.data(), walked.data()});
        space.for_each(team.rows, SiftRows<T>{step, diagonal.data(), coupling.data(), input.data(),
                                              walked.data(), inside});
      };
      space.for_each(team.rows, Fill<T>{input.data(), 1});
      sift(SiftRows<T>::propose, others);
      if (most(OfRow<T>::fixed_coupling) > 0) {
        const Buffer<T> walked(space, team.rows);
        team.comm.agree([] {});
        sift(SiftRows<T>::invert, coupling);  // which holds t until the last step
        sift(SiftRows<T>::weigh, walked, coupling.data());
        sift(SiftRows<T>::confirm, walked);
        coupling_ = most(OfRow<T>::fixed_coupling);
      }
    }
    const auto fixed = select<Local>(space, team.rows, OfRow<T>{OfRow<T>::count, coupling.data()});
    list(team, fixed, picked<T>(space, diagonal.data(), fixed));
    largest_row_ = most(OfRow<T>::free_size);
    const double lightest = 1 / most(OfRow<T>::fixed_inverse);
    outweighed_ = largest_row_ > 1000 * lightest;
    // Where the diagonal dwarfs every row, as in a mass matrix, only its size shows a boundary.
    if (count_ == team.global_rows) *this = only(team, IsHeavier<T>{diagonal_.data(), 1e6 * lightest});
  }

  template <class Space>
  CONJURE_COLD void list(const Team<Space>& team, const Buffer<Local>& rows, const Buffer<T>& diagonal) {
    rows_ = rows;
    diagonal_ = diagonal;
    double sums[] = {
        static_cast<double>(rows_.size()),
        total(team.space, Elements{rows_.size()}, SumOf<HashOfRow>{{rows_.data(), team.first_row}})[0]};
    team.comm.sum(sums, 2);
    count_ = static_cast<Index>(sums[0]);
    fingerprint_ = sums[1];
  }

  Index count_ = 0;
  double fingerprint_ = 0;
  double largest_row_ = unbounded;
  double coupling_ = 0;
  bool outweighed_ = false;
  Buffer<Local> rows_;  // of this rank
  Buffer<T> diagonal_;
};

}  // namespace conjure::detail
