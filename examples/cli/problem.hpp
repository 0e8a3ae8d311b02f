// The model problems, defined in docs/examples.md. Once built they are ordinary matrices.
#pragma once

#include <cmath>
#include <conjure/core/options.hpp>

namespace example {

using conjure::Index;
using conjure::detail::uniform;

struct Problem {
  enum class Kind : std::uint8_t { none, laplace2d, poisson3d, diffusion3d, mesh3d, flow3d };

  Kind kind = Kind::none;
  Index n = 0;
  Index m = n;  // the lines of laplace2d's grid

  /// Reads `-problem`.
  static Kind named(const conjure::Options& options) {
    if (!options.text("-problem")) return Kind::none;
    return options.choice<Kind>("-problem", {{"laplace2d", Kind::laplace2d},
                                             {"poisson3d", Kind::poisson3d},
                                             {"diffusion3d", Kind::diffusion3d},
                                             {"mesh3d", Kind::mesh3d},
                                             {"flow3d", Kind::flow3d}});
  }

  void check() const {
    using conjure::detail::fail;
    const Index least = kind == Kind::poisson3d ? 2 : 1;
    if (n < least) fail("-n must be at least ", least, ", not ", n);
    if (m < 1) fail("-m must be at least 1, not ", m);
    if (kind == Kind::mesh3d && (n & (n - 1)) != 0) fail("-n must be a power of two for mesh3d, not ", n);
    if (const double size = count_rows<double>(); size > conjure::detail::max_local_size) {
      fail("the problem is too large: it has ", size, " rows, and one rank holds at most ",
           conjure::detail::max_local_size, ", just under 2^31");
    }
  }

  CONJURE_HD Index rows() const { return count_rows<Index>(); }
  Index longest_row() const {
    return kind == Kind::laplace2d ? 5 : kind == Kind::diffusion3d ? 7 : kind == Kind::flow3d ? 135 : 27;
  }

  /// The rows whose triplets are made at a time.
  Index batch_rows() const { return (Index{1} << 25) / longest_row(); }

  CONJURE_HD Index row_length(Index row) const {
    Index length = 1;
    off_diagonals<false>(row, [&](Index /*column*/, double /*weight*/) { ++length; });
    return length;
  }

  /// Calls visit(column, value) for each entry of a row.
  template <class Visit>
  CONJURE_HD void for_each_entry(Index row, Visit&& visit) const {
    const double diagonal = off_diagonals(row, [](Index /*column*/, double /*weight*/) {});
    bool placed = false;
    off_diagonals(row, [&](Index column, double weight) {
      if (column > row && !placed) visit(row, diagonal);
      placed = placed || column > row;
      visit(column, -weight);
    });
    if (!placed) visit(row, diagonal);
  }

 private:
  struct Cell {
    int x, y, z;
  };

  template <class Number>
  CONJURE_HD Number count_rows() const {
    const auto side = static_cast<Number>(n);
    return kind == Kind::laplace2d ? static_cast<Number>(m) * side
                                   : side * side * side * (kind == Kind::flow3d ? 5 : 1);
  }

  /// Calls visit(column, weight) for each neighbour, and returns the diagonal entry. Unless `Weigh`, only the
  /// columns are right.
  template <bool Weigh = true, class Visit>
  CONJURE_HD double off_diagonals(Index row, const Visit& visit) const {
    if (kind == Kind::laplace2d) {
      if (row >= n) visit(row - n, 1);
      if (row % n > 0) visit(row - 1, 1);
      if (row % n < n - 1) visit(row + 1, 1);
      if (row + n < rows()) visit(row + n, 1);
      return 4;
    }
    const Cell centre = cell_of(kind == Kind::flow3d ? row / 5 : row);
    const double k_centre = Weigh && kind == Kind::diffusion3d ? conductivity(row) : 0;
    double diagonal = 0;
    const auto add = [&](Index column, double weight) {
      visit(column, weight);
      diagonal += weight;
    };
    CONJURE_NO_UNROLL
    for (int k = 0; k < 27; ++k) {
      const Cell step{k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1};
      const Cell other{centre.x + step.x, centre.y + step.y, centre.z + step.z};
      const int distance = step.x * step.x + step.y * step.y + step.z * step.z;
      if (!inside(other)) {
        diagonal += boundary_term(k_centre, distance);
      } else if (kind != Kind::diffusion3d) {
        neighbour(row, number_of(other), distance, step.x < 0, add);
      } else if (distance == 1) {
        const double k_other = Weigh ? conductivity(number_of(other)) : 1;
        add(number_of(other), 2 * k_centre * k_other / (k_centre + k_other));
      }
    }
    return kind == Kind::poisson3d ? 44 * spacing() / 13 : diagonal;
  }

  template <class Visit>
  CONJURE_HD void neighbour(Index row, Index cell, int distance, bool upwind, const Visit& visit) const {
    const auto key = [&](Index i, Index j) { return static_cast<std::uint64_t>(i * rows() + j); };
    if (kind == Kind::flow3d) {
      for (Index j = 5 * cell; j < 5 * cell + 5; ++j) {
        if (j != row) visit(j, (upwind ? 2 : 1) * uniform(key(row, j)));
      }
    } else if (kind == Kind::poisson3d && distance > 0) {
      visit(cell, distance == 1 ? 3 * spacing() / 13 : (distance == 2 ? 3 * spacing() / 26 : spacing() / 13));
    } else if (kind == Kind::mesh3d && distance > 0) {
      const std::uint64_t pair = row < cell ? key(row, cell) : key(cell, row);
      if (distance == 1 || uniform(pair) < 0.45) visit(cell, 0.5 + uniform(pair + key(rows(), 0)));
    }
  }

  CONJURE_HD double boundary_term(double k_centre, int distance) const {
    if (kind == Kind::flow3d) return 2.5;
    if (distance != 1) return 0;
    return kind == Kind::diffusion3d ? 2 * k_centre : 1;
  }

  CONJURE_HD double spacing() const { return 1 / static_cast<double>(n - 1); }
  CONJURE_HD static double conductivity(Index cell) {
    return pow(10.0, 2 * uniform(static_cast<std::uint64_t>(cell)) - 1);
  }
  CONJURE_HD bool inside(Cell c) const {
    return c.x >= 0 && c.x < n && c.y >= 0 && c.y < n && c.z >= 0 && c.z < n;
  }

  CONJURE_HD Cell cell_of(Index number) const {
    if (kind != Kind::mesh3d)
      return {static_cast<int>(number % n), static_cast<int>(number / n % n),
              static_cast<int>(number / n / n)};
    Cell c{0, 0, 0};
    for (int bit = 0; number != 0; ++bit, number >>= 3) {
      c.x |= static_cast<int>(number & 1) << bit;
      c.y |= static_cast<int>(number >> 1 & 1) << bit;
      c.z |= static_cast<int>(number >> 2 & 1) << bit;
    }
    return c;
  }

  CONJURE_HD Index number_of(Cell c) const {
    if (kind != Kind::mesh3d) return c.x + n * (c.y + n * c.z);
    return spread(c.x) | spread(c.y) << 1 | spread(c.z) << 2;
  }

  /// Moves each of ten bits to three times its place.
  CONJURE_HD static Index spread(Index v) {
    v = (v | v << 16) & 0x030000ff;
    v = (v | v << 8) & 0x0300f00f;
    v = (v | v << 4) & 0x030c30c3;
    return (v | v << 2) & 0x09249249;
  }
};

}  // namespace example
