#pragma once

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>

#include "conjure/core/error.hpp"
#include "conjure/core/options.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/input_file.hpp"
#include "conjure/io/files/line_reader.hpp"
#include "conjure/io/files/parse_number.hpp"
#include "conjure/io/reading/sink.hpp"

namespace conjure::detail {

enum class FileSymmetry { general, symmetric, skew };

struct MatrixMarketHeader {
  bool vector = false;  // the size line and the entries give no column
  bool array = false;
  bool pattern = false;
  FileSymmetry symmetry = FileSymmetry::general;
  Index rows = 0;
  Index columns = 1;
  Index stored = 0;
};

/// The syntax of a Matrix Market file: its header, then its entries as they are stored.
class MatrixMarketParser {
 public:
  explicit MatrixMarketParser(InputFile& file) : file_(file), lines_(file) {
    find_banner();
    read_banner();
    read_sizes();
    if (!file.is_pipe()) check_room();
  }

  const MatrixMarketHeader& header() const { return header_; }
  const LineReader& lines() const { return lines_; }
  /// Whether the entry that is being visited is zero only since it was too small.
  bool has_underflowed() const { return underflowed_; }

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
      const T value = header_.pattern ? T{1} : read_value<T>();
      end_line("the entry");
      visit(row, column, value);
      if (header_.array && ++row == header_.rows) row = first_array_row(++column);
    }
    if (next_data_line()) lines_.refuse("too many entries: the header declares ", header_.stored);
  }

 private:
  CONJURE_COLD void find_banner() {
    if (!lines_.next_line()) file_.refuse("the file is empty");
    const std::string place = lines_.place();
    const std::string first = excerpt(lines_.rest());
    do {
      if (lines_.rest().find('\r') < lines_.rest().find_last_not_of(" \t\r")) {
        lines_.refuse("lines end in a lone CR; convert them to LF or CRLF");
      }
      const std::string word = lower_case(std::string(lines_.next_word()));
      if (word == "%%matrixmarket" || word == "%matrixmarket") return;
      if (!word.starts_with('%')) break;
    } while (lines_.next_line());
    fail(place, ": neither Matrix Market nor PETSc binary: expected a banner such as ",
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

  CONJURE_COLD void read_sizes() {
    if (!next_data_line()) lines_.refuse("the file is truncated: it ends before the size line");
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

  [[noreturn]] void refuse_word(const char* what, std::string_view word, const std::string& fault) const {
    if (word.empty()) lines_.refuse("the line is truncated: the ", what, " is missing");
    const bool comma = word.find(',') != std::string_view::npos;
    lines_.refuse("the ", what, " ", excerpt(word), " ", fault,
                  comma ? " (numbers take a decimal point and are separated by blanks)" : "");
  }

  Index read_integer(const char* what) {
    const std::string_view word = lines_.next_word();
    Index number = 0;
    const Parsed parsed = parse_plain(word, number);
    if (parsed == Parsed::ok) return number;
    refuse_word(what, word, parsed == Parsed::malformed ? "is not an integer" : "does not fit 64 bits");
  }

  Index read_size(const char* what) {
    const Index size = read_integer(what);
    if (size < 0) lines_.refuse("the ", what, " ", size, " is negative");
    return size;
  }

  Index read_index(const char* what, Index size) {
    const Index index = read_integer(what);
    if (index < 1 || index > size) {
      lines_.refuse("the ", what, " ", index, " is outside 1 to ", size,
                    index == 0 ? " (Matrix Market counts from 1)" : "");
    }
    return index - 1;
  }

  template <Scalar T>
  T read_value() {
    const std::string_view word = lines_.next_word();
    T value{};
    const Parsed parsed = parse_real(word, value);
    underflowed_ = parsed == Parsed::underflow;
    if (parsed == Parsed::ok || underflowed_) return value;
    if (parsed == Parsed::out_of_range) refuse_word("value", word, text("overflows ", precision_name<T>()));
    refuse_word("value", word, parsed == Parsed::malformed ? "is not a number" : "is not finite");
  }

  InputFile& file_;
  LineReader lines_;
  MatrixMarketHeader header_;
  bool underflowed_ = false;
};

}  // namespace conjure::detail
