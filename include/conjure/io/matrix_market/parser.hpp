#pragma once

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/options.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/input_file.hpp"
#include "conjure/io/files/number_reader.hpp"
#include "conjure/io/reading/sink.hpp"

namespace conjure::detail {

enum class FileSymmetry { general, symmetric, skew };

/// What the comment %%AMGX or %%NVAMG says of an AmgX system file. These follow its entries, in this order.
struct AmgxParts {
  bool diagonal = false;  // its blocks, each row by row
  bool right_hand_side = false;
  bool solution = false;
  Index block_size = 1;

  bool any() const { return diagonal || right_hand_side || solution; }
};

struct MatrixMarketHeader {
  bool vector = false;  // the size line and the entries give no column
  bool array = false;
  bool pattern = false;
  FileSymmetry symmetry = FileSymmetry::general;
  Index rows = 0;
  Index columns = 1;
  Index stored = 0;
  Index base = 1;
  AmgxParts amgx{};
};

/// The syntax of a Matrix Market file: its header, then its entries as they are stored.
class MatrixMarketParser {
 public:
  explicit MatrixMarketParser(InputFile& file) : file_(file), lines_(file) {
    find_banner();
    read_banner();
    read_sizes();
    if (file.has_size()) check_room();
  }

  const MatrixMarketHeader& header() const { return header_; }
  const NumberReader& lines() const { return lines_; }

  /// Calls `visit(row, column, value)` with 0-based indices, while `lines()` stands on that entry.
  template <Scalar T, class Visit>
  void for_each_stored(Visit visit) {
    Index column = 0;
    Index row = first_array_row(column);
    for (Index k = 0; k < header_.stored; ++k) {
      if (!next_data_line()) {
        lines_.refuse("the file is truncated: it ends after ", k, " of ", header_.stored, " entries");
      }
      if (!header_.array) {
        row = read_index("row", header_.rows);
        column = header_.vector ? 0 : read_index("column", header_.columns);
      }
      const T value = header_.pattern ? T{1} : lines_.value<T>(lines_.next_word());
      end_line("the entry");
      visit(row, column, value);
      if (header_.array && ++row == header_.rows) row = first_array_row(++column);
    }
    if (!header_.amgx.any() && next_data_line())
      lines_.refuse("too many entries: the header declares ", header_.stored);
  }

  /// All numbers after the entries.
  template <Scalar T>
  CONJURE_COLD std::vector<T> read_rest() {
    std::vector<T> numbers;
    while (next_data_line()) {
      while (!lines_.rest().empty()) numbers.push_back(lines_.value<T>(lines_.next_word()));
    }
    return numbers;
  }

 private:
  CONJURE_COLD void find_banner() {
    if (!lines_.next_line()) file_.refuse("the file is empty");
    const std::string place = lines_.place();
    const std::string first = excerpt(lines_.rest());
    do {
      lines_.check_line_end();
      const std::string word = lower_case(std::string(lines_.next_word()));
      if (word == "%%matrixmarket" || word == "%matrixmarket") return;
      if (!word.starts_with('%')) break;
    } while (lines_.next_line());
    fail(place, ": neither Matrix Market, PETSc binary nor a table of numbers: expected a banner such as ",
         "\"%%MatrixMarket matrix coordinate real general\", found ", first);
  }

  CONJURE_COLD std::string read_keyword(const char* what, std::initializer_list<std::string_view> valid) {
    const std::string word = lower_case(std::string(lines_.next_word()));
    if (word == "complex") lines_.refuse("complex values are not supported");
    std::string choices;
    for (const std::string_view choice : valid) {
      if (word == choice) return word;
      choices.append(choices.empty() ? "" : ", ").append(choice);
    }
    lines_.refuse("the banner's ", what, " is ", word.empty() ? "missing" : excerpt(word),
                  "; expected one of ", choices);
  }

