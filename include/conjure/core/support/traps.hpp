// A caller may run with floating-point traps on, as OpenFOAM and many Fortran codes do. The library lets NaN
// and Inf arise, and reports them itself.
#pragma once

#include <cfenv>
#include <utility>

#include "conjure/core/support/portability.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail {

/// During its life this thread has no traps. Afterwards its environment is as it was, flags included. As a
/// default argument it lasts to the end of the caller's full expression, and so covers `accessor().call()`.
class HeldTraps : Immovable {
 public:
  CONJURE_OUT_OF_LINE HeldTraps() {
    if (callers() != nullptr) return;
    std::feholdexcept(&before_);
    callers() = &before_;
  }

  CONJURE_OUT_OF_LINE ~HeldTraps() {
    if (callers() != &before_) return;
    std::fesetenv(&before_);
    callers() = nullptr;
  }

  /// Inside one, it puts the caller's environment back for a while, since a new thread inherits that.
  class Paused : Immovable {
   public:
    Paused() : callers_(std::exchange(callers(), nullptr)) {
      std::fegetenv(&held_);
      std::fesetenv(callers_);
    }

    ~Paused() {
      std::fesetenv(&held_);
      callers() = callers_;
    }

   private:
    const std::fenv_t* callers_;
    std::fenv_t held_{};
  };

 private:
  static const std::fenv_t*& callers() {
    static thread_local const std::fenv_t* outermost = nullptr;
    return outermost;
  }

  std::fenv_t before_{};
};

}  // namespace conjure::detail
