// Picks the reader from a file's content.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "conjure/core/support/traps.hpp"
#include "conjure/io/matrix_market/reader.hpp"
#include "conjure/io/petsc/reader.hpp"
#include "conjure/io/reading/other_formats.hpp"
#include "conjure/io/tables/hypre.hpp"
#include "conjure/io/tables/plain.hpp"

namespace conjure::detail {

/// hypre names a print-out without its ranks' suffixes.
CONJURE_COLD inline std::filesystem::path file_meant_by(const std::filesystem::path& path) {
  std::error_code ignored;  // the reader names what is wrong with any other path
  const std::filesystem::path first_part = hypre_part(path.string(), 0);
  return !std::filesystem::exists(path, ignored) && std::filesystem::exists(first_part, ignored) ? first_part
                                                                                                 : path;
}

/// False if it is none, and then the file is back at its start.
template <Scalar T, EntrySink<T> Sink>
bool stream_table(InputFile& file, FileObject object, Sink& sink) {
  const std::size_t first = file.head().find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first == std::string_view::npos || file.head()[first] == '%' ||
      file.head().find('\0') != std::string_view::npos)
    return false;
  std::optional<TableReader> table(file);
  if (!table->is_table()) {
    file.rewind();
    return false;
  }
  if (is_hypre(file, table)) {
    stream_hypre<T>(file, *table, sink);
  } else if (object == FileObject::first_vector || table->width() == 1) {
    stream_plain_vector<T>(file, *table, sink);
  } else {
    stream_triplets<T>(file, *table, sink);
  }
  return true;
}

template <Scalar T, EntrySink<T> Sink>
void stream_file(const std::filesystem::path& path, FileObject object, Sink& sink) {
  const HeldTraps held;
  InputFile file(file_meant_by(path));
  if (const int width = petsc_index_width(file.head()); width > 0) {
    PetscReader reader(file, width);
    if (object == FileObject::first_vector) reader.skip_to_vector();
    return reader.stream<T>(sink, object);
  }
  refuse_other_formats(file);
  if (!stream_table<T>(file, object, sink)) stream_matrix_market<T>(file, sink, object);
}

}  // namespace conjure::detail
