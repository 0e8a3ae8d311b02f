#pragma once

#include <array>
#include <charconv>
#include <initializer_list>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/output_file.hpp"
#include "conjure/matrix/coo.hpp"
#include "conjure/space/view.hpp"

namespace conjure::detail {

/// Up to two 0-based indices and a value. Seventeen significant digits identify any double.
inline void write_entry_line(OutputFile& file, std::initializer_list<Index> indices, double value) {
  constexpr int widest = 24;  // -2.2250738585072014e-308
  std::array<char, std::size_t{3} * (widest + 1)> line;
  char* end = line.data();
  for (const Index index : indices) {
    end = std::to_chars(end, end + widest, index + 1).ptr;
    *end++ = ' ';
  }
  end = std::to_chars(end, end + widest, value, std::chars_format::general, 17).ptr;
  *end++ = '\n';
  file.write({line.data(), end});
}

template <Scalar T>
void write_matrix_market(OutputFile& file, const Coo<T>& matrix) {
  file.write("%%MatrixMarket matrix coordinate real general\n");
  file.write(text(matrix.rows, " ", matrix.columns, " ", matrix.values.size(), "\n"));
  for (std::size_t k = 0; k < matrix.values.size(); ++k) {
    write_entry_line(file, {matrix.row_indices[k], matrix.column_indices[k]}, matrix.values[k]);
  }
}

inline void write_array_header(OutputFile& file, Index rows, Index columns = 1) {
  file.write(text("%%MatrixMarket matrix array real general\n", rows, " ", columns, "\n"));
}

template <Scalar T>
void write_elements(OutputFile& file, View<const T> values) {
  for (Index i = 0; i < values.size(); ++i) write_entry_line(file, {}, values[i]);
}

template <Scalar T>
void write_matrix_market(OutputFile& file, View<const T> values) {
  write_array_header(file, values.size());
  write_elements(file, values);
}

}  // namespace conjure::detail
