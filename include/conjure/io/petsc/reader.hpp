#pragma once

#include <limits>
#include <string_view>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/input_file.hpp"
#include "conjure/io/petsc/format.hpp"
#include "conjure/io/reading/underflow.hpp"

namespace conjure::detail {

/// The bytes an integer of the PETSc binary file that starts so, or 0 for any other file.
inline int petsc_index_width(std::string_view head) {
  for (const int width : {4, 8}) {
    if (static_cast<Index>(head.size()) < width) break;
    if (petsc_format::is_class_id(petsc_format::decode(head.data(), width))) return width;
  }
  return 0;
}

/// Reads big-endian words in blocks. Several cursors can walk through one file side by side.
class WordCursor {
 public:
  WordCursor(InputFile& file, Index offset, int width)
      : file_(file), offset_(offset), width_(width), block_(std::size_t{1} << 16U) {}

  Index next() {
    const auto width = static_cast<std::size_t>(width_);
    if (unread_.size() < width) {
      file_.seek(offset_);
      unread_ = {block_.data(), file_.read(block_.data(), block_.size())};
      if (unread_.size() < width) file_.refuse("byte ", offset_, ": the file is truncated");
    }
    const Index word = petsc_format::decode(unread_.data(), width_);
    unread_.remove_prefix(width);
    offset_ += width_;
    return word;
  }

  /// Of the next word.
  Index offset() const { return offset_; }

  template <class... Parts>
  [[noreturn]] void refuse_last(const Parts&... cause) const {
    file_.refuse("byte ", offset_ - width_, ": ", cause...);
  }

 private:
  InputFile& file_;
  Index offset_;
  int width_;
  std::vector<char> block_;
  std::string_view unread_;
};

/// Stands on one object of a PETSc binary file, at first the file's first.
class PetscReader {
 public:
  PetscReader(InputFile& file, int width) : file_(file), width_(width) {
    if (!file.has_size())
      file.refuse("PETSc binary cannot be read from a pipe, or compressed: save it to a plain file");
    object_ = locate(0);
  }

  void skip_to_vector() {
    while (object_.id != petsc_format::vector_id) {
      if (object_.end == file_.size()) file_.refuse("byte ", object_.end, ": the file ends without a vector");
      object_ = locate(object_.end);
    }
  }

  /// A vector comes as a matrix of one column.
  template <Scalar T, EntrySink<T> Sink>
  void stream(Sink& sink, FileObject wanted) {
    if (object_.id == petsc_format::index_set_id) {
      file_.refuse("byte ", object_.start, ": found an index set, not a matrix or a vector");
    }
    sink.begin(
        {object_.rows, object_.columns, object_.entries, text(file_.name(), ": byte ", object_.start)});
    WordCursor values(file_, object_.values, petsc_format::value_bytes);
    UnderflowWatch<T> underflow(file_.name(), object_.rows, object_.columns,
                                wanted == FileObject::first_vector);
    const auto add_next = [&](Index row, Index column) {
      const auto stored = reinterpret<double>(values.next());
      const T value = rounded<T>(stored, values, row);
      underflow.note(row, column, value, value == 0 && stored != 0);
      sink.add(row, column, value);
    };
    if (object_.sparse) for_each_place(add_next);
    for (Index k = 0; !object_.sparse && k < object_.entries; ++k)
      add_next(k / object_.columns, k % object_.columns);
    underflow.finish();
  }

 private:
  struct Object {
    Index id = 0, rows = 0, columns = 1, entries = 0;
    bool sparse = false;
    Index start = 0, lengths = 0, indices = 0, values = 0, end = 0;  // byte offsets
  };

  static Index read_size(WordCursor& header, const char* what, Index least = 0) {
    const Index size = header.next();
    if (size < least) header.refuse_last("the ", what, " ", size, " is negative");
    return size;
  }

