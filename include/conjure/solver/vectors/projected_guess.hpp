// A guess from the last few solutions (Fischer's projection): the combination of them that leaves the
// smallest residual. They are kept as backward differences, which for a smooth sequence are far from
// parallel, and which take in a new solution and drop the oldest in one pass. Their products with A are kept
// beside them.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

inline constexpr int most_differences = 8;

/// Vectors that are null where there are fewer.
template <class T, int Count = most_differences>
struct SomeVectors {
  T* vector[Count];

  struct Row {
    T element[Count];
  };

  CONJURE_HD Row row(Index i, int first = Count) const {
    Row own;
    CONJURE_UNROLL
    for (int k = 0; k < Count; ++k) own.element[k] = k < first && vector[k] != nullptr ? vector[k][i] : 0;
    return own;
  }
};

/// The products of b, which comes first, and the images with each other: their lower triangle, row by row, in
/// parts.
template <class T, int Part>
struct GramPart {
  static constexpr int sums = 15;
  static constexpr int vectors = Part == 0 ? 5 : Part == 1 ? 8 : 9;
  using Vectors = SomeVectors<const T, most_differences + 1>;
  Vectors all;

  CONJURE_HD auto read(Index i) const {
    Sums<vectors> own;
    CONJURE_UNROLL
    for (int k = 0; k < vectors; ++k) own.term[k] = all.vector[k] != nullptr ? all.vector[k][i] : 0;
    return own;
  }

  CONJURE_HD static Sums<sums> write(Index /*i*/, const Sums<vectors>& own) {
    Sums<sums> terms{};
    CONJURE_UNROLL
    for (int r = 0; r < vectors; ++r) {
      CONJURE_UNROLL
      for (int c = 0; c <= r; ++c) {
        const int place = r * (r + 1) / 2 + c - Part * sums;
        if (place >= 0 && place < sums) terms.term[place] = own[r] * own[c];
      }
    }
    return terms;
  }
};

template <class T>
struct CombineDifferences {
  static constexpr int sums = 0;
  SomeVectors<T> differences;
  double share[most_differences];
  T* x;

  CONJURE_HD auto read(Index i) const { return differences.row(i); }

  CONJURE_HD Sums<0> write(Index i, const typename SomeVectors<T>::Row& own) const {
    double sum = 0;
    CONJURE_UNROLL
    for (int k = most_differences - 1; k >= 0; --k) sum += share[k] * own.element[k];
    x[i] = static_cast<T>(sum);
    return {};
  }
};

template <class T>
struct TakeDifferences {
  static constexpr int sums = 0;
  SomeVectors<T> differences;
  int count;  // with the new one
  const T* newest;

  CONJURE_HD auto read(Index i) const {
    auto own = differences.row(i, count - 1);
    own.element[most_differences - 1] = newest[i];
    return own;
  }

  CONJURE_HD Sums<0> write(Index i, const typename SomeVectors<T>::Row& old) const {
    T next = old.element[most_differences - 1];
    CONJURE_UNROLL
    for (int k = 0; k < most_differences; ++k) {
      if (k < count) differences.vector[k][i] = next;
      next -= old.element[k];
    }
    return {};
  }
};

template <class T, int Part>
struct Launch<ElementsBy<1>, GramPart<T, Part>> : LaunchWith<many_registers, one_wave> {};

/// The shares that minimise the residual, from that triangle, by Cholesky's method. It leaves out a
/// difference that the newer ones span, and falls back on the last answer.
CONJURE_COLD inline std::array<double, most_differences> least_squares_shares(const double* gram, int count) {
  const auto product = [&](int r, int c) { return gram[(r + 1) * (r + 2) / 2 + c + 1]; };  // b is -1
  double factor[most_differences][most_differences] = {};
  std::array<double, most_differences> shares{};
  const View<double> y(shares);
  for (int r = 0; r < count; ++r) {
    double rest = product(r, r);
    y[r] = product(r, -1);
    for (int c = 0; c < r; ++c) {
      double sum = product(r, c);
      for (int k = 0; k < c; ++k) sum -= factor[r][k] * factor[c][k];
      factor[r][c] = factor[c][c] > 0 ? sum / factor[c][c] : 0;
      rest -= factor[r][c] * factor[r][c];
      y[r] -= factor[r][c] * y[c];
    }
    factor[r][r] = rest > 1e-13 * product(r, r) ? std::sqrt(rest) : 0;
    y[r] = factor[r][r] > 0 ? y[r] / factor[r][r] : 0;
  }
  double size = 0;
  for (int r = count - 1; r >= 0; --r) {
    for (int k = r + 1; k < count; ++k) y[r] -= factor[k][r] * y[k];
    y[r] = factor[r][r] > 0 ? y[r] / factor[r][r] : 0;
    size += y[r] * y[r];
  }
  return is_finite(size) && size > 0 ? shares : std::array<double, most_differences>{1};
}

