#pragma once

#include <cstdint>
#include <cstring>

#include "conjure/space/view.hpp"

namespace conjure::detail::petsc {

/// Its lanes are independent, so it keeps up with the memory.
class Hash {
 public:
  template <class Item>
  void add(View<const Item> items) {
    const auto* bytes = reinterpret_cast<const char*>(items.data());
    const std::size_t size = static_cast<std::size_t>(items.size()) * sizeof(Item);
    std::size_t at = 0;
    for (; at + step <= size; at += step) mix(bytes + at, step);
    if (at < size) mix(bytes + at, size - at);
    add(size);
  }

  void add(std::uint64_t word) { lanes_[0] = splitmix64(lanes_[0] + word); }
  bool operator==(const Hash&) const = default;

 private:
  static constexpr std::size_t count = 4;
  static constexpr std::size_t step = 2 * count * sizeof(std::uint64_t);

  void mix(const char* bytes, std::size_t size) {
    std::uint64_t words[2 * count] = {};
    std::memcpy(words, bytes, size);
    for (std::size_t k = 0; k < count; ++k) {
      const __uint128_t product =
          __uint128_t{lanes_[k] ^ words[2 * k]} * (words[2 * k + 1] ^ 0x9e3779b97f4a7c15);
      lanes_[k] = (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U)) +
                  0xd1b54a32d192ed03;
    }
  }

  std::uint64_t lanes_[count] = {splitmix64(1), splitmix64(2), splitmix64(3), splitmix64(4)};
};

}  // namespace conjure::detail::petsc
