#pragma once

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// A name that can travel as bytes.
struct Name {
  char letters[48] = {};

  Name() = default;
  Name(const char* name) {  // implicit, since it stands for one
    for (std::size_t k = 0; k + 1 < sizeof letters && name[k] != '\0'; ++k) letters[k] = name[k];
  }

  bool operator==(const Name& other) const { return std::strcmp(letters, other.letters) == 0; }
};

/// The matrix bytes of one product, in the format that was forced and in the one that `auto` takes.
struct FormatSurvey {
  Name forced;
  Name automatic;
  Index forced_bytes = 0;
  Index automatic_bytes = 0;
};

}  // namespace conjure::detail
