// Picks the reader from a file's content.
#pragma once

#include <filesystem>
#include <string_view>

#include "conjure/core/support/traps.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/input_file.hpp"
#include "conjure/io/matrix_market/reader.hpp"
#include "conjure/io/petsc/reader.hpp"
#include "conjure/io/reading/sink.hpp"

namespace conjure::detail {

/// Names the wrappings that matrix files come in, whose bytes would make a useless message.
inline void refuse_wrapped(const InputFile& file) {
  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    const char* cause;
  };
  constexpr Signature signatures[] = {
      {0, "\x1F\x8B", "is compressed with gzip: unpack it first"},
      {0, "BZh", "is compressed with bzip2: unpack it first"},
      {0, "\xFD\x37zXZ", "is compressed with xz: unpack it first"},
      {0, "\x28\xB5\x2F\xFD", "is compressed with zstd: unpack it first"},
      {0, "PK\x03\x04", "is a zip archive: unpack it first"},
      {257, {"ustar\0", 6}, "is a tar archive: unpack it first"},
      {257, {"ustar  \0", 8}, "is a tar archive: unpack it first"},
      {0, "\xFF\xFE", "is UTF-16 text: save it as ASCII or UTF-8"},
      {0, "\xFE\xFF", "is UTF-16 text: save it as ASCII or UTF-8"},
  };
  const std::string_view head = file.head();
  for (const auto& [offset, bytes, cause] : signatures) {
    if (head.substr(lesser(offset, head.size())).starts_with(bytes)) file.refuse(cause);
  }
}

template <Scalar T, EntrySink<T> Sink>
void stream_file(const std::filesystem::path& path, FileObject object, Sink& sink) {
  const HeldTraps held;
  InputFile file(path);
  if (const int width = petsc_index_width(file.head()); width > 0) {
    PetscReader reader(file, width);
    if (object == FileObject::first_vector) reader.skip_to_vector();
    reader.stream<T>(sink, object);
  } else {
    refuse_wrapped(file);
    stream_matrix_market<T>(file, sink, object);
  }
}

}  // namespace conjure::detail
