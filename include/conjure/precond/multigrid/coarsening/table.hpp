// The table of multigrid's coarsenings.
#pragma once

#include "conjure/core/flags/table.hpp"
#include "conjure/precond/multigrid/coarsening/block_convection.hpp"
#include "conjure/precond/multigrid/coarsening/convection.hpp"
#include "conjure/precond/multigrid/coarsening/nodal.hpp"
#include "conjure/precond/multigrid/coarsening/plain.hpp"
#include "conjure/precond/multigrid/coarsening/scalar.hpp"

namespace conjure::detail {

using Coarsenings = Table<CoarseningKind,        //
                          ScalarCoarsening,      //
                          PlainCoarsening,       //
                          NodalCoarsening,       //
                          ConvectionCoarsening,  //
                          BlockConvectionCoarsening>;

}  // namespace conjure::detail
