// Tables of parts that a word chooses: methods, preconditioners, smoothers and coarsenings.
//
// A *row* is a class with a constant `kind`, which has its `name` and whatever else is known of it before it
// is made, and a function `make`. A row of a table that has a `Choice` also has
//
//   Settings                  the type of its settings; rows that have the same one share them
//   bind(flags, settings)     names their flags
#pragma once

#include <any>
#include <string>
#include <string_view>
#include <vector>

#include "conjure/core/flags/binder.hpp"

namespace conjure::detail {

template <class Kind, class... Rows>
struct Table {
  CONJURE_COLD static std::vector<Kind> kinds() { return {Rows::kind...}; }
  CONJURE_COLD static Words names() { return {Rows::kind.name...}; }

  /// Calls visit(row) for the row of that name.
  // NOLINTNEXTLINE(misc-no-recursion)
  CONJURE_COLD static void visit(std::string_view name, const auto& with) {
    if (!((name == Rows::kind.name && (with(Rows{}), true)) || ...))
      fail("'", name, "' is none of ", alternatives(names()));
  }

  CONJURE_COLD static Kind kind_of(std::string_view name) {
    Kind found{};
    visit(name, [&]<class Row>(Row) { found = Row::kind; });
    return found;
  }
};

/// The words of a flag that may also leave the choice to the library.
template <class Rows>
Words auto_or_names() {
  Words words = Rows::names();
  words.insert(words.begin(), "auto");
  return words;
}

/// The base of a row that has no flags.
struct WithoutFlags {
  struct Settings {};
  static void bind(FlagBinder& /*flags*/, Settings& /*settings*/) {}
};

/// A row of a table, with its settings. It also keeps those of other rows, to which it may turn.
template <class Rows, class Kind>
class Choice {
 public:
  Kind kind{};

  void choose(std::string_view name) { kind = Rows::kind_of(name); }

  /// Binds the flags of that row.
  CONJURE_COLD void bind_row(FlagBinder& flags, std::string_view name) {
    Rows::visit(name, [&]<class Row>(Row) { Row::bind(flags, settings<typename Row::Settings>()); });
  }

  template <class Settings>
  CONJURE_COLD Settings& settings() {
    for (std::any& held : settings_) {
      if (auto* found = std::any_cast<Settings>(&held)) return *found;
    }
    return settings_.emplace_back().template emplace<Settings>();
  }

  /// The row's flags that differ from their defaults, each after a space.
  CONJURE_COLD std::string changed_flags() const {
    FlagBinder now;
    FlagBinder defaults;
    Choice(*this).bind_row(now, kind.name);
    Choice().bind_row(defaults, kind.name);
    std::string all;
    Options so_far;  // a flag may choose another row inside this one, whose defaults then count
    for (const FlagBinder::Note& note : now.notes()) {
      const auto same = [&](const FlagBinder::Note& other) {
        return other.name == note.name && other.value == note.value;
      };
      if (std::ranges::any_of(defaults.notes(), same)) continue;
      all += text(" ", note.name, " ", note.value);
      so_far.set(note.name, note.value);
      Choice().bind_row(defaults = FlagBinder(so_far), kind.name);
    }
    return all;
  }

  /// For -help: the flag that chooses, a line for each row, and the rows' flags.
  CONJURE_COLD static std::string help(const char* flag) {
    std::string rows = text("  ", flag, " ", alternatives(Rows::names()), "\n");
    FlagBinder flags;
    for (const Kind& each : Rows::kinds()) {
      rows += help_line(text("    ", each.name), each.help);
      Choice().bind_row(flags, each.name);
    }
    for (const FlagBinder::Note& note : flags.notes())
      rows += rows.find(note.help) == std::string::npos ? note.help : "";
    return rows;
  }

 protected:
  /// What the row's `make` returns for its settings and these arguments.
  template <class Made, class... Arguments>
  CONJURE_COLD Made make_row(const Arguments&... arguments) const {  // NOLINT(misc-no-recursion)
    Made made;
    Choice copy = *this;
    Rows::visit(kind.name, [&]<class Row>(Row) {  // NOLINT(misc-no-recursion): a row may make others
      made = Row::make(copy.settings<typename Row::Settings>(), arguments...);
    });
    return made;
  }

 private:
  std::vector<std::any> settings_;
};

}  // namespace conjure::detail
