#include "conjure/runtime/compiled/cuda_instances.cuh"

namespace conjure::detail {

CONJURE_SOLVER_INSTANCES(, float, Cuda)
CONJURE_DISTRIBUTED_INSTANCES(, float, Cuda)
CONJURE_CHOICE_INSTANCE(, float, Cuda, Self)

}  // namespace conjure::detail
