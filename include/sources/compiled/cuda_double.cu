#include "conjure/runtime/compiled/cuda_instances.cuh"

namespace conjure::detail {

CONJURE_SOLVER_INSTANCES(, double, Cuda)
CONJURE_DISTRIBUTED_INSTANCES(, double, Cuda)
CONJURE_CHOICE_INSTANCE(, double, Cuda, Self)
template void start_gpu<Cuda>(bool);

}  // namespace conjure::detail
