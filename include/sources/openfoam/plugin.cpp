// `solver conjure;` for OpenFOAM. docs/openfoam.md is its manual.
#include <LduMatrix.H>

#include "corrections.hpp"

namespace conjure::foam {
namespace {

/// For a scalar, or one component.
class Segregated final : public Corrections<Foam::lduMatrix::solver, Foam::scalar> {
 public:
  using Corrections::Corrections;

  Foam::solverPerformance solve(Field& psi, const Field& source, Foam::direction component) const override {
    return correct(
        equation_of(fieldName_, matrix_, interfaces_, interfaceBouCoeffs_, component), psi, source,
        [&](Field& product) { matrix_.Amul(product, psi, interfaceBouCoeffs_, interfaces_, component); },
        [&](const Field& product, Field& spare) { return normFactor(psi, source, product, spare); },
        [&](const Field& residual, bool is_first) {
          matrix_.setResidualField(residual, fieldName_, is_first);
        });
  }
};

template <class Type>
using CoupledBase = typename Foam::LduMatrix<Type, Foam::scalar, Foam::scalar>::solver;

/// Under `type coupled`, all components have one matrix.
template <class Type>
class Coupled final : public Corrections<CoupledBase<Type>, Type> {
  using Field = Foam::Field<Type>;

 public:
  using Corrections<CoupledBase<Type>, Type>::Corrections;

  Foam::SolverPerformance<Type> solve(Field& psi) const override {
    const auto& a = this->matrix_;
    return this->correct(
        equation_of(this->fieldName_, a, a.interfaces(), a.interfacesUpper(), std::nullopt), psi, a.source(),
        [&](Field& product) { a.Amul(product, psi); },
        [&](const Field& product, Field& spare) { return this->normFactor(psi, product, spare); },
        [](const Field& /*residual*/, bool /*is_first*/) {});
  }
};

template <class Solver>
struct Registered {
  typename Solver::template addsymMatrixConstructorToTable<Solver> for_symmetric_matrices{"conjure"};
  typename Solver::template addasymMatrixConstructorToTable<Solver> for_others{"conjure"};
};

const Registered<Segregated> segregated;
const Registered<Coupled<Foam::scalar>> scalars;
const Registered<Coupled<Foam::vector>> vectors;
const Registered<Coupled<Foam::symmTensor>> stresses;

/// The library is loaded before the mesh is read.
[[maybe_unused]] const bool is_starting =
    (conjure_start_gpu(Foam::UPstream::master(Foam::UPstream::commGlobal()) ? 1 : 0), true);

}  // namespace
}  // namespace conjure::foam