/// It holds the free rows alone. Its calls are collective.
template <class T, class Space>
class ProjectedGuess {
 public:
  /// Allocates 2 `size` + 1 vectors.
  CONJURE_COLD ProjectedGuess(const Team<Space>& team, int size) : rows_(team.rows), size_(size) {
    team.comm.agree([&] {
      spare_ = {team.space, rows_};
      for (int k = 0; k < size; ++k) {
        differences_.vector[k] = memory_.emplace_back(team.space, rows_).data();
        images_.vector[k] = memory_.emplace_back(team.space, rows_).data();
      }
    });
  }

  Index rows() const { return rows_; }
  int count() const { return count_; }

  /// Writes the guess. False, with x as it was, if there is no solution yet or b is not finite. The
  /// `revision` is the owner's.
  CONJURE_COLD bool form(const System<T, Space>& system, Index revision, const T* b, T* x) {
    const Team<Space>& team = system.team;
    if (count_ == 0) return false;
    const Timed timed(team.space, system.pass("KSPGuessForm", 3.5 * count_ + 4, count_ * (count_ + 5)));
    for (int k = 0; k < count_ && revision != revision_; ++k) {
      system.fixed.clear(team.space, differences_.vector[k]);
      multiply(system, differences_.vector[k], images_.vector[k]);
    }
    revision_ = revision;

    typename GramPart<T, 0>::Vectors all{{b}};
    if (!system.fixed.empty()) {
      if (team.comm.any(first_not_finite(team.space, b, rows_) < rows_)) return false;
      team.space.fill_bytes(x, 0, spare_.bytes());
      system.fixed.solve(team.space, b, x);
      system.residual(b, x, 1, spare_.data());
      all.vector[0] = spare_.data();
    }
    for (int k = 0; k < count_; ++k) all.vector[k + 1] = images_.vector[k];
    double gram[45] = {};
    add_part<0>(team, all, gram);
    if (count_ > 4) add_part<1>(team, all, gram);
    if (count_ > 6) add_part<2>(team, all, gram);
    if (!is_finite(gram[0]) && team.comm.any(first_not_finite(team.space, b, rows_) < rows_)) return false;

    CombineDifferences<T> combine{{}, {}, x};
    std::copy_n(differences_.vector, count_, combine.differences.vector);
    std::ranges::copy(least_squares_shares(gram, count_), combine.share);
    run_plain(team.space, ElementsBy<1>{rows_}, combine);
    return true;
  }

  /// The answer of a solve with the system that `form` last saw.
  CONJURE_COLD void add(const System<T, Space>& system, Index revision, const T* x) {
    const Space& space = system.team.space;
    if (count_ == 0) revision_ = revision;
    count_ = lesser(count_ + 1, size_);
    const Timed timed(space, system.pass("KSPGuessUpdate", 4 * count_ + 2, 2 * count_));
    run_plain(space, ElementsBy<1>{rows_}, TakeDifferences<T>{differences_, count_, x});
    for (int k = 0; k < count_; ++k) system.fixed.clear(space, differences_.vector[k]);
    multiply(system, differences_.vector[0], spare_.data());
    run_plain(space, ElementsBy<1>{rows_}, TakeDifferences<T>{images_, count_, spare_.data()});
  }

 private:
  static void multiply(const System<T, Space>& system, const T* x, T* y) {
    system.apply(x, y);
    system.fixed.clear(system.team.space, y);
  }

  template <int Part>
  void add_part(const Team<Space>& team, const SomeVectors<const T, most_differences + 1>& all,
                double* gram) const {
    using Phase = GramPart<T, Part>;
    Sums<Phase::sums> own = total(team.space, ElementsBy<1>{rows_}, Phase{all});
    team.comm.sum(own.term, Phase::sums);
    std::copy_n(own.term, Phase::sums, gram + Part * Index{Phase::sums});
  }

  Index rows_;
  int size_;
  int count_ = 0;
  Index revision_ = 0;  // for which the images hold
  std::vector<Buffer<T>> memory_;
  Buffer<T> spare_;
  SomeVectors<T> differences_{};
  SomeVectors<T> images_{};
};

}  // namespace conjure::detail
