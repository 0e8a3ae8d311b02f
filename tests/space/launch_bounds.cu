// The tightest launch bounds, which must compile without a warning for every card.
#include "conjure/space/cuda/kernels.cuh"

namespace conjure::detail {

struct ClearOne {
  static constexpr int sums = 0;
  float* out;

  CONJURE_HD static int read(Index /*i*/) { return 0; }

  CONJURE_HD Sums<0> write(Index i, int /*loaded*/) const {
    out[i] = 0;
    return {};
  }
};

template <>
struct Launch<ElementsBy<1>, ClearOne> : LaunchWith<fewest_registers, max_blocks> {};

template __global__ void phase_kernel(CONJURE_GRID_CONSTANT const ElementsBy<1>, ClearOne, Nothing*, Slot*);

}  // namespace conjure::detail
