#pragma once

#include <vector>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// A vector with signed indices.
template <class T>
struct HostArray : std::vector<T> {
  HostArray() = default;
  HostArray(Index size, T value) : std::vector<T>(static_cast<std::size_t>(size), value) {}
  template <class U>
  explicit HostArray(const std::vector<U>& from) : std::vector<T>(from.begin(), from.end()) {}

  T& operator[](Index i) { return this->data()[i]; }
  const T& operator[](Index i) const { return this->data()[i]; }
};

}  // namespace conjure::detail
