// Flags that are bound to typed settings. One function for each kind of settings names its flags, and from it
// follow their reading, their checks, -help, and what ranks compare.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <iomanip>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conjure/core/options.hpp"

namespace conjure::detail {

using Words = std::vector<std::string>;

inline std::string alternatives(const Words& words) {
  std::string all;
  for (const std::string& word : words) all += text(all.empty() ? "" : "|", word);
  return all;
}

inline std::string help_line(const std::string& usage, const std::string& help) {
  return text("  ", std::left, std::setw(30), usage, " ", help, "\n");
}

/// Each call overwrites a setting if its flag was given, refuses a value that is not valid wherever it came
/// from, and takes note of it.
class FlagBinder {
 public:
  struct Note {
    std::string name;
    std::string value;
    std::string help;  // a whole line
    bool given;
  };

  explicit FlagBinder(const Options& options = {}) : options_(options) {}

  const std::vector<Note>& notes() const { return notes_; }

  bool was_given(std::string_view name) const {
    return std::ranges::any_of(notes_, [&](const Note& each) { return each.name == name && each.given; });
  }

  /// During `bind`, each name has this prefix after its dash.
  CONJURE_COLD void with_prefix(const std::string& prefix, const std::function<void()>& bind) {
    const Lent longer(options_, options_.with_prefix(prefix));
    const Lent noted(prefix_, prefix_ + prefix);
    bind();
  }

  /// The word as it was given, in lower case.
  std::string peek(const char* name) const { return lower_case(options_.text(name).value_or("")); }

  /// `meant` is for a word that was given in place of one of these.
  CONJURE_COLD void word(const char* name, std::string& value, const Words& words, const char* help,
                         const char* meant = nullptr) {
    if (options_.text(name)) value = meant != nullptr ? meant : peek(name);
    if (std::ranges::find(words, value) == words.end())
      options_.refuse(name, options_.text(name).value_or(value), words);
    note(name, value, alternatives(words), help);
  }

  template <class Value>
  CONJURE_COLD void choice(const char* name, Value& value,
                           std::initializer_list<std::pair<const char*, Value>> named, const char* help) {
    Words words;
    std::string chosen;
    for (const auto& [spelling, meaning] : named) {
      words.emplace_back(spelling);
      if (meaning == value) chosen = spelling;
    }
    word(name, chosen, words, help);
    value = named.begin()[std::ranges::find(words, chosen) - words.begin()].second;
  }

  /// Without a value, the library chooses.
  CONJURE_COLD void integer(const char* name, std::optional<Index>& value, Index least, Index most,
                            const char* help) {
    if (options_.text(name)) value = peek(name) == "auto" ? std::nullopt : options_.integer(name);
    if (value && (*value < least || *value > most))
      fail(options_.full(name), " must be from ", least, " to ", most, ", not ", *value);
    note(name, value ? text(*value) : "auto", "N", help);
  }

  CONJURE_COLD void integer(const char* name, Index& value, Index least, Index most, const char* help) {
    std::optional<Index> given = options_.integer(name).value_or(value);
    integer(name, given, least, most, text(help, " (", value, ")").c_str());
    value = *given;
  }

  /// The bounds themselves are not valid.
  CONJURE_COLD void real(const char* name, std::optional<double>& value, double above, double below,
                         const char* help) {
    if (options_.text(name)) value = peek(name) == "auto" ? std::nullopt : options_.real(name);
    if (value && (!is_finite(*value) || *value <= above || *value >= below))
      fail(options_.full(name), " must lie between ", above, " and ", below, ", not ", *value);
    note(name, value ? text(std::setprecision(15), *value) : "auto", "R", help);
  }

  CONJURE_COLD void real(const char* name, double& value, double above, double below, const char* help) {
    std::optional<double> given = options_.real(name).value_or(value);
    real(name, given, above, below, text(help, " (", value, ")").c_str());
    value = *given;
  }

 private:
  void note(const char* name, const std::string& value, const std::string& usage, const char* help) {
    const std::string full = text('-', prefix_, name + 1);
    notes_.push_back({full, value, help_line(text(full, " ", usage), help), options_.text(name).has_value()});
  }

  Options options_;
  std::string prefix_;  // beyond any that the options came with
  std::vector<Note> notes_;
};

/// The first is the default.
inline std::string read_word(const Options& options, const char* name, const Words& words) {
  std::string word = words.front();
  FlagBinder(options).word(name, word, words, "");
  return word;
}

}  // namespace conjure::detail
