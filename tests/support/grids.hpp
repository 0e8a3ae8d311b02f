// Seven-point matrices on boxes of cells, as finite volumes give them.
#pragma once

#include <array>
#include <functional>

#include "support/reference.hpp"

namespace test {

using Point = std::array<Index, 3>;

struct CellGrid {
  Point sides;
  std::array<bool, 3> periodic{};
  /// Of the face after a cell, along an axis.
  std::function<double(Point, std::size_t)> link = [](Point, std::size_t) { return 1.0; };
  double wall = 2;  // times that, at the ends that are not periodic; 0 closes them
  double mass = 0;

  Index cells() const { return sides[0] * sides[1] * sides[2]; }
  Index index(Point p) const { return p[0] + sides[0] * (p[1] + sides[1] * p[2]); }
  Point point(Index i) const { return {i % sides[0], i / sides[0] % sides[1], i / sides[0] / sides[1]}; }

  template <class T>
  conjure::Coo<T> matrix() const {
    conjure::Coo<T> a{cells(), cells()};
    for (Index i = 0; i < cells(); ++i) {
      double diagonal = mass;
      for (std::size_t face = 0; face < 6; ++face) {
        const std::size_t axis = face / 2;
        if (sides[axis] == 1) continue;
        Point other = point(i);
        const Index beyond = other[axis] + (face % 2 == 0 ? -1 : 1);
        other[axis] = (beyond + sides[axis]) % sides[axis];
        const bool is_wall = other[axis] != beyond && !periodic[axis];
        const auto weight = static_cast<T>(link(face % 2 == 0 && !is_wall ? other : point(i), axis));
        diagonal += is_wall ? wall * weight : weight;
        if (!is_wall && weight != 0) a.add(i, index(other), -weight);
      }
      a.add(i, i, static_cast<T>(diagonal != 0 ? diagonal : 1));
    }
    return a;
  }

  /// The number of each cell, where ranks take boxes of them in turn, as with PETSc's DMDA. `shares` gets
  /// their rows.
  std::vector<Index> places_in_boxes(Point boxes, std::vector<Index>& shares) const {
    const CellGrid ranks{boxes};
    std::vector<Index> places(at(cells()));
    Index next = 0;
    for (Index rank = 0; rank < ranks.cells(); ++rank) {
      const Index first = next;
      for (Index i = 0; i < cells(); ++i) {
        Point box = point(i);
        for (std::size_t axis = 0; axis < 3; ++axis) box[axis] = box[axis] * boxes[axis] / sides[axis];
        if (box == ranks.point(rank)) places[at(i)] = next++;
      }
      shares.push_back(next - first);
    }
    return places;
  }
};

/// Seeded links between 1 and 4, with so few digits that their sums are exact in single precision.
inline CellGrid rough(CellGrid grid, std::uint64_t seed = 1) {
  grid.link = [sides = grid.sides, seed](Point p, std::size_t axis) {
    const auto face = static_cast<std::uint64_t>(CellGrid{sides}.index(p)) * 3 + axis;
    return 1 + std::floor(768 * conjure::detail::uniform(face + (seed << 40U))) / 256;
  };
  return grid;
}

/// Cells whose width along one axis shrinks a hundredfold towards its first end.
inline CellGrid stretched(CellGrid grid, std::size_t along) {
  grid.link = [along, side = static_cast<double>(grid.sides[along])](Point p, std::size_t axis) {
    const double width = std::exp2(std::floor(-7 * (1 - static_cast<double>(p[along] + 1) / side)));
    return axis == along ? 1 / width : width;
  };
  return grid;
}

}  // namespace test
