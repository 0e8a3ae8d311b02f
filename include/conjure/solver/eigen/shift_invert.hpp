// The eigenpairs of A x = λ B x nearest to a target σ, on the host: block Lanczos with thick restarts on
// (A - σB)⁻¹B, whose eigenvalues are 1 / (λ - σ). That operator is symmetric in the inner product of B, and
// in that of A, which serves where B is indefinite, as in buckling.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "conjure/matrix/direct/direct_solver.hpp"
#include "conjure/solver/eigen/small_matrix.hpp"
#include "conjure/solver/eigen_result.hpp"

namespace conjure::detail {

class ShiftInvert : Immovable {
 public:
  using Vectors = HostArray<HostVector>;

  /// It borrows the settings. With `single`, the vectors are judged as that precision will hold them.
  CONJURE_COLD ShiftInvert(HostCsr a, HostCsr b, const EigenSettings& settings, double tolerance, bool single,
                           const RowNames& names)
      : a_(std::move(a)),
        b_(std::move(b)),
        settings_(settings),
        tolerance_(tolerance),
        single_(single),
        solver_(false, names) {
    for (const HostCsr* matrix : {&a_, &b_}) {
      if (!is_symmetric(*matrix, single ? 1e-5 : 1e-10))
        fail(matrix == &a_ ? "the matrix" : "B",
             " is not symmetric, which a target needs (is only one triangle stored, or do fixed unknowns "
             "still have their columns?)");
    }
    try {
      factorise(*settings.target);
    } catch (const SingularMatrix&) {  // the target is an eigenvalue
      const HostVector u = random_vector(0);
      factorise(*settings.target -
                1e-9 * (magnitude(*settings.target) + length(a_.times(u)) / length(b_.times(u))));
    }
  }

  /// `vectors` holds a guess or nothing, and gets the answer. The null vectors' pairs are left out. The
  /// result has no message.
  CONJURE_COLD EigenResult run(Vectors& vectors, const Vectors& null_vectors) {
    for (const HostCsr* weight : {&b_, &a_}) {
      weight_ = weight;
      if (const std::optional<EigenResult> result = iterate(vectors, null_vectors)) return *result;
    }
    fail("neither B nor the matrix is positive semidefinite, so the eigenvalues need not be real");
  }

 private:
  struct Pair {
    HostVector x;
    double value;
    double residual;
    double allowed;
    bool is_zero;
  };

  static double dot(const HostVector& u, const HostVector& v) {
    return small_dot(static_cast<int>(u.size()), u.data(), v.data());
  }
  static double length(const HostVector& v) { return std::sqrt(dot(v, v)); }
  static void add(double factor, const HostVector& u, HostVector& v) {
    small_add(static_cast<int>(u.size()), factor, u.data(), v.data());
  }

  /// |M| |x|.
  CONJURE_HOT static HostVector sizes(const HostCsr& m, const HostVector& x) {
    HostVector y(m.rows(), 0);
    for (Local i = 0; i < m.rows(); ++i)
      m.each(i, [&](Local j, double entry) { y[i] += magnitude(entry * x[j]); });
    return y;
  }

  HostVector random_vector(Index seed) const {
    HostVector v(a_.rows(), 0);
    for (Local i = 0; i < a_.rows(); ++i) v[i] = RandomAt{seed * a_.rows(), 0}(i);
    return v;
  }

  void factorise(double shift) {
    shifted_ = sum_of(a_, -shift, b_);
    solver_.analyse(shifted_);
    solver_.factorise();
  }

  /// Inside the spectrum the factors can grow, and then it is refined.
  HostVector image_of(const HostVector& v) const {
    const HostVector bv = b_.times(v);
    HostVector image = bv;
    solver_.solve(image);
    const double rounding = 16 * std::numeric_limits<double>::epsilon() * length(sizes(shifted_, image));
    for (int step = 0; step < 3; ++step) {
      HostVector excess = shifted_.times(image);
      add(-1, bv, excess);
      if (length(excess) <= rounding) break;
      solver_.solve(excess);
      add(-1, excess, image);
    }
    return image;
  }

  HostVector combination(const Vectors& of, const double* weights) const {
    HostVector sum(a_.rows(), 0);
    for (Index k = 0; k < std::ssize(of); ++k) add(weights[k], of[k], sum);
    return sum;
  }

