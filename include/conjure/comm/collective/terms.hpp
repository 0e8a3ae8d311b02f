// What the ranks of a collective call must give alike. Without the check they would wait for different
// messages, or solve a mixture.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

#include "conjure/comm/collective/any_comm.hpp"
#include "conjure/core/support/packet.hpp"

namespace conjure::detail {

/// Named values. Where two ranks' names differ, an earlier value must have.
class Terms {
 public:
  Terms() = default;
  explicit Terms(std::string bytes) : bytes_(std::move(bytes)) {}

  CONJURE_COLD Terms& add(std::string_view name, std::string_view value) {
    bytes_.append(name).append(1, '\0').append(value).append(1, '\0');
    return *this;
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Terms& add(std::string_view name, Number value) {
    if constexpr (std::same_as<Number, bool>) {
      return add(name, value ? "true" : "false");
    } else {
      char digits[32];
      return add(name, {digits, std::to_chars(digits, digits + sizeof digits, value).ptr});
    }
  }

  const std::string& bytes() const { return bytes_; }

  /// The message for the first term that differs, or nothing.
  CONJURE_COLD std::string difference(int rank, const Terms& other, int other_rank) const {
    if (bytes_ == other.bytes_) return {};
    const auto next = [](std::string_view& rest) {
      const std::string_view word = rest.substr(0, rest.find('\0'));
      rest.remove_prefix(lesser(rest.size(), word.size() + 1));
      return word;
    };
    for (std::string_view ours = bytes_, theirs = other.bytes_;;) {
      const std::string_view name = next(ours);
      if (name != next(theirs)) return text("ranks ", rank, " and ", other_rank, " are in different calls");
      const std::string_view our_value = next(ours);
      if (const std::string_view value = next(theirs); value != our_value)
        return text("the ranks differ in ", name, ": ", our_value, " on rank ", rank, ", but ", value,
                    " on rank ", other_rank);
    }
  }

  /// Collective, and a meeting point of `agree`. It costs one sum unless it throws. `rank` is for the
  /// message.
  CONJURE_COLD void check(const AnyComm& comm, int rank) const {
    if (comm.size() == 1 || alike(comm)) return;
    Packet all(comm.gather(Packet().put(rank).put(bytes_).bytes()));
    comm.agree([&] {
      if (comm.rank() != 0) return;
      for (int k = 0; k < comm.size(); ++k) {
        const auto other_rank = all.take<int>();
        const std::string message = difference(rank, Terms(all.take<std::string>()), other_rank);
        if (!message.empty()) fail(message);
      }
    });
  }

  void check(const AnyComm& comm) const { check(comm, comm.rank()); }

 private:
  /// The parts of a hash are the same everywhere if their mean and their mean square are this rank's. So all
  /// ranks come to one answer.
  bool alike(const AnyComm& comm) const {
    constexpr int parts = 4;
    std::uint64_t hash = 0;
    for (const char c : bytes_) hash = splitmix64(hash + static_cast<unsigned char>(c));
    double sums[2 * parts];
    double expected[2 * parts];
    for (int k = 0; k < parts; ++k, hash >>= 15U) {
      sums[k] = static_cast<double>(hash & 0x7fffU);
      sums[parts + k] = sums[k] * sums[k];
    }
    for (int k = 0; k < 2 * parts; ++k) expected[k] = sums[k] * comm.size();
    comm.sum(sums, 2 * parts);
    return std::equal(sums, sums + std::size(sums), expected);
  }

  std::string bytes_;
};

}  // namespace conjure::detail
