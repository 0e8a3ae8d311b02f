// What conjure::compiled holds for GPUs.
#pragma once

#include "conjure/runtime/compiled/distributed_instances.hpp"
#include "conjure/space/cuda.cuh"

#ifdef CONJURE_COMPILED_CUDA

namespace conjure::detail {

CONJURE_SOLVER_INSTANCES(extern, double, Cuda)
CONJURE_SOLVER_INSTANCES(extern, float, Cuda)
CONJURE_DISTRIBUTED_INSTANCES(extern, double, Cuda)
CONJURE_DISTRIBUTED_INSTANCES(extern, float, Cuda)

}  // namespace conjure::detail

#endif