  /// Makes it orthonormal to the null vectors and these. False if nothing is left of it.
  CONJURE_HOT bool orthonormalise(HostVector& v, const Vectors& others) {
    HostVector weighted = weight_->times(v);
    const double before = magnitude(dot(v, weighted));
    double square = before;
    for (double last = std::numeric_limits<double>::max(); square < last / 4 && square > 1e-30 * before;) {
      last = square;  // a pass that takes most of it leaves too much rounding
      for (const Vectors* set : {&std::as_const(nulls_), &others}) {
        for (const HostVector& other : *set) add(-dot(other, weighted), other, v);
      }
      weighted = weight_->times(v);
      square = dot(v, weighted);
    }
    const HostVector terms = sizes(*weight_, v);
    double rounding = 0;
    for (Local i = 0; i < a_.rows(); ++i)
      rounding += 4 * std::numeric_limits<double>::epsilon() * magnitude(v[i]) * terms[i];
    is_indefinite_ = is_indefinite_ || square < -1e4 * rounding;
    if (!(square > greater(rounding, 1e-30 * before))) return false;
    for (double& each : v) each /= std::sqrt(square);
    return true;
  }

  CONJURE_COLD bool extend(HostVector v) {
    if (std::ssize(basis_) + std::ssize(nulls_) == a_.rows() || !orthonormalise(v, basis_)) return false;
    images_.push_back(image_of(v));
    basis_.push_back(std::move(v));
    const int size = static_cast<int>(basis_.size());
    projected_ = projected_.part(0, 0, size, size);
    const HostVector weighted = weight_->times(images_.back());
    for (int i = 0; i < size; ++i) projected_(i, size - 1) = dot(basis_[i], weighted);
    return true;
  }

  /// Keeps the Ritz vectors nearest to the target, in that order.
  CONJURE_COLD void turn_to_ritz_vectors() {
    const SmallEigenpairs ritz(projected_);
    HostVector remoteness(projected_.rows(), 0);
    for (int j = 0; j < projected_.rows(); ++j) remoteness[j] = -magnitude(ritz.values(j, j));
    HostArray<int> kept(ascending(remoteness.data(), projected_.rows()));
    kept.resize(lesser(kept.size(), static_cast<std::size_t>(greater(2 * block(), 20))));
    for (Vectors* set : {&basis_, &images_}) {
      Vectors turned;
      for (const int j : kept) turned.push_back(combination(*set, ritz.vectors.column(j)));
      *set = std::move(turned);
    }
    projected_ = SmallMatrix::identity(static_cast<int>(kept.size()));
    for (int k = 0; k < projected_.rows(); ++k) projected_(k, k) = ritz.values(kept[k], kept[k]);
  }

  /// From the Ritz vectors' images, which are a step further, and free of what a singular B does not see.
  CONJURE_COLD HostArray<Pair> wanted_pairs() {
    const double epsilon =
        single_ ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    HostArray<Pair> pairs;
    Vectors found;
    for (Index k = 0; k < lesser<Index>(settings_.count, std::ssize(images_)); ++k) {
      HostVector x = images_[k];
      if (!orthonormalise(x, found)) break;
      found.push_back(x);
      if (single_) x = HostVector(HostArray<float>(x));
      HostVector residual = a_.times(x);
      const HostVector bx = b_.times(x);
      const double value = dot(x, residual) / dot(x, bx);
      add(-value, bx, residual);
      const double rounding = epsilon * length(sizes(a_, x)) / length(bx);
      const bool is_zero = magnitude(value) <= rounding;
      pairs.push_back({std::move(x), value, length(residual) / length(bx),
                       is_zero ? greater(16 * rounding, tolerance_ * magnitude(*settings_.target))
                               : tolerance_ * magnitude(value),
                       is_zero});
    }
    return pairs;
  }

  EigenResult describe(HostArray<Pair>& pairs, Index iterations) const {
    HostVector distances;
    for (const Pair& pair : pairs) distances.push_back(magnitude(pair.value - *settings_.target));
    HostArray<Pair> sorted;
    EigenResult result{.iterations = iterations};
    for (const int k : ascending(distances.data(), static_cast<int>(pairs.size()))) {
      result.eigenvalues.push_back(pairs[k].value);
      result.residuals.push_back(pairs[k].residual);
      sorted.push_back(std::move(pairs[k]));
    }
    pairs = std::move(sorted);
    return result;
  }

