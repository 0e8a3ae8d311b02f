// A guess from the last few solutions (Fischer's projection): the combination of them that leaves the
// smallest residual. They are kept as backward differences, which for a smooth sequence are far from
// parallel, and which take in a new solution and drop the oldest in one pass. Their products with A are kept
// beside them.
#pragma once

#include <functional>

#include "conjure/solver/eigen/small_matrix.hpp"
#include "conjure/solver/system/system_owner.hpp"
#include "conjure/solver/vectors/basis.hpp"

namespace conjure::detail {

inline constexpr int most_differences = 8;
inline constexpr int usual_differences = 6;

/// Puts a new vector in front of the differences, and drops the oldest.
template <class T>
struct TakeDifferences {
  static constexpr int sums = 0;
  struct Row {
    T element[most_differences];  // the last is the new vector's
  };
  T* differences;
  Index stride;
  int count;  // with the new one
  const T* newest;

  CONJURE_HD Row read(Index i) const {
    Row row;
    CONJURE_UNROLL
    for (int k = 0; k < most_differences - 1; ++k)
      row.element[k] = k < count - 1 ? differences[k * stride + i] : 0;
    row.element[most_differences - 1] = newest[i];
    return row;
  }

  CONJURE_HD Sums<0> write(Index i, const Row& old) const {
    T next = old.element[most_differences - 1];
    CONJURE_UNROLL
    for (int k = 0; k < most_differences; ++k) {
      if (k < count) differences[k * stride + i] = next;
      next -= old.element[k];
    }
    return {};
  }
};

/// The shares that minimise the residual, from the products of b, which comes first, and the images with each
/// other. It leaves out a difference that the newer ones span, and falls back on the last answer.
CONJURE_COLD inline SmallMatrix least_squares_shares(const SmallMatrix& gram) {
  const int count = gram.rows() - 1;
  const Orthonormalised images(gram.part(1, 1, count, count), 1e13);
  const SmallMatrix sound = images.weights.part(0, 0, count, images.sound);
  const SmallMatrix shares = sound * (sound.transposed() * gram.part(1, 0, count, 1));
  const double size = small_dot(count, shares.column(0), shares.column(0));
  return is_finite(size) && size > 0 ? shares : SmallMatrix::identity(count).part(0, 0, count, 1);
}

/// It holds the free rows alone. Its calls are collective.
template <class T, class Space>
class ProjectedGuess {
 public:
  /// Allocates 2 `size` + 1 vectors.
  CONJURE_COLD ProjectedGuess(const Team<Space>& team, Index size)
      : rows_(team.rows), stride_(basis_stride(rows_)), size_(static_cast<int>(size)) {
    team.comm.agree([&] {
      if (size < 1 || size > most_differences)
        fail("a projected guess keeps 1 to ", most_differences, " solutions, not ", size);
      Terms().add("the size of the projected guess", size).check(team.comm);
      memory_ = filled<T>(team.space, (2 * size + 1) * stride_, 0);
      shares_ = {team.space, most_differences};
    });
  }

  Index rows() const { return rows_; }
  int count() const { return count_; }

  /// `solve(settings)` starts from the guess, if there is a solution yet. The input must have been checked,
  /// since a refused call leaves x alone.
  CONJURE_COLD Result around(const SystemOwner<T, Space>& owner, const T* b, T* x, Settings settings,
                             const std::function<Result(const Settings&)>& solve) {
    if (count_ > 0) settings.use_guess = form(owner.system(), owner.revision(), b, x);
    Result result = solve(settings);
    if (result.relative_residual < 1) add(owner.system(), owner.revision(), x);
    return result;
  }

 private:
  /// Writes the guess. False, with x as it was, if b is not finite. The
  /// `revision` is the owner's.
  CONJURE_COLD bool form(const System<T, Space>& system, Index revision, const T* b, T* x) {
    const Team<Space>& team = system.team;
    const Timed timed(team.space, system.pass("KSPGuessForm", 3.5 * count_ + 4, count_ * (count_ + 5)));
    for (int k = 0; k < count_ && revision != revision_; ++k) {
      system.fixed.clear(team.space, difference(k));
      multiply(system, difference(k), image(k));
    }
    revision_ = revision;
    const auto is_bad = [&] { return team.comm.any(first_not_finite(team.space, b, rows_) < rows_); };
    if (system.fixed.empty()) {
      team.space.copy(spare(), b, rows_ * Index{sizeof(T)});
    } else {
      if (is_bad()) return false;
      team.space.fill_bytes(x, 0, rows_ * Index{sizeof(T)});
      system.fixed.solve(team.space, b, x);
      system.residual(b, x, 1, spare());
    }
    const SmallMatrix gram = measure(team);
    if (!is_finite(gram(0, 0)) && is_bad()) return false;
    team.space.upload(shares_.data(), least_squares_shares(gram).column(0), count_ * Index{sizeof(double)});
    run_plain(team.space, NarrowCombination{{rows_}},
              AddCombination<T>{{difference(0), stride_, count_}, shares_.data(), {}, 1, nullptr, x});
    return true;
  }

  /// The answer of a solve with the system that `form` last saw.
  CONJURE_COLD void add(const System<T, Space>& system, Index revision, const T* x) {
    const Space& space = system.team.space;
    if (count_ == 0) revision_ = revision;
    count_ = lesser(count_ + 1, size_);
    const Timed timed(space, system.pass("KSPGuessUpdate", 4 * count_ + 2, 2 * count_));
    run_plain(space, ElementsBy<1>{rows_}, TakeDifferences<T>{difference(0), stride_, count_, x});
    for (int k = 0; k < count_; ++k) system.fixed.clear(space, difference(k));
    multiply(system, difference(0), spare());
    run_plain(space, ElementsBy<1>{rows_}, TakeDifferences<T>{image(0), stride_, count_, spare()});
  }

  static void multiply(const System<T, Space>& system, const T* x, T* y) {
    system.apply(x, y);
    system.fixed.clear(system.team.space, y);
  }

  T* spare() const { return memory_.data(); }
  T* image(int k) const { return spare() + (k + 1) * stride_; }
  T* difference(int k) const { return image(size_ + k); }

  /// Of the spare vector and the images.
  SmallMatrix measure(const Team<Space>& team) const {
    constexpr int side = GramTile<T>::side;
    SmallMatrix gram(count_ + 1, count_ + 1);
    for (int top = 0; top <= count_; top += side) {
      const int height = lesser(side, count_ + 1 - top);
      for (int left = 0; left <= top; left += side) {
        GramTile<T> tile{{image(left - 1), stride_, lesser(side, count_ + 1 - left)}, {}};
        for (int j = 0; j < height; ++j) tile.w[j] = image(top + j - 1);
        const auto sums = total(team.space, typename GramTile<T>::Loop{{rows_}}, tile);
        for (int j = 0; j < height; ++j) {
          for (int k = 0; k < tile.basis.count; ++k)
            gram(top + j, left + k) = gram(left + k, top + j) = sums[j * side + k];
        }
      }
    }
    team.comm.sum(gram.column(0), gram.rows() * gram.columns());
    return gram;
  }

  Index rows_;
  Index stride_;
  int size_;
  int count_ = 0;
  Index revision_ = 0;  // for which the images hold
  Buffer<T> memory_;
  Buffer<double> shares_;
};

}  // namespace conjure::detail
