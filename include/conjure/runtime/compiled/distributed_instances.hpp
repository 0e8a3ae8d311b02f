// What conjure::compiled holds for several solver ranks. It names no MPI, so any MPI can share these objects.
#pragma once

#include "conjure/runtime/compiled/instances.hpp"
#include "conjure/runtime/engine/distribute.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define CONJURE_DISTRIBUTED_INSTANCES(PREFIX, T, SPACE)                                                    \
  CONJURE_MATRIX_INSTANCES(PREFIX, T, SPACE, DistributedParts)                                             \
  PREFIX template Operand<T, SPACE> distribute_matrix(const SPACE&, const Network&, const MatrixInput<T>&, \
                                                      const FormatOptions&);
// NOLINTEND(bugprone-macro-parentheses)

#ifdef CONJURE_COMPILED

namespace conjure::detail {

CONJURE_DISTRIBUTED_INSTANCES(extern, double, Host)
CONJURE_DISTRIBUTED_INSTANCES(extern, float, Host)

}  // namespace conjure::detail

#endif
