#include "conjure/runtime/compiled/distributed_instances.hpp"

namespace conjure::detail {

CONJURE_SOLVER_INSTANCES(, double, Host)
CONJURE_DISTRIBUTED_INSTANCES(, double, Host)
CONJURE_CHOICE_INSTANCE(, double, Host, Self)

}  // namespace conjure::detail
