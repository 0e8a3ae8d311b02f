// Small systems of several kinds in other units, and the error in each of their fields.
#pragma once

#include "support/boundaries.hpp"

namespace test {

/// With its direct solution, and the field of each unknown.
struct FieldSystem : System {
  std::vector<long double> x;
  std::vector<int> field;

  /// The largest of the fields' relative errors.
  double error(const Values& got) const {
    std::map<int, std::pair<long double, long double>> squares;
    for (std::size_t i = 0; i < x.size(); ++i) {
      squares[field[i]].first += (got[i] - x[i]) * (got[i] - x[i]);
      squares[field[i]].second += x[i] * x[i];
    }
    double largest = 0;
    for (const auto& [number, sums] : squares)
      largest = std::max(largest, static_cast<double>(std::sqrt(sums.first / sums.second)));
    return largest;
  }
};

enum class Physics : std::uint8_t { diffusion, flow, apart, one_way, two_ways, saddle };

/// On a grid of m x m points, with two fields for all but the first two kinds.
inline FieldSystem field_system(Physics kind, Index m, Random& random) {
  const Index n = m * m;
  const Index second = kind <= Physics::flow ? 0 : kind == Physics::saddle ? n / 2 : n;
  Coo a = kind == Physics::flow || kind == Physics::one_way ? upwind_grid(m)
                                                            : dirichlet_grid<Real>(m, second > 0 ? 1 : 0);
  a.rows = a.columns = n + second;
  const Coo other = dirichlet_grid<Real>(m, 0.25);
  for (std::size_t k = 0; second == n && k < other.values.size(); ++k)
    a.add(n + other.row_indices[k], n + other.column_indices[k], other.values[k]);
  for (Index i = 0; i < second; ++i) {
    if (kind == Physics::one_way || kind == Physics::two_ways) a.add(n + i, i, Real{-0.25});
    if (kind == Physics::two_ways) a.add(i, n + i, Real{-0.25});
    for (const Index side : {0, 1}) {
      if (kind != Physics::saddle) continue;
      a.add(n + i, 2 * i + side, side == 0 ? -1 : 1);
      a.add(2 * i + side, n + i, side == 0 ? -1 : 1);
    }
  }
  FieldSystem system{{tidy(a), Values(at(a.rows))}, {}, std::vector<int>(at(a.rows))};
  for (Real& value : system.b) value = static_cast<Real>(random.weight());
  system.x = reference_solve(system);
  std::fill(system.field.begin() + n, system.field.end(), 1);
  return system;
}

/// Row i times 2^rows[i], and unknown j in units of 2^columns[j], which rounds nothing.
inline FieldSystem rescaled(FieldSystem system, const std::vector<int>& rows,
                            const std::vector<int>& columns) {
  Coo& a = system.a;
  for (std::size_t k = 0; k < a.values.size(); ++k)
    a.values[k] = std::ldexp(a.values[k], rows[at(a.row_indices[k])] + columns[at(a.column_indices[k])]);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    system.b[i] = std::ldexp(system.b[i], rows[i]);
    system.x[i] = std::ldexp(system.x[i], -columns[i]);
  }
  return system;
}

/// Each field's unknowns get a seeded unit, and so do its rows: the same one if it is to stay `symmetric`,
/// and otherwise perhaps one for each row.
inline FieldSystem rescaled(const FieldSystem& system, bool symmetric, Random& random) {
  const int most = is_double ? 40 : 12;
  const auto power = [&] { return static_cast<int>(random.below(2 * most + 1)) - most; };
  const int of_rows[] = {power(), power()};
  const int of_columns[] = {power(), power()};
  const bool each_row = random.below(3) == 0;
  std::vector<int> rows;
  std::vector<int> columns;
  for (const int field : system.field) {
    columns.push_back(of_columns[field]);
    rows.push_back(symmetric ? of_columns[field] : each_row ? power() : of_rows[field]);
  }
  return rescaled(system, rows, columns);
}

/// The five-point Laplacian, with a penalty times a mass matrix on its first line, and x = 1.
inline FieldSystem with_mass_penalty(Index m, double penalty) {
  Coo a = dirichlet_grid<Real>(m);
  for (Index i = 0; i < m; ++i) {
    for (Index j = std::max<Index>(i - 1, 0); j < std::min(i + 2, m); ++j)
      a.add(i, j, static_cast<Real>(penalty * (i == j ? 4 : 1) / 6));
  }
  a = tidy(a);
  return {{a, times_ones(a)}, std::vector<long double>(at(a.rows), 1), std::vector<int>(at(a.rows))};
}

/// What the default tolerance leaves of the error on these systems, at most.
inline constexpr double most_error = is_double ? 1e-5 : 1e-2;

}  // namespace test
