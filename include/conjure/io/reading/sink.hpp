// What the readers stream a file into. A sink decides how much of it is kept.
#pragma once

#include <string>

#include "conjure/core/types.hpp"
#include "conjure/io/files/number_reader.hpp"

namespace conjure::detail {

struct FileHeader {
  Index rows = 0;
  Index columns = 0;
  /// A bound on the entries that follow, which the file's size vouches for. 0 for a pipe, or a compressed
  /// file.
  Index capacity = 0;
  /// The file and the header's line or byte, to start a message with.
  std::string place;
  /// The file is a whole system, whose first vector is b.
  bool has_right_hand_side = false;
};

/// Takes the header once, then each entry: 0-based, in range, finite, and with symmetry expanded.
/// A reader may still throw after the last entry.
template <class S, class T>
concept EntrySink = requires(S& sink, const FileHeader& header, Index index, T value) {
  sink.begin(header);
  sink.add(index, index, value);
};

/// Which object of a file that holds several.
enum class FileObject { first, first_vector };

}  // namespace conjure::detail
