#include "conjure/runtime/compiled/mpi_instances.hpp"

namespace conjure::detail {

CONJURE_MPI_INSTANCES(, double)
CONJURE_MPI_INSTANCES(, float)

}  // namespace conjure::detail
