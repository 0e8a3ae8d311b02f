// What multigrid does with new values, for made-up counts of iterations.
#include <conjure/precond/multigrid/reuse.hpp>

#include "support/catch.hpp"

namespace test {
namespace {

using conjure::AmgUpdate;

/// Of 50 steps, those that keep the levels, where a solve takes 20 iterations and `growth` more for each step
/// that they have been kept.
int steps_that_keep(AmgUpdate policy, conjure::Index growth) {
  conjure::detail::ReusePlan plan(policy, true);
  int kept = 0;
  conjure::Index age = 0;
  for (int step = 0; step < 50; ++step) {
    const AmgUpdate way = step == 0 ? AmgUpdate::rebuild : plan.choose({});
    plan.did(way);
    age = way == AmgUpdate::keep ? age + 1 : 0;
    kept += way == AmgUpdate::keep ? 1 : 0;
    plan.note({true, conjure::Reason::converged_rtol, 20 + growth * age}, 8);
  }
  return kept;
}

}  // namespace

TEST_CASE("levels are kept while that pays, and a policy that fails at once backs off") {
  CHECK(steps_that_keep(AmgUpdate::automatic, 0) == 49);
  CHECK(steps_that_keep(AmgUpdate::automatic, 150) == 3);
  CHECK(steps_that_keep(AmgUpdate::keep, 150) == 3);
  const int wearing = steps_that_keep(AmgUpdate::automatic, 1);
  CHECK((wearing >= 38 && wearing <= 45));  // the best cycle has 4 to 6 steps
  CHECK(steps_that_keep(AmgUpdate::recompute, 0) == 0);
}

}  // namespace test
