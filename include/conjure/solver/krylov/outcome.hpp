// What passes between the loops around a method, beyond the caller's settings and result.
#pragma once

#include "conjure/solver/krylov/driver.hpp"

namespace conjure::detail {

/// When a solve gives up before its limit, since another choice may do better. 0 is never.
struct Allowance {
  Index patience = 0;  // the iterations in which the residual must halve
  double pace = 0;     // the iterations for each digit that is asked for, beyond a few
  Company company{};   // for the method's first run
};

/// A result, and what only the library needs to know of it.
struct Outcome {
  Result result;
  double rtol = 0;            // that was asked for, relative to b
  double digits = 0;          // by which the residual has fallen
  double shortfall = 0;       // the tested norm over its target
  double scale = 1;           // of the residual, which a converged solve leaves in the workspace
  bool met_rounding = false;  // it failed only since the tolerance is beyond the precision
  bool came_near = false;     // so near that rounding may fall out better in another way
};

}  // namespace conjure::detail
