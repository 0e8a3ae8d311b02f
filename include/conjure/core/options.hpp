#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/support/shared.hpp"
#include "conjure/core/support/traps.hpp"
#include "conjure/core/types.hpp"

namespace conjure {
namespace detail {

class FlagBinder;

inline std::string lower_case(std::string word) {
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return word;
}

/// Insertions, deletions and replacements that turn one word into the other.
inline std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  for (std::size_t j = 0; j < row.size(); ++j) row[j] = j;
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      diagonal =
          std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == to[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace detail

/// Flags in PETSc's style: `-name value`, or `-name` alone for true. `--name` and `-name=value` work too,
/// names ignore case, and the last of a repeated flag counts. Copies share the flags and the record of which
/// were read. Any number of threads may read them at once, while none sets one.
class Options {
 public:
  /// A flag that nothing has read, or a word that belongs to no flag (then `name` is empty).
  struct Unused {
    std::string name;
    std::string value;
    std::string nearest;  // a similar flag that was looked for, if there is one
  };

  Options() = default;

  Options(int argc, const char* const* argv) {
    if (argc > 1) parse({argv + 1, argv + argc});
  }

  /// Flags separated by white space, such as "-ksp_rtol 1e-6 -pc_type none".
  explicit Options(const std::string& line) {
    std::istringstream in(line);
    std::vector<std::string> words;
    for (std::string word; in >> word;) words.push_back(word);
    parse(words);
  }

  /// The same flags, read with a prefix: with "p_", `-p_ksp_rtol` stands for `-ksp_rtol`.
  Options with_prefix(const std::string& prefix) const {
    Options prefixed = *this;
    prefixed.prefix_ += prefix;
    return prefixed;
  }

  CONJURE_COLD void set(const std::string& name, const std::string& value) {
    const std::string key = full(name);
    std::erase_if(shared_->given, [&](const Given& flag) { return flag.name == key; });
    shared_->given.push_back({key, value});
  }

  /// Sets a flag unless it has been given.
  void set_default(const std::string& name, const std::string& value) {
    if (given(full(name)) == nullptr) set(name, value);
  }

  CONJURE_COLD std::optional<std::string> text(const std::string& name) const {
    const Given* flag = read(name);
    if (flag == nullptr) return std::nullopt;
    if (!flag->value) detail::fail(flag->name, " needs a value");
    return flag->value;
  }

  CONJURE_COLD std::optional<double> real(const std::string& name) const {
    const auto value = text(name);
    if (!value) return std::nullopt;
    const detail::HeldTraps held;
    std::string digits = detail::lower_case(value->substr(value->starts_with('+') ? 1 : 0));
    std::replace(digits.begin(), digits.end(), 'd', 'e');  // Fortran's exponent
    double number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc() || end != digits.data() + digits.size() || !detail::is_finite(number)) {
      detail::fail(full(name), " needs a number, not '", *value, "'");
    }
    return number;
  }

  /// A whole number up to 2^53, which may be written like 1e5.
  CONJURE_COLD std::optional<Index> integer(const std::string& name) const {
    const detail::HeldTraps held;
    const auto number = real(name);
    if (!number) return std::nullopt;
    if (detail::magnitude(*number) > 0x1p53 || static_cast<double>(static_cast<Index>(*number)) != *number) {
      detail::fail(full(name), " needs a whole number below 2^53, not '", text(name).value_or(""), "'");
    }
    return static_cast<Index>(*number);
  }

  CONJURE_COLD bool flag(const std::string& name, bool otherwise = false) const {
    const Given* flag = read(name);
    if (flag == nullptr || !flag->value) return flag != nullptr || otherwise;
    return choice<bool>(name, {{"true", true},
                               {"false", false},
                               {"yes", true},
                               {"no", false},
                               {"on", true},
                               {"off", false},
                               {"1", true},
                               {"0", false}});
  }

  /// The value that the flag's word stands for; the first is the default. Any other word is an error that
  /// lists them.
  template <std::copy_constructible Value>
  CONJURE_COLD Value choice(const std::string& name,
                            std::initializer_list<std::pair<const char*, Value>> choices) const {
    const auto word = text(name);
    std::vector<std::string> spellings;
    for (const auto& [spelling, value] : choices) {
      if (!word || detail::lower_case(*word) == spelling) return value;
      spellings.emplace_back(spelling);
    }
    refuse(name, word.value_or(""), spellings);
  }

  /// Ask once everything that takes flags has been constructed.
  CONJURE_COLD std::vector<Unused> unused() const {
    const std::scoped_lock locked(shared_->lock);
    const std::vector<std::string>& sought = shared_->sought;
    std::vector<Unused> left;
    for (const Given& flag : shared_->given) {
      if (std::find(sought.begin(), sought.end(), flag.name) != sought.end()) continue;
      left.push_back({flag.name, flag.value.value_or(""), {}});
      std::size_t least = flag.name.size() / 2;
      for (const std::string& known : sought) {
        // A name that lacks its beginning, like -rtol, is as near as one typing error.
        const bool ending = flag.name.size() > 2 && known.ends_with(detail::text('_', flag.name.substr(1)));
        if (const std::size_t distance = ending ? 1 : detail::edit_distance(flag.name, known);
            distance < least) {
          least = distance;
          left.back().nearest = known;
        }
      }
    }
    return left;
  }

 private:
  friend detail::FlagBinder;

  struct Given {
    std::string name;
    std::optional<std::string> value;
  };

  struct State {
    std::vector<Given> given;
    std::vector<std::string> sought;  // which reading adds to, so it has a lock
    std::mutex lock;
  };

  [[noreturn]] CONJURE_COLD void refuse(const std::string& name, const std::string& word,
                                        const std::vector<std::string>& spellings) const {
    std::string valid;
    for (const std::string& spelling : spellings) valid += detail::text(valid.empty() ? "" : ", ", spelling);
    detail::fail(full(name), " cannot be '", word, "'; the valid values are ", valid);
  }

  /// A negative number is a value.
  static bool is_name(const std::string& word) {
    const std::size_t first = word.find_first_not_of('-');
    return (first == 1 || first == 2) && std::isalpha(static_cast<unsigned char>(word[first])) != 0;
  }

  CONJURE_COLD void parse(const std::vector<std::string>& words) {
    for (std::size_t k = 0; k < words.size(); ++k) {
      if (!is_name(words[k])) {
        shared_->given.push_back({"", words[k]});
        continue;
      }
      const std::size_t equals = words[k].find('=');
      set(words[k].substr(0, equals), "");
      auto& value = shared_->given.back().value;
      if (equals != std::string::npos) {
        value = words[k].substr(equals + 1);
      } else if (k + 1 < words.size() && !is_name(words[k + 1])) {
        value = words[++k];
      } else {
        value.reset();
      }
    }
  }

  CONJURE_COLD std::string full(const std::string& name) const {
    return detail::lower_case(
        detail::text('-', prefix_, name.substr(std::min(name.find_first_not_of('-'), name.size()))));
  }

  const Given* given(const std::string& key) const {
    for (const Given& flag : shared_->given) {
      if (flag.name == key) return &flag;
    }
    return nullptr;
  }

  CONJURE_COLD const Given* read(const std::string& name) const {
    const std::string key = full(name);
    const std::scoped_lock locked(shared_->lock);
    std::vector<std::string>& sought = shared_->sought;
    if (std::find(sought.begin(), sought.end(), key) == sought.end()) sought.push_back(key);
    return given(key);
  }

  detail::Shared<State> shared_ = std::make_shared<State>();
  std::string prefix_;
};

}  // namespace conjure