  /// Reads the header at `start` and checks that the file holds all that it promises.
  CONJURE_COLD Object locate(Index start) const {
    WordCursor header(file_, start, width_);
    Object object{.id = header.next(), .start = start};
    const bool matrix = object.id == petsc_format::matrix_id;
    const bool index_set = object.id == petsc_format::index_set_id;
    if (!matrix && !index_set && object.id != petsc_format::vector_id) {
      header.refuse_last("the PETSc object of class ", object.id, " is not a matrix or a vector");
    }
    object.rows = read_size(header, "row count");
    if (matrix) {
      object.columns = read_size(header, "column count");
      object.entries = read_size(header, "entry count", petsc_format::dense_entries);
      object.sparse = object.entries != petsc_format::dense_entries;
    }
    if (!object.sparse) {
      if (object.rows > 0 && object.columns > file_.size() / object.rows) refuse_promise(object);
      object.entries = object.rows * object.columns;
    }

    const auto after = [&](Index offset, Index count, int bytes) {
      if (count > (file_.size() - offset) / bytes) refuse_promise(object);
      return offset + count * bytes;
    };
    object.lengths = header.offset();
    object.indices = after(object.lengths, object.sparse ? object.rows : 0, width_);
    // With 32-bit indices, PETSc writes this for any larger count.
    if (object.sparse && width_ == 4 && object.entries == std::numeric_limits<std::int32_t>::max()) {
      object.entries = 0;
      for (Index row = 0; row < object.rows; ++row) object.entries += read_size(header, "row length");
    }
    object.values = after(object.indices, object.sparse ? object.entries : 0, width_);
    object.end = after(object.values, object.entries, index_set ? width_ : petsc_format::value_bytes);
    check_end(object.end);
    return object;
  }

  [[noreturn]] void refuse_promise(const Object& object) const {
    file_.refuse("byte ", object.start, ": the header (", object.rows, " by ", object.columns,
                 object.sparse ? text(", ", object.entries, " entries") : "", ") declares more than ",
                 file_.size(), " bytes can hold: the file is truncated, or its values are single precision");
  }

  /// The header does not give the values' type. They are real doubles if the object then ends where
  /// the file does, or where another object starts.
  void check_end(Index end) const {
    if (end == file_.size()) return;
    if (file_.size() - end >= width_ && petsc_format::is_class_id(WordCursor(file_, end, width_).next()))
      return;
    file_.refuse("byte ", end, ": no PETSc object follows the values: they are complex or not double ",
                 "precision, which is not supported, or the file is damaged");
  }

  /// Of a sparse matrix's entries.
  void for_each_place(const auto& visit) {
    WordCursor lengths(file_, object_.lengths, width_);
    WordCursor indices(file_, object_.indices, width_);
    Index left = object_.entries;
    for (Index row = 0; row < object_.rows; ++row) {
      const Index length = lengths.next();
      if (length < 0 || length > left) {
        lengths.refuse_last("row ", row, " has length ", length, ", with ", left, " of the header's ",
                            object_.entries, " entries left");
      }
      left -= length;
      for (Index k = 0; k < length; ++k) {
        const Index column = indices.next();
        if (column < 0 || column >= object_.columns) {
          indices.refuse_last("column ", column, " in row ", row, " is outside 0 to ", object_.columns - 1);
        }
        visit(row, column);
      }
    }
    if (left > 0) {
      lengths.refuse_last("the rows hold ", object_.entries - left, " entries, but the header declares ",
                          object_.entries);
    }
  }

  template <Scalar T>
  static T rounded(double stored, const WordCursor& values, Index row) {
    if (!is_finite(stored)) values.refuse_last("a value in row ", row, " is not finite");
    const auto value = static_cast<T>(stored);
    if (!is_finite(value)) {
      values.refuse_last("the value ", stored, " in row ", row, " overflows ", precision_name<T>());
    }
    return value;
  }

  InputFile& file_;
  int width_;
  Object object_;
};

}  // namespace conjure::detail
