// Systems as simulations write them: with rows that fix a value, and singular.
#pragma once

#include <map>

#include "support/suite.hpp"

namespace test {

/// The value of each fixed row.
using Boundary = std::map<Index, double>;

template <class T>
struct LinearSystem {
  conjure::Coo<T> a;
  std::vector<T> b;
};

/// Identity rows whose columns stay. The pattern stays too.
template <class T>
LinearSystem<T> with_identity_rows(LinearSystem<T> system, const Boundary& boundary) {
  conjure::Coo<T>& a = system.a = tidy(system.a);
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    if (boundary.contains(a.row_indices[k])) a.values[k] = a.row_indices[k] == a.column_indices[k] ? 1 : 0;
  }
  for (const auto& [row, value] : boundary) system.b[at(row)] = static_cast<T>(value);
  return system;
}

template <class T>
LinearSystem<T> with_penalty(LinearSystem<T> system, const Boundary& boundary, double penalty) {
  conjure::Coo<T>& a = system.a = tidy(system.a);
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    if (a.row_indices[k] == a.column_indices[k] && boundary.contains(a.row_indices[k]))
      a.values[k] = static_cast<T>(penalty);
  }
  for (const auto& [row, value] : boundary) system.b[at(row)] = static_cast<T>(penalty * value);
  return system;
}

/// 1 on the first line of an n x n grid, and 0 on the last.
inline Boundary two_sides(Index n) {
  Boundary boundary;
  for (Index i = 0; i < n; ++i) boundary.insert({{i, 1}, {n * n - 1 - i, 0}});
  return boundary;
}

/// Five points with 4 on the diagonal, plus a shift.
template <class T>
conjure::Coo<T> dirichlet_grid(Index n, double shift = 0) {
  conjure::Coo<T> a = grid<T>(n, n, 0);
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    if (a.row_indices[k] == a.column_indices[k]) a.values[k] = static_cast<T>(4 + shift);
  }
  return a;
}

using System = LinearSystem<Real>;

inline System unloaded_grid(Index n, double factor = 1) {
  return {multiple_of(grid<Real>(n, n, 0), factor), Values(at(n * n))};
}

/// How far x is from 1 - j / (n - 1) on grid line j.
inline double distance_from_ramp(const Values& x, Index n) {
  double most = 0;
  for (Index i = 0; i < n * n; ++i) {
    const Index line = i / n;
    most = std::max(most, std::abs(x[at(i)] - 1 + static_cast<double>(line) / static_cast<double>(n - 1)));
  }
  return most;
}

inline Values dipole(Index rows, Index first, Index second) {
  Values b(at(rows));
  b[at(first)] = 1;
  b[at(second)] = -1;
  return b;
}

inline Coo upwind_grid(Index n) {
  Coo a = dirichlet_grid<Real>(n, 15);
  for (Index i = 0; i < n * n; ++i) {
    if (i % n > 0) a.add(i, i - 1, -10);
    if (i >= n) a.add(i, i - n, -5);
  }
  return a;
}

/// Gaussian elimination in extended precision, with the rows scaled alike.
template <class T>
std::vector<long double> reference_solve(const LinearSystem<T>& system) {
  const std::size_t n = system.b.size();
  std::vector<std::vector<long double>> rows(n, std::vector<long double>(n + 1));
  for (std::size_t k = 0; k < system.a.values.size(); ++k)
    rows[at(system.a.row_indices[k])][at(system.a.column_indices[k])] += system.a.values[k];
  for (std::size_t i = 0; i < n; ++i) {
    const long double size = two_norm(rows[i]);
    rows[i][n] = system.b[i];
    for (long double& value : rows[i]) value /= size;
  }
  for (std::size_t p = 0; p < n; ++p) {
    const auto smaller = [&](const auto& u, const auto& v) { return std::abs(u[p]) < std::abs(v[p]); };
    std::swap(rows[p], *std::max_element(rows.begin() + static_cast<Index>(p), rows.end(), smaller));
    for (std::size_t i = 0; i < n; ++i) {
      const long double factor = i == p ? 0 : rows[i][p] / rows[p][p];
      for (std::size_t j = p; factor != 0 && j <= n; ++j) rows[i][j] -= factor * rows[p][j];
    }
  }
  std::vector<long double> x(n);
  for (std::size_t i = 0; i < n; ++i) x[i] = rows[i][n] / rows[i][i];
  return x;
}

}  // namespace test
