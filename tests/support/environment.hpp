// Environment variables that a test makes up.
#pragma once

#include <conjure/comm/placement/launcher.hpp>
#include <map>
#include <string>

namespace test {

using Variables = std::map<std::string, std::string>;

inline conjure::detail::Environment environment_of(const Variables& variables) {
  return [variables](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  };
}

}  // namespace test
