// Words of a text file as numbers, with the refusals that all text formats share.
#pragma once

#include <string>
#include <string_view>

#include "conjure/io/files/line_reader.hpp"
#include "conjure/io/files/parse_number.hpp"

namespace conjure::detail {

template <Scalar T>
constexpr const char* precision_name() {
  return sizeof(T) == 8 ? "double precision" : "single precision";
}

class NumberReader : public LineReader {
 public:
  using LineReader::LineReader;

  Index integer(std::string_view word, const char* what) const {
    Index number = 0;
    const Parsed parsed = parse_plain(word, number);
    if (parsed == Parsed::ok) return number;
    refuse_word(what, word, parsed == Parsed::malformed ? "is not an integer" : "does not fit 64 bits");
  }

  template <Scalar T>
  T value(std::string_view word) {
    T number{};
    const Parsed parsed = parse_real(word, number);
    underflowed_ = parsed == Parsed::underflow;
    if (parsed == Parsed::ok || underflowed_) return number;
    if (parsed == Parsed::out_of_range) refuse_word("value", word, text("overflows ", precision_name<T>()));
    refuse_word("value", word, parsed == Parsed::malformed ? "is not a number" : "is not finite");
  }

  /// Whether the last value is zero only since it was too small.
  bool has_underflowed() const { return underflowed_; }

 private:
  [[noreturn]] void refuse_word(const char* what, std::string_view word, const std::string& fault) const {
    if (word.empty()) refuse("the line is truncated: the ", what, " is missing");
    const bool comma = word.find(',') != std::string_view::npos;
    refuse("the ", what, " ", excerpt(word), " ", fault,
           comma ? " (numbers take a decimal point and are separated by blanks)" : "");
  }

  bool underflowed_ = false;
};

}  // namespace conjure::detail
