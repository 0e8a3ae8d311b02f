#include "conjure/runtime/compiled/instances.hpp"

namespace conjure {

CONJURE_FILE_INSTANCES(, double)
CONJURE_FILE_INSTANCES(, float)

}  // namespace conjure
