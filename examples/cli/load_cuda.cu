#include <conjure/cuda.cuh>

#include "cli/load.hpp"

namespace example {

template conjure::detail::Assembled<double> load<double, conjure::Cuda>(const Job&,
                                                                        const conjure::detail::AnyMemory&);
template conjure::detail::Assembled<float> load<float, conjure::Cuda>(const Job&,
                                                                      const conjure::detail::AnyMemory&);

}  // namespace example
