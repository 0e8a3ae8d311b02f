// Small eigenproblems, their answers by other means, and the check of a solve.
#pragma once

#include <numbers>

#include "support/suite.hpp"

namespace test {

using conjure::EigenResult;
using conjure::EigenSettings;
using conjure::Lobpcg;
using conjure::Which;
using Spectrum = std::vector<double>;

inline constexpr double eigen_tolerance = is_double ? 1e-6 : 1e-3;

template <class Value>
Coo diagonal_matrix(Index n, Value value) {
  Coo a{n, n};
  for (Index i = 0; i < n; ++i) a.add(i, i, static_cast<Real>(value(i)));
  return a;
}

inline Coo unit_matrix(Index n) {
  return diagonal_matrix(n, [](Index /*i*/) { return 1; });
}

/// `middle` on the diagonal, and `side` next to it.
inline Coo three_bands(Index n, Real middle, Real side) {
  Coo a = diagonal_matrix(n, [&](Index /*i*/) { return middle; });
  for (Index i = 1; i < n; ++i) {
    a.add(i, i - 1, side);
    a.add(i - 1, i, side);
  }
  return a;
}

inline double mode_cosine(Index k, Index n) {
  return std::cos(static_cast<double>(k) * std::numbers::pi / static_cast<double>(n + 1));
}

/// The k-th eigenvalue by bisection: A - σ B has as many negative pivots as there are eigenvalues below σ.
inline double bisected_eigenvalue(const Coo& a, const Coo& b, Index k) {
  const std::size_t n = at(a.rows);
  long double low = -1000.1L;
  long double high = 1000;
  for (int step = 0; step < 56; ++step) {
    const long double shift = (low + high) / 2;
    std::vector<long double> m(n * n);
    for (std::size_t e = 0; e < a.values.size(); ++e)
      m[at(a.row_indices[e]) * n + at(a.column_indices[e])] += a.values[e];
    for (std::size_t e = 0; e < b.values.size(); ++e)
      m[at(b.row_indices[e]) * n + at(b.column_indices[e])] -= shift * b.values[e];
    Index below = 0;
    for (std::size_t p = 0; p < n; ++p) {
      below += m[p * n + p] < 0 ? 1 : 0;
      for (std::size_t i = p + 1; i < n; ++i) {
        for (std::size_t j = p + 1; j <= i; ++j) m[i * n + j] -= m[i * n + p] * m[j * n + p] / m[p * n + p];
      }
    }
    (below > k ? high : low) = shift;
  }
  return static_cast<double>(low);
}

/// Solves, and checks the eigenvalues, the residuals that are reported, and that the vectors are orthonormal.
template <class Method>
EigenResult check_eigenpairs(Method&& lobpcg, const Coo& a, const Coo& b, const Spectrum& expected,
                             EigenSettings settings = {}, const Values& guess = {}) {
  settings.count = std::ssize(expected);
  settings.use_guess = !guess.empty();
  Vector vectors(Space(), settings.count * a.rows, nan);
  if (settings.use_guess) vectors.assign(guess);
  const EigenResult result = lobpcg.solve(vectors, settings);
  INFO(result.message << " after " << result.iterations);
  CHECK(result.converged);
  REQUIRE(result.eigenvalues.size() == expected.size());
  const Values all = vectors.to_host();
  for (Index k = 0; k < settings.count; ++k) {
    const Values x(all.begin() + k * a.rows, all.begin() + (k + 1) * a.rows);
    const auto bx = reference_product(b, x);
    const double value = result.eigenvalues[at(k)];
    const double rounding = 16 * epsilon * two_norm(reference_product(a, x, true)) / two_norm(bx);
    CHECK_THAT(value, WithinAbs(expected[at(k)],
                                expected[at(k)] == 0 ? 16 * epsilon : eigen_tolerance * std::abs(value)));
    auto r = reference_product(a, x);
    for (std::size_t i = 0; i < r.size(); ++i) r[i] -= value * bx[i];
    CHECK_THAT(result.residuals[at(k)], WithinAbs(two_norm(r) / two_norm(bx), rounding));
    if (expected[at(k)] != 0) CHECK(result.residuals[at(k)] <= eigen_tolerance * std::abs(value));
    long double error = 0;
    for (Index j = 0; j <= k; ++j) {
      const long double dot = std::inner_product(bx.begin(), bx.end(), all.begin() + j * a.rows, 0.0L);
      error = std::max(error, std::abs(dot - (j == k ? 1 : 0)));
    }
    CHECK(error <= 100 * epsilon);
  }
  return result;
}

}  // namespace test
