#include "conjure/comm/transports/cuda_choice.cuh"
#include "conjure/runtime/compiled/mpi_instances.hpp"

namespace conjure::detail {

CONJURE_ENGINE_INSTANCE(, double, Cuda, Mpi)
CONJURE_ENGINE_INSTANCE(, float, Cuda, Mpi)
CONJURE_CHOICE_INSTANCE(, double, Cuda, Mpi)
CONJURE_CHOICE_INSTANCE(, float, Cuda, Mpi)

}  // namespace conjure::detail
