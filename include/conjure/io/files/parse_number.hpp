// Whole words as numbers, in C's and Fortran's spellings, whatever the locale.
#pragma once

#include <charconv>
#include <string>
#include <string_view>
#include <system_error>

#include "conjure/core/types.hpp"

namespace conjure::detail {

enum class Parsed { ok, underflow, malformed, out_of_range, not_finite };

template <class Number>
Parsed parse_plain(std::string_view word, Number& value) {
  if (word.size() > 1 && word[0] == '+' && word[1] != '-') word.remove_prefix(1);
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error == std::errc::invalid_argument || stop != word.data() + word.size()) return Parsed::malformed;
  return error == std::errc{} ? Parsed::ok : Parsed::out_of_range;
}

/// Fortran writes 1.5D+02, and drops the letter from an exponent of three digits: 1.5-100.
inline std::string with_c_exponent(std::string_view word) {
  std::string number(word);
  const std::size_t size = number.size();
  for (std::size_t i = size; i-- > 0;) {
    if (number[i] == 'D' || number[i] == 'd') {
      number[i] = 'e';
      return number;
    }
  }
  if (size > 4 && (number[size - 4] == '+' || number[size - 4] == '-') && number.find('.') < size - 4) {
    number.insert(size - 4, 1, 'e');
  }
  return number;
}

/// Tells underflow from overflow, which `from_chars` reports alike, by the number's power of ten.
inline bool underflows(std::string_view number) {
  const std::string_view digits = number.substr(0, number.find_first_of("eE"));
  const auto point = static_cast<Index>(lesser(digits.find('.'), digits.size()));
  const auto first = static_cast<Index>(digits.find_first_of("123456789"));
  if (digits.size() == number.size()) return point < first;
  const std::string_view exponent = number.substr(digits.size() + 1);
  Index power = 0;
  return parse_plain(exponent, power) == Parsed::ok ? power < first - point : exponent.starts_with('-');
}

template <Scalar T>
Parsed parse_c_real(std::string_view word, T& value) {
  const Parsed parsed = parse_plain(word, value);
  if (parsed == Parsed::out_of_range && underflows(word)) {
    value = word.starts_with('-') ? -T{0} : T{0};
    return Parsed::underflow;
  }
  return parsed == Parsed::ok && !is_finite(value) ? Parsed::not_finite : parsed;
}

/// Rounds once, to the nearest T. A number too small for T becomes zero.
template <Scalar T>
Parsed parse_real(std::string_view word, T& value) {
  const Parsed parsed = parse_c_real(word, value);
  return parsed == Parsed::malformed ? parse_c_real(with_c_exponent(word), value) : parsed;
}

}  // namespace conjure::detail
