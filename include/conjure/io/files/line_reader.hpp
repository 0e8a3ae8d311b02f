#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/input_file.hpp"

namespace conjure::detail {

/// The start of a text in quotes, on one line. Escapes reveal bytes that an editor does not show.
CONJURE_COLD inline std::string excerpt(std::string_view whole) {
  constexpr std::size_t longest = 48;
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string shown;
  for (const char c : whole.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\t' || c == '\r') {
      shown += ' ';
    } else if (byte < ' ' || byte > '~') {
      shown.append("\\x").append(1, hex[byte / 16U]).append(1, hex[byte % 16U]);
    } else {
      shown += c;
    }
  }
  return '"' + shown + (whole.size() > longest ? "...\"" : "\"");
}

/// Splits a file into numbered lines and those into words, holding one block at a time.
class LineReader {
 public:
  static constexpr std::size_t block_bytes = std::size_t{1} << 20U;

  explicit LineReader(InputFile& file) : file_(file), block_(block_bytes) {
    refill();
    if (unread_.starts_with("\xEF\xBB\xBF")) unread_.remove_prefix(3);
  }

  /// Moves to the next line that is not blank. False at the end of the file.
  bool next_line() {
    do {
      std::size_t length = unread_.find('\n');
      if (length == std::string_view::npos) {
        refill();
        if (unread_.empty()) return false;
        length = lesser(unread_.find('\n'), unread_.size());
      }
      ++number_;
      if (length == block_bytes) refuse("the line is longer than 1 MiB");
      rest_ = unread_.substr(0, length);
      unread_.remove_prefix(lesser(length + 1, unread_.size()));
      skip_blanks();
    } while (rest_.empty());
    return true;
  }

  /// The line's next word, empty at its end. Valid until the next line is read.
  std::string_view next_word() {
    std::size_t length = 0;
    while (length < rest_.size() && !is_blank(rest_[length])) ++length;
    const std::string_view word(rest_.data(), length);
    rest_.remove_prefix(length);
    skip_blanks();
    return word;
  }

  /// The line from its next word on.
  std::string_view rest() const { return rest_; }
  Index number() const { return number_; }
  Index bytes_consumed() const { return bytes_read_ - static_cast<Index>(unread_.size()); }
  std::string place() const { return text(file_.name(), ": line ", number_); }

  /// For a file's first lines.
  CONJURE_COLD void check_line_end() const {
    if (rest_.find('\r') < rest_.find_last_not_of(" \t\r") && rest_.find('\0') == std::string_view::npos)
      refuse("lines end in a lone CR; convert them to LF or CRLF");
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    fail(place(), ": ", cause...);
  }

 private:
  static bool is_blank(char c) { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r'); }

  void skip_blanks() {
    while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
  }

  void refill() {
    const std::size_t kept = unread_.size();
    if (kept > 0) std::memmove(block_.data(), unread_.data(), kept);
    const std::size_t added = file_.read(block_.data() + kept, block_bytes - kept);
    bytes_read_ += static_cast<Index>(added);
    unread_ = {block_.data(), kept + added};
  }

  InputFile& file_;
  std::vector<char> block_;
  std::string_view unread_;
  std::string_view rest_;
  Index number_ = 0;
  Index bytes_read_ = 0;
};

}  // namespace conjure::detail
