// `solver conjure;` for OpenFOAM. docs/openfoam.md is its manual.
//
// OpenFOAM's own product gives the first residual and the last, and its own test decides. conjure solves for
// the correction in between, so a patch with a jump is no special case, and the guess need not travel.
#include <algorithm>
#include <cmath>
#include <utility>

#include "field_solver.hpp"
#include "flags.hpp"

namespace conjure::foam {
namespace {

class Solver final : public Foam::lduMatrix::solver {
 public:
  using Foam::lduMatrix::solver::solver;

  const Foam::word& type() const override {
    static const Foam::word name("conjure");
    return name;
  }

  Foam::solverPerformance solve(Foam::scalarField& psi, const Foam::scalarField& source,
                                Foam::direction component) const override {
    if (!matrix_.mesh().hasDb()) {
      FatalIOErrorIn("conjure", controlDict_)
          << "conjure cannot solve a level of GAMG: give it the whole equation"
          << Foam::exit(Foam::FatalIOError);
    }
    const std::string flags = flags_of(controlDict_);
    Foam::scalarField residual(psi.size());
    Foam::scalarField correction(psi.size());
    const auto multiply = [&] { matrix_.Amul(residual, psi, interfaceBouCoeffs_, interfaces_, component); };
    multiply();
    const double scale = normFactor(psi, source, residual, correction);
    const auto subtract_and_measure = [&] {
      Foam::subtract(residual, source, residual);
      return Foam::gSumMag(residual, matrix_.mesh().comm()) / scale;
    };
    const double first = subtract_and_measure();
    matrix_.setResidualField(residual, fieldName_, true);
    if (!std::isfinite(first))
      FatalErrorIn("conjure") << "the equation for " << fieldName_ << " holds NaN or Inf"
                              << Foam::exit(Foam::FatalError);

    Foam::solverPerformance progress(type(), fieldName_, first, first);
    Foam::label& iterations = progress.nIterations();
    double& norm = progress.finalResidual();
    const Foam::label most = std::max(minIter_, maxIter_);
    const double target = std::max(tolerance_, relTol_ * first);
    const auto is_done = [&] {
      return (progress.checkConvergence(tolerance_, relTol_, log_) && iterations >= minIter_) ||
             iterations >= most || norm == 0;
    };
    conjure_solver* handle =
        is_done() ? nullptr : FieldSolvers::of(matrix_.mesh()).prepare(*this, component, flags);
    // The relative tolerance tells conjure how many digits to prepare for. There is a second round only if
    // its residual and OpenFOAM's fall on both sides of the target.
    for (double rtol = 2 * target < first ? target / first : 0.5; !is_done(); rtol = 0) {
      const Foam::label owed = std::max<Foam::label>(minIter_ - iterations, 0);
      check(conjure_set_tolerances(handle, rtol, target, scale, owed, most - iterations), handle, fieldName_);
      const int status = conjure_solve(handle, residual.cdata(), correction.data());
      check(status, handle, fieldName_);
      const auto taken = static_cast<Foam::label>(conjure_iterations(handle));
      iterations += taken;
      psi += correction;
      multiply();
      const double before = std::exchange(norm, subtract_and_measure());
      if (status == CONJURE_OK && (rtol > 0 || norm < 0.9 * before || (owed > 0 && taken > 0))) continue;
      if (status != CONJURE_OK && conjure_relative_residual(handle) > 1e-10)
        WarningIn("conjure") << fieldName_ << " has not converged: " << conjure_last_error(handle)
                             << Foam::endl;
      break;
    }
    matrix_.setResidualField(residual, fieldName_, false);
    return progress;
  }
};

const Foam::lduMatrix::solver::addsymMatrixConstructorToTable<Solver> for_symmetric_matrices("conjure");
const Foam::lduMatrix::solver::addasymMatrixConstructorToTable<Solver> for_others("conjure");

/// The library is loaded before the mesh is read.
[[maybe_unused]] const bool is_starting =
    (conjure_start_gpu(Foam::UPstream::master(Foam::UPstream::commGlobal()) ? 1 : 0), true);

}  // namespace
}  // namespace conjure::foam
