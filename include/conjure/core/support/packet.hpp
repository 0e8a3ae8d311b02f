// Values on their way between ranks, which all run the same build.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "conjure/core/types.hpp"

namespace conjure::detail {

/// `visit(value, with)` calls `with` once, with all the members.
template <class Value>
struct Members;

/// Values come out in the order in which they went in. A struct that owns memory has a specialisation of
/// `Members`.
class Packet {
 public:
  explicit Packet(std::string bytes = {}) : bytes_(std::move(bytes)) {}

  const std::string& bytes() const { return bytes_; }
  bool exhausted() const { return read_ == bytes_.size(); }

  template <class Value>
  Packet& put(const Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.data(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      Members<Value>::visit(value, [&](const auto&... member) { (put(member), ...); });
    }
    return *this;
  }

  template <class Value>
  Value take() {
    Value value{};
    take(value);
    return value;
  }

  template <class Value>
  void take(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      read_ += bytes_.copy(reinterpret_cast<char*>(&value), sizeof value, read_);
    } else if constexpr (requires { value.data(); }) {
      value.resize(take<std::size_t>());
      for (auto& item : value) take(item);
    } else {
      Members<Value>::visit(value, [&](auto&... member) { (take(member), ...); });
    }
  }

 private:
  std::string bytes_;
  std::size_t read_ = 0;
};

}  // namespace conjure::detail
