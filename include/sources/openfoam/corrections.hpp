// OpenFOAM's own product gives the first residual and the last, and its own test decides. conjure solves for
// the correction in between, so a patch with a jump is no special case, and the guess need not travel.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "field_solver.hpp"
#include "flags.hpp"

namespace conjure::foam {

/// A solver of either of OpenFOAM's kinds, for a field of this type.
template <class Base, class Type>
class Corrections : public Base {
 public:
  using Base::Base;

  const Foam::word& type() const final {
    static const Foam::word name("conjure");
    return name;
  }

 protected:
  using Field = Foam::Field<Type>;

  /// `multiply(product)` takes the present psi. `norm_factor(product, spare)` is OpenFOAM's, and
  /// `show(residual, is_first)` hears of the first and the last.
  template <class Multiply, class NormFactor, class Show>
  Foam::SolverPerformance<Type> correct(const Equation& equation, Field& psi, const Field& source,
                                        const Multiply& multiply, const NormFactor& norm_factor,
                                        const Show& show) const {
    if (!equation.mesh.hasDb()) {
      FatalIOErrorIn("conjure", this->controlDict_)
          << "conjure cannot solve a level of GAMG: give it the whole equation"
          << Foam::exit(Foam::FatalIOError);
    }
    const std::string flags = flags_of(this->controlDict_);
    Field residual(psi.size());
    Field correction(psi.size());
    multiply(residual);
    const Type scale = norm_factor(residual, correction);
    const auto subtract_and_measure = [&] {
      Foam::subtract(residual, source, residual);
      return Type(Foam::cmptDivide(Foam::gSumCmptMag(residual, equation.mesh.comm()), scale));
    };
    const Type first = subtract_and_measure();
    show(residual, true);
    if (!std::isfinite(Foam::cmptAv(first)))
      FatalErrorIn("conjure") << "the equation for " << equation.name << " holds NaN or Inf"
                              << Foam::exit(Foam::FatalError);

    const Type target = Foam::max(this->tolerance_, Foam::cmptMultiply(this->relTol_, first));
    std::vector<Component> open;
    open.reserve(Foam::pTraits<Type>::nComponents);
    for (Foam::direction c = 0; c < Foam::pTraits<Type>::nComponents; ++c)
      open.push_back({c, Foam::component(scale, c), Foam::component(target, c), Foam::component(first, c)});
    Foam::SolverPerformance<Type> progress(type(), equation.name, first, first);
    conjure_solver* handle = nullptr;
    // There is a second round only if conjure's residual and OpenFOAM's fall on both sides of the target.
    for (bool is_first = true; drop_those_done(open); is_first = false) {
      if (is_first) handle = FieldSolvers::of(equation.mesh).prepare(equation, flags);
      const bool owes = set_tolerances(handle, open, is_first);
      add_corrections(handle, open, residual, correction, psi);
      multiply(residual);
      progress.finalResidual() = subtract_and_measure();
      for (std::size_t k = 0; k < open.size(); ++k) {
        Component& each = open[k];
        const int status = conjure_select_column(handle, static_cast<int>(k));
        const auto taken = static_cast<Foam::label>(conjure_iterations(handle));
        Foam::setComponent(progress.nIterations(), each.index) = each.iterations += taken;
        const double before = std::exchange(each.norm, Foam::component(progress.finalResidual(), each.index));
        each.gains = status == CONJURE_OK && (is_first || each.norm < 0.9 * before || (owes && taken > 0));
        if (status != CONJURE_OK && conjure_relative_residual(handle) > 1e-10)
          WarningIn("conjure") << equation.name << " has not converged: " << conjure_last_error(handle)
                               << Foam::endl;
      }
    }
    progress.checkConvergence(this->tolerance_, this->relTol_, this->log_);
    show(residual, false);
    return progress;
  }

 private:
  struct Component {
    Foam::direction index;
    double scale;
    double target;
    double norm;
    Foam::label iterations = 0;
    bool gains = true;
    double weight = 1;  // of its residual, so that one tolerance serves all
  };

  Foam::label most_iterations() const { return std::max(this->minIter_, this->maxIter_); }

  /// Whether any is left.
  bool drop_those_done(std::vector<Component>& open) const {
    const auto is_done = [&](const Component& each) {
      return (each.norm < each.target && each.iterations >= this->minIter_) ||
             each.iterations >= most_iterations() || each.norm == 0 || !each.gains;
    };
    open.erase(std::remove_if(open.begin(), open.end(), is_done), open.end());
    return !open.empty();
  }

  /// The relative tolerance tells conjure how many digits to prepare for. Returns whether minIter counts.
  bool set_tolerances(conjure_solver* handle, std::vector<Component>& open, bool is_first) const {
    const Component strictest = *std::min_element(
        open.begin(), open.end(), [](const Component& a, const Component& b) { return a.target < b.target; });
    double rtol = is_first ? 0.5 : 0;
    Foam::label owed = 0;
    Foam::label left = most_iterations();
    for (Component& each : open) {
      each.weight =
          strictest.scale / each.scale * (strictest.target > 0 ? strictest.target / each.target : 1);
      rtol = std::min(rtol, each.target / each.norm);
      owed = std::max(owed, this->minIter_ - each.iterations);
      left = std::min(left, most_iterations() - each.iterations);
    }
    check(conjure_set_tolerances(handle, rtol, strictest.target, strictest.scale, std::min(owed, left), left),
          handle, this->fieldName_);
    return owed > 0;
  }

  /// The components lie one after the other for it, in the room of the two fields, which both get lost.
  void add_corrections(conjure_solver* handle, const std::vector<Component>& open, Field& residual,
                       Field& spare, Field& psi) const {
    const auto count = static_cast<int>(open.size());
    auto* b = reinterpret_cast<double*>(residual.data());
    auto* x = reinterpret_cast<double*>(spare.data());
    const auto for_each_element = [&](const auto& visit) {
      std::size_t at = 0;
      for (const Component& each : open)
        for (Foam::label cell = 0; cell < psi.size(); ++cell) visit(at++, cell, each);
    };
    if constexpr (Foam::pTraits<Type>::nComponents > 1) {
      std::swap(b, x);
      for_each_element([&](std::size_t at, Foam::label cell, const Component& each) {
        b[at] = each.weight * residual[cell][each.index];
      });
    }
    check(conjure_solve_block(handle, count, b, x), handle, this->fieldName_);
    for_each_element([&](std::size_t at, Foam::label cell, const Component& each) {
      Foam::setComponent(psi[cell], each.index) += x[at] * (1 / each.weight);
    });
  }
};

}  // namespace conjure::foam
