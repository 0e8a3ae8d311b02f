// The table of multigrid's coarsenings.
#pragma once

#include "conjure/core/flags/table.hpp"
#include "conjure/precond/multigrid/coarsening/block_flow.hpp"
#include "conjure/precond/multigrid/coarsening/flow.hpp"
#include "conjure/precond/multigrid/coarsening/nodal.hpp"
#include "conjure/precond/multigrid/coarsening/scalar.hpp"

namespace conjure::detail {

using Coarsenings = Table<CoarseningKind,    //
                          ScalarCoarsening,  //
                          NodalCoarsening,   //
                          FlowCoarsening,    //
                          BlockFlowCoarsening>;

}  // namespace conjure::detail
