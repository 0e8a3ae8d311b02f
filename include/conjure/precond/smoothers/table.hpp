// The table of multigrid's smoothers.
#pragma once

#include "conjure/core/flags/table.hpp"
#include "conjure/precond/smoothers/polynomial.hpp"
#include "conjure/precond/smoothers/sweep_smoother.hpp"

namespace conjure::detail {

using Smoothers = Table<SmootherKind,                      //
                        PolynomialSmootherRow<true>,       //
                        PolynomialSmootherRow<false>,      //
                        SweepSmootherRow<SweepKind::sor>,  //
                        SweepSmootherRow<SweepKind::ilu>,  //
                        SweepSmootherRow<SweepKind::icc>>;

}  // namespace conjure::detail
