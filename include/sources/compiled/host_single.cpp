#include "conjure/runtime/compiled/distributed_instances.hpp"

namespace conjure::detail {

CONJURE_SOLVER_INSTANCES(, float, Host)
CONJURE_DISTRIBUTED_INSTANCES(, float, Host)
CONJURE_CHOICE_INSTANCE(, float, Host, Self)

}  // namespace conjure::detail
