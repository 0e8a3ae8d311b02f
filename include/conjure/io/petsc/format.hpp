// PETSc's binary format: a sequence of objects, big-endian, with integers of 4 or 8 bytes.
//   matrix:     class id, rows, columns, entries, each row's length, column indices, values
//   dense:      class id, rows, columns, -1, values row by row
//   vector:     class id, length, values
//   index set:  class id, length, indices
#pragma once

#include <cstdint>

#include "conjure/core/types.hpp"

namespace conjure::detail::petsc_format {

inline constexpr Index vector_id = 1211214;
inline constexpr Index matrix_id = 1211216;
inline constexpr Index index_set_id = 1211218;
inline constexpr Index dense_entries = -1;
inline constexpr int value_bytes = 8;

/// PETSc numbers the classes that it writes to files upwards from 1211211.
constexpr bool is_class_id(Index id) { return id >= 1211211 && id < 1211211 + 32; }

/// A signed integer of 4 or 8 bytes, or the bits of a double.
inline Index decode(const char* bytes, int width) {
  std::uint64_t word = 0;
  for (int i = 0; i < width; ++i) word = word << 8U | static_cast<unsigned char>(bytes[i]);
  return width == 4 ? static_cast<std::int32_t>(word) : static_cast<Index>(word);
}

inline void encode(Index number, char* bytes, int width) {
  for (int i = 0; i < width; ++i) bytes[i] = static_cast<char>(number >> (8 * (width - 1 - i)));
}

}  // namespace conjure::detail::petsc_format
