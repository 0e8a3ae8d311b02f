// Turns the entries that a Matrix Market file stores into those of the matrix that it means.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "conjure/core/types.hpp"
#include "conjure/io/files/input_file.hpp"
#include "conjure/io/matrix_market/amgx.hpp"
#include "conjure/io/reading/underflow.hpp"

namespace conjure::detail {

/// With symmetry, a stored (i, j) and (j, i) could be one entry written twice or two that add up.
/// This second pass holds every position, so it is for files that use both triangles.
template <Scalar T>
void refuse_mirrored_pairs(InputFile& file) {
  struct Position {
    Index row, column, line;
  };
  const auto folded = [](const Position& p) {
    return std::tuple(lesser(p.row, p.column), greater(p.row, p.column), p.line);
  };

  file.rewind();
  MatrixMarketParser parser(file);
  std::vector<Position> positions;
  parser.for_each_stored<T>([&](Index row, Index column, T) {
    if (row != column) positions.push_back({row + 1, column + 1, parser.lines().number()});
  });
  std::sort(positions.begin(), positions.end(),
            [&](const Position& a, const Position& b) { return folded(a) < folded(b); });
  for (std::size_t k = 1; k < positions.size(); ++k) {
    const Position& a = positions[k - 1];
    const Position& b = positions[k];
    if (a.row == b.column && a.column == b.row) {
      file.refuse("line ", b.line, ": entry (", b.row, ", ", b.column, ") mirrors that of line ", a.line,
                  ", which is ambiguous with symmetry: store one triangle, or declare the file general");
    }
  }
}

template <Scalar T, EntrySink<T> Sink>
void stream_matrix_market(InputFile& file, Sink& sink, FileObject object) {
  MatrixMarketParser parser(file);
  const MatrixMarketHeader header = parser.header();
  const bool general = header.symmetry == FileSymmetry::general;
  const bool skew = header.symmetry == FileSymmetry::skew;

  if (object == FileObject::first_vector && header.amgx.right_hand_side) {
    sink.begin({header.rows, 1, 0, parser.lines().place()});
    parser.for_each_stored<T>([](Index /*row*/, Index /*column*/, T /*value*/) {});
    return AmgxTail<T>(parser).add_first_vector(sink);
  }

  Index capacity = 0;
  if (file.has_size())
    capacity = header.array ? header.rows * header.columns : header.stored * (general ? 1 : 2);
  sink.begin({header.rows, header.columns, capacity, parser.lines().place(), header.amgx.right_hand_side});

  UnderflowWatch<T> underflow(file.name(), header.rows, header.columns, object == FileObject::first_vector);
  bool lower = false;
  bool upper = false;
  parser.for_each_stored<T>([&](Index row, Index column, T value) {
    if (skew && row == column && value != 0) {
      parser.lines().refuse("the diagonal of a skew-symmetric matrix must be zero");
    }
    underflow.note(row, column, value, parser.lines().has_underflowed());
    sink.add(row, column, value);
    if (general || row == column) return;
    sink.add(column, row, skew ? -value : value);
    (row > column ? lower : upper) = true;
    if (lower && upper && file.is_pipe()) {
      parser.lines().refuse("entries in both triangles cannot be checked for mirrored pairs in a pipe: ",
                            "store one triangle, or read from a file");
    }
  });
  underflow.finish();
  if (header.amgx.any()) AmgxTail<T>(parser).add_diagonal(sink);
  if (lower && upper) refuse_mirrored_pairs<T>(file);

  // An array is dense, so the diagonal that skew symmetry leaves out belongs to its pattern.
  if (header.array && skew) {
    for (Index i = 0; i < header.rows; ++i) sink.add(i, i, T{0});
  }
}

}  // namespace conjure::detail