  /// So many more than are wanted that it finds multiple eigenvalues.
  int block() const { return static_cast<int>(settings_.count + 2 + settings_.count / 8); }

  CONJURE_COLD void start(const Vectors& guess) {
    basis_ = images_ = {};
    for (Index k = 0; k < block(); ++k) {
      if (k >= std::ssize(guess) || !extend(image_of(guess[k]))) extend(image_of(random_vector(k + 1)));
    }
    turn_to_ritz_vectors();
  }

  /// The size of the operator's last wanted Ritz value.
  double last_wanted() const {
    const int k = lesser(static_cast<int>(settings_.count), projected_.rows()) - 1;
    return k < 0 ? 0 : magnitude(projected_(k, k));
  }

  /// Empty if the inner product proves indefinite.
  CONJURE_COLD std::optional<EigenResult> iterate(Vectors& vectors, const Vectors& null_vectors) {
    is_indefinite_ = false;
    nulls_ = {};
    for (HostVector v : null_vectors) {
      if (orthonormalise(v, {})) nulls_.push_back(v);
    }
    start(vectors);
    // Next to an eigenvalue, the rounding of the solves would drown the pairs that are farther.
    for (int moves = 0; moves < 3 && last_wanted() > 0 && magnitude(projected_(0, 0)) > 1e5 * last_wanted();
         ++moves) {
      factorise(*settings_.target - 1e-4 / last_wanted());
      start(vectors);
    }
    double best = std::numeric_limits<double>::max();
    double reached = best;  // by the farthest pair
    for (Index iterations = 0, progress_at = 0; !is_indefinite_; ++iterations) {
      HostArray<Pair> pairs = wanted_pairs();
      if (is_indefinite_ || (pairs.empty() && weight_ == &b_)) break;
      if (std::ssize(pairs) < settings_.count)
        fail("cannot find ", settings_.count, " eigenpairs: B is singular, and leaves fewer that are finite");
      double worst = 0;
      for (const Pair& pair : pairs)
        worst = pair.residual <= pair.allowed ? worst : greater(worst, pair.residual / pair.allowed);
      EigenResult result = describe(pairs, iterations);
      // The residuals may rise while the pairs are still on their way.
      const double distance = magnitude(pairs.back().value - *settings_.target);
      if (worst < 0.7 * best || distance < reached - 0.01 * pairs.back().residual) {
        best = worst;
        reached = lesser(reached, distance);
        progress_at = iterations;
      }
      if (settings_.monitor) settings_.monitor(iterations, result.eigenvalues, result.residuals);

      // A random start has small residuals if nearly all eigenvalues are equal, so it is improved at least
      // once.
      result.converged =
          std::ranges::all_of(pairs, [](const Pair& pair) { return pair.residual <= pair.allowed; });
      const bool at_limit = iterations == settings_.max_iterations;
      const bool goes_on = !at_limit && iterations < 2 * progress_at + 20 &&
                           (!result.converged || (iterations == 0 && vectors.empty()));
      const Index size = std::ssize(basis_);
      for (Index k = 0; goes_on && k < lesser<Index>(block(), size); ++k) extend(images_[k]);
      if (std::ssize(basis_) > size || is_indefinite_) {
        turn_to_ritz_vectors();
        continue;
      }

      const bool has_zero = std::ranges::any_of(pairs, &Pair::is_zero);
      result.reason = result.converged ? has_zero ? Reason::converged_atol : Reason::converged_rtol
                      : at_limit       ? Reason::diverged_its
                                       : Reason::diverged_stagnated;
      vectors.clear();
      for (Pair& pair : pairs) vectors.push_back(std::move(pair.x));
      return result;
    }
    return std::nullopt;
  }

  HostCsr a_;
  HostCsr b_;
  HostCsr shifted_;
  const EigenSettings& settings_;
  double tolerance_;
  bool single_;
  DirectSolver solver_;
  const HostCsr* weight_ = nullptr;  // of the inner product
  bool is_indefinite_ = false;       // it has proved so
  Vectors nulls_;
  Vectors basis_;
  Vectors images_;         // of the basis
  SmallMatrix projected_;  // its upper triangle
};

}  // namespace conjure::detail
