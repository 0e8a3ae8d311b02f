#pragma once

#include <memory>
#include <utility>

#include "conjure/core/error.hpp"
#include "conjure/core/support/traps.hpp"

namespace conjure::detail {

/// The state of a handle, such as a space. A move copies it, so the handle that is left behind still works.
template <class State>
class Shared {
 public:
  Shared(std::shared_ptr<State> state = {}) : state_(std::move(state)) {}
  Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = default;
  ~Shared() = default;

  State* operator->() const { return state_.get(); }
  const std::shared_ptr<State>& owner() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

/// What a public class points to, which a move takes along.
template <class Pointer>
auto& unless_moved(const Pointer& pointer, const char* noun) {
  if (!pointer) fail("this ", noun, " has been moved from, and can no longer be used");
  return *pointer;
}

/// A member that is false once its class has been moved from.
class Intact {
 public:
  Intact() = default;
  Intact(const Intact&) = default;
  Intact& operator=(const Intact&) = default;
  Intact(Intact&& other) noexcept : intact_(std::exchange(other.intact_, false)) {}
  Intact& operator=(Intact&& other) noexcept {
    intact_ = std::exchange(other.intact_, false);
    return *this;
  }
  ~Intact() = default;

  explicit operator bool() const { return intact_; }

 private:
  bool intact_ = true;
};

/// Puts a value in a variable while this lives.
template <class Value>
class Lent : Immovable {
 public:
  Lent(Value& field, std::type_identity_t<Value> value)
      : field_(field), before_(std::exchange(field, value)) {}
  ~Lent() { field_ = before_; }

 private:
  Value& field_;
  Value before_;
};

/// Lets the library reach what its public classes keep private.
struct Internals {
  template <class Public>
  static auto& of(Public& object) {
    return object.internals();
  }
};

}  // namespace conjure::detail
