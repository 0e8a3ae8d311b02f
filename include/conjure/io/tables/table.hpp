// Lines of numbers with no banner, as spreadsheets, NumPy, MATLAB and hypre write them.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

#include "conjure/io/files/number_reader.hpp"

namespace conjure::detail {

/// Cells lie between semicolons, or else commas, or else blanks. It starts on the first line of numbers.
class TableReader : public NumberReader {
 public:
  /// The file may have been read before.
  CONJURE_COLD explicit TableReader(InputFile& file) : NumberReader(rewound(file)) {
    const auto is_number = [](std::string_view cell) {
      double number = 0;
      return parse_real(cell, number) != Parsed::malformed;
    };
    const auto has_numbers = [&] { return std::ranges::any_of(cells_, is_number); };
    is_table_ = next_row() && (has_numbers() || (next_row() && has_numbers()));  // after a heading
    if (is_table_) check_line_end();
  }

  bool is_table() const { return is_table_; }
  Index width() const { return std::ssize(cells_); }
  std::string_view cell(Index k) const { return cells_[static_cast<std::size_t>(k)]; }

  /// False at the end of the file.
  bool next_row() {
    cells_.clear();
    while (cells_.empty() && next_line()) split(rest().substr(0, rest().find_first_of("#%")));
    return !cells_.empty();
  }

  void require_width(Index cells, const char* layout) const {
    if (width() != cells) refuse("expected ", layout, ", found ", width(), " cells in ", excerpt(rest()));
  }

  /// It may be written like a real number.
  Index index(Index k, const char* what) const {
    Index whole = 0;
    if (parse_plain(cell(k), whole) == Parsed::ok) return whole;
    double real = 0;
    const bool is_whole =
        parse_real(cell(k), real) == Parsed::ok && real == std::floor(real) && magnitude(real) < 0x1p53;
    return is_whole ? static_cast<Index>(real) : integer(cell(k), what);
  }

  /// Whether all cells are written as integers.
  bool has_only_integers() const {
    Index ignored = 0;
    return std::ranges::all_of(
        cells_, [&](std::string_view each) { return parse_plain(each, ignored) == Parsed::ok; });
  }

 private:
  static InputFile& rewound(InputFile& file) {
    file.rewind();
    return file;
  }

  static std::string_view trimmed(std::string_view part) {
    constexpr std::string_view padding = " \t\r\"";
    part.remove_prefix(lesser(part.find_first_not_of(padding), part.size()));
    return part.substr(0, part.find_last_not_of(padding) + 1);
  }

  void split(std::string_view line) {
    const auto has = [&](char separator) { return line.find(separator) != std::string_view::npos; };
    const std::string_view separators = has(';') ? ";" : has(',') ? "," : " \t";
    while (!(line = trimmed(line)).empty()) {
      const std::size_t end = lesser(line.find_first_of(separators), line.size());
      cells_.push_back(trimmed(line.substr(0, end)));
      line.remove_prefix(lesser(end + 1, line.size()));
    }
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  }

  std::vector<std::string_view> cells_;
  bool is_table_ = false;
};

}  // namespace conjure::detail
