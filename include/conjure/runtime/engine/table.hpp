// What the tables of methods and preconditioners share: a row's flags, the choice of a row, and its help.
#pragma once

#include <iomanip>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conjure/comm/terms.hpp"
#include "conjure/runtime/options.hpp"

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
  Item items_[4];
  std::size_t size_;
};

/// A whole number in a range, a switch if that is 0 to 1, or the place of a word in a list.
struct Flag {
  const char* name;
  Index otherwise;
  Index least;
  Index most;
  const char* help;
  Few<const char*> words{};

  bool is_switch() const { return least == 0 && most == 1; }
  WordList word_list() const { return {{words.begin(), words.end()}}; }

  CONJURE_COLD Index read(const Options& options) const {
    if (words.begin() != words.end()) return static_cast<Index>(word_list().place(options, name));
    if (is_switch()) return options.flag(name, otherwise != 0) ? 1 : 0;
    return options.integer(name).value_or(otherwise);
  }
};

class FlagValues {
 public:
  CONJURE_COLD void read(const Options& options, const Few<Flag>& flags) {
    for (const Flag& flag : flags) {
      const Index value = flag.read(options);
      if (value < flag.least || value > flag.most)
        fail(flag.name, " must be from ", flag.least, " to ", flag.most, ", not ", value);
      values_.emplace_back(flag.name, value);
    }
  }

  void add_to(Terms& terms) const {
    for (const auto& [flag, value] : values_) terms.add(flag, value);
  }

  CONJURE_COLD Index operator[](std::string_view name) const {
    for (const auto& [flag, value] : values_) {
      if (flag == name) return value;
    }
    fail("no row of a table has the flag ", name);
  }

 private:
  std::vector<std::pair<const char*, Index>> values_;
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
      const std::string line =
          !words.empty()    ? help_line(text(own.name, " ", words), own.help)
          : own.is_switch() ? help_line(own.name, own.help)
                            : help_line(text(own.name, " N"), text(own.help, " (", own.otherwise, ")"));
      if (flags.find(line) == std::string::npos) flags += line;
    }
  }
  return rows + flags;
}

}  // namespace conjure::detail
