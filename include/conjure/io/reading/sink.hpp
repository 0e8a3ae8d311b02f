// What the readers stream a file into. A sink decides how much of it is kept.
#pragma once

#include <string>

#include "conjure/core/types.hpp"

namespace conjure::detail {

struct FileHeader {
  Index rows = 0;
  Index columns = 0;
  /// A bound on the entries that follow, which the file's size vouches for. 0 for a pipe.
  Index capacity = 0;
  /// The file and the header's line or byte, to start a message with.
  std::string place;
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

template <Scalar T>
constexpr const char* precision_name() {
  return sizeof(T) == 8 ? "double precision" : "single precision";
}

}  // namespace conjure::detail