  CONJURE_COLD void read_banner() {
    header_.vector = read_keyword("object", {"matrix", "vector"}) == "vector";
    header_.array = read_keyword("format", {"coordinate", "array"}) == "array";
    header_.pattern =
        read_keyword("field", {"real", "double", "integer", "unsigned-integer", "pattern"}) == "pattern";
    const std::string symmetry =
        read_keyword("symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"});
    if (symmetry != "general") {
      header_.symmetry = symmetry == "skew-symmetric" ? FileSymmetry::skew : FileSymmetry::symmetric;
    }
    end_line("the banner");
    if (header_.pattern && (header_.array || header_.symmetry == FileSymmetry::skew)) {
      lines_.refuse("a pattern has no values, so it cannot be an array or skew-symmetric");
    }
  }

  /// False if the line is none.
  CONJURE_COLD bool read_comment() {
    if (!lines_.rest().starts_with('%')) return false;
    const std::string first = lower_case(std::string(lines_.next_word()));
    AmgxParts& parts = header_.amgx;
    while ((first == "%%amgx" || first == "%%nvamg") && !lines_.rest().empty()) {
      const std::string word = lower_case(std::string(lines_.next_word()));
      parts.diagonal = parts.diagonal || word == "diagonal";
      parts.right_hand_side = parts.right_hand_side || word == "rhs";
      parts.solution = parts.solution || word == "solution";
      if (word == "base0") header_.base = 0;
      if (word[0] >= '0' && word[0] <= '9') parts.block_size = lines_.integer(word, "block size");
    }
    return true;
  }

  CONJURE_COLD void read_sizes() {
    do {
      if (!lines_.next_line()) lines_.refuse("the file is truncated: it ends before the size line");
    } while (read_comment());
    header_.rows = read_size("row count");
    if (!header_.vector) header_.columns = read_size("column count");
    if (header_.symmetry != FileSymmetry::general && header_.rows != header_.columns) {
      lines_.refuse("a matrix with symmetry must be square, not ", header_.rows, " by ", header_.columns);
    }
    header_.stored = header_.array ? array_entries() : read_size("entry count");
    end_line(header_.array ? "an array's sizes" : "the sizes");
  }

  Index array_entries() const {
    const Index rows = header_.rows;
    if (rows > 0 && header_.columns > std::numeric_limits<Index>::max() / rows) {
      lines_.refuse("an array of ", rows, " by ", header_.columns, " has more entries than a file can hold");
    }
    if (header_.symmetry == FileSymmetry::general) return rows * header_.columns;
    return rows * (rows - 1) / 2 + (header_.symmetry == FileSymmetry::symmetric ? rows : 0);
  }

  /// Each number takes a digit and a separator at least; the file's last needs no separator.
  CONJURE_COLD void check_room() const {
    const Index indices = header_.vector ? 1 : 2;
    const Index numbers = header_.array ? 1 : indices + (header_.pattern ? 0 : 1);
    const Index bytes = file_.size() - lines_.bytes_consumed();
    if (header_.stored > (bytes + 1) / (2 * numbers)) {
      lines_.refuse("the header declares ", header_.stored, " entries, more than the remaining ", bytes,
                    " bytes can hold: the file is truncated or the header is wrong");
    }
  }

  /// An array runs down its columns, and with symmetry down the lower triangle only.
  Index first_array_row(Index column) const {
    if (header_.symmetry == FileSymmetry::general) return 0;
    return header_.symmetry == FileSymmetry::skew ? column + 1 : column;
  }

  bool next_data_line() {
    while (lines_.next_line()) {
      if (!lines_.rest().starts_with('%')) return true;
    }
    return false;
  }

  void end_line(const char* after) const {
    const std::string_view rest = lines_.rest();
    if (!rest.empty() && !rest.starts_with('%'))
      lines_.refuse("unexpected ", excerpt(rest), " after ", after);
  }

  Index read_size(const char* what) {
    const Index size = lines_.integer(lines_.next_word(), what);
    if (size < 0) lines_.refuse("the ", what, " ", size, " is negative");
    return size;
  }

  Index read_index(const char* what, Index size) {
    const Index index = lines_.integer(lines_.next_word(), what);
    if (index < header_.base || index - header_.base >= size) {
      lines_.refuse("the ", what, " ", index, " is outside ", header_.base, " to ", size - 1 + header_.base,
                    index == 0 ? " (Matrix Market counts from 1)" : "");
    }
    return index - header_.base;
  }

  InputFile& file_;
  NumberReader lines_;
  MatrixMarketHeader header_;
};

}  // namespace conjure::detail
