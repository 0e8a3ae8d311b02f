#pragma once

#include <filesystem>
#include <string>
#include <type_traits>
#include <utility>

#include "conjure/core/error.hpp"
#include "conjure/core/support/traps.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/output_file.hpp"
#include "conjure/io/matrix_market/writer.hpp"
#include "conjure/io/petsc/writer.hpp"
#include "conjure/matrix/coo.hpp"
#include "conjure/space/view.hpp"

namespace conjure {

/// `petsc32` and `petsc64` are PETSc binary with indices of that many bits.
enum class FileFormat { matrix_market, petsc32, petsc64 };

namespace detail {

template <class Array>
using PointeeOf = std::remove_cvref_t<decltype(*std::declval<const Array&>().data())>;

/// Says why the readers would refuse the data, or returns nothing.
template <Scalar T>
std::string why_unwritable(const Coo<T>& matrix) {
  const std::size_t count = matrix.values.size();
  if (matrix.rows < 0 || matrix.columns < 0) {
    return text("the size ", matrix.rows, " by ", matrix.columns, " is negative");
  }
  if (matrix.row_indices.size() != count || matrix.column_indices.size() != count) {
    return text("the matrix has ", matrix.row_indices.size(), " row indices, ", matrix.column_indices.size(),
                " column indices and ", count, " values");
  }
  for (std::size_t k = 0; k < count; ++k) {
    const Index row = matrix.row_indices[k];
    const Index column = matrix.column_indices[k];
    if (row < 0 || row >= matrix.rows || column < 0 || column >= matrix.columns) {
      return text("entry ", k, " at (", row, ", ", column, ") is outside a matrix of ", matrix.rows, " by ",
                  matrix.columns);
    }
    if (!is_finite(matrix.values[k])) return text("entry ", k, " at (", row, ", ", column, ") is not finite");
  }
  return {};
}

template <Scalar T>
std::string why_unwritable(View<const T> values) {
  for (Index i = 0; i < values.size(); ++i) {
    if (!is_finite(values[i])) return text("entry ", i, " is not finite");
  }
  return {};
}

template <class Data>
void write_file(const std::filesystem::path& path, const Data& data, FileFormat format) {
  if (const std::string cause = why_unwritable(data); !cause.empty()) {
    fail(path.string(), ": cannot be written: ", cause);
  }
  const HeldTraps held;
  OutputFile file(path);
  if (format == FileFormat::matrix_market) {
    write_matrix_market(file, data);
  } else {
    PetscWriter(file, format == FileFormat::petsc32 ? 4 : 8).write(data);
  }
  file.commit();
}

}  // namespace detail

/// Replaces the file only once the new one is whole. Reading it back gives the same matrix, bit for bit.
template <Scalar T>
void write_matrix(const std::filesystem::path& path, const Coo<T>& matrix,
                  FileFormat format = FileFormat::matrix_market) {
  detail::write_file(path, matrix, format);
}

/// As `write_matrix`, for any contiguous array of `float` or `double` in host memory.
template <class Array>
  requires Scalar<detail::PointeeOf<Array>>
void write_vector(const std::filesystem::path& path, const Array& values,
                  FileFormat format = FileFormat::matrix_market) {
  detail::write_file(path, View<const detail::PointeeOf<Array>>(values), format);
}

}  // namespace conjure
