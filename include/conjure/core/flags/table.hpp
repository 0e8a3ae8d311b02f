// What the tables of methods and preconditioners share: a row's flags, the choice of a row, and its help.
#pragma once

#include <algorithm>
#include <iomanip>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/core/options.hpp"

namespace conjure::detail {

/// The valid values of a flag, of which the first is its default.
struct WordList {
  std::vector<std::string> words;

  /// Any other word is an error that lists them.
  std::size_t place(const Options& options, const char* flag) const { return options.position(flag, words); }
  const std::string& read(const Options& options, const char* flag) const {
    return words[place(options, flag)];
  }

  std::string alternatives() const {
    std::string all;
    for (const std::string& word : words) all += text(all.empty() ? "" : "|", word);
    return all;
  }
};

/// A row's short list. A vector would cost each program a second to compile.
template <class Item>
class Few {
 public:
  template <class... Items>
  constexpr Few(const Items&... items) : items_{items...}, size_(sizeof...(items)) {}

  const Item* begin() const { return items_; }
  const Item* end() const { return items_ + size_; }

 private:
  Item items_[8];
  std::size_t size_;
};

/// A whole number in a range, a switch if that is 0 to 1, the place of a word in a list, or a real number
/// inside its range.
struct Flag {
  const char* name;
  Index otherwise;
  Index least;
  Index most;
  const char* help;
  Few<const char*> words{};
  bool is_real = false;

  bool has_words() const { return words.begin() != words.end(); }
  bool is_switch() const { return least == 0 && most == 1 && !has_words(); }
  WordList word_list() const { return {{words.begin(), words.end()}}; }

  /// Empty if it was not given.
  CONJURE_COLD std::optional<double> read(const Options& options) const {
    if (is_switch()) return options.flag(name, otherwise != 0) ? 1 : 0;
    if (!options.text(name)) return std::nullopt;
    if (has_words()) return static_cast<double>(word_list().place(options, name));
    if (is_real) {
      const double value = options.real(name).value_or(0);
      if (value <= static_cast<double>(least) || value >= static_cast<double>(most))
        fail(name, " must lie between ", least, " and ", most, ", not ", value);
      return value;
    }
    const Index value = options.integer(name).value_or(0);
    if (value < least || value > most) fail(name, " must be from ", least, " to ", most, ", not ", value);
    return static_cast<double>(value);
  }
};

class FlagValues {
 public:
  CONJURE_COLD void read(const Options& options, const Few<Flag>& flags) {
    for (const Flag& flag : flags) {
      const std::optional<double> given = flag.read(options);
      values_.push_back({flag.name, given.value_or(static_cast<double>(flag.otherwise)), given.has_value()});
    }
  }

  /// Sets a flag, if it is among them and was not given.
  void suggest(std::string_view name, double value) {
    for (Value& own : values_) {
      if (own.name == name && !own.given) own.value = value;
    }
  }

  bool was_given(std::string_view name) const {
    return std::ranges::any_of(values_, [&](const Value& own) { return own.name == name && own.given; });
  }

  void add_to(Terms& terms) const {
    for (const Value& own : values_) terms.add(own.name, own.value);
  }

  CONJURE_COLD double real(std::string_view name) const {
    for (const Value& own : values_) {
      if (own.name == name) return own.value;
    }
    fail("no row of a table has the flag ", name);
  }

  Index operator[](std::string_view name) const { return static_cast<Index>(real(name)); }

  /// Those of a row's flags that differ from their defaults, each after a space.
  CONJURE_COLD std::string changed(const Few<Flag>& flags) const {
    std::string all;
    for (const Flag& flag : flags) {
      const double value = real(flag.name);
      if (value == static_cast<double>(flag.otherwise)) continue;
      all +=
          text(" ", flag.name, " ", flag.has_words() ? flag.words.begin()[(*this)[flag.name]] : text(value));
    }
    return all;
  }

 private:
  struct Value {
    const char* name;
    double value;
    bool given;
  };

  std::vector<Value> values_;
};

template <class Kind>
CONJURE_COLD WordList names_of(const std::vector<Kind>& kinds) {
  WordList names;
  for (const Kind& kind : kinds) names.words.emplace_back(kind.name);
  return names;
}

/// Null if no row has that name.
template <class Kind>
const Kind* find_kind(const std::vector<Kind>& kinds, const std::string& name) {
  for (const Kind& kind : kinds) {
    if (name == kind.name) return &kind;
  }
  return nullptr;
}

/// Some row must have that name.
template <class Kind>
Kind kind_named(const std::vector<Kind>& kinds, const std::string& name) {
  const Kind* found = find_kind(kinds, name);
  if (found == nullptr) fail("no row of a table is called ", name);
  return *found;
}

inline std::string help_line(const std::string& usage, const std::string& help) {
  return text("  ", std::left, std::setw(30), usage, " ", help, "\n");
}

/// For -help: the flag that chooses, a line for each row, and the rows' own flags.
template <class Kind>
CONJURE_COLD std::string table_help(const char* flag, const std::vector<Kind>& kinds) {
  std::string rows = text("  ", flag, " ", names_of(kinds).alternatives(), "\n");
  std::string flags;
  for (const Kind& kind : kinds) {
    rows += help_line(text("    ", kind.name), kind.help);
    for (const Flag& own : kind.flags) {
      const std::string words = own.word_list().alternatives();
      const std::string line = !words.empty()    ? help_line(text(own.name, " ", words), own.help)
                               : own.is_switch() ? help_line(own.name, own.help)
                                                 : help_line(text(own.name, own.is_real ? " R" : " N"),
                                                             text(own.help, " (", own.otherwise, ")"));
      if (flags.find(line) == std::string::npos) flags += line;
    }
  }
  return rows + flags;
}

}  // namespace conjure::detail
