// An equation's matrix, from either of OpenFOAM's two classes for one.
#pragma once

#include <lduMatrix.H>

#include <optional>
#include <vector>

namespace conjure::foam {

/// It borrows everything.
struct Equation {
  const Foam::word& name;
  const Foam::lduMesh& mesh;
  const double* diagonal;
  const double* upper;
  const double* lower;                                   // the upper triangle again, if it is symmetric
  std::vector<const Foam::lduInterfaceField*> patches;   // null where one is not coupled
  const Foam::FieldField<Foam::Field, double>& outside;  // each patch's coefficients
  std::optional<Foam::direction> component;              // none if the matrix serves them all
};

template <class Matrix, class Patches>
Equation equation_of(const Foam::word& name, const Matrix& matrix, const Patches& patches,
                     const Foam::FieldField<Foam::Field, double>& outside,
                     std::optional<Foam::direction> component) {
  Equation made{
      name,    matrix.mesh(), matrix.diag().cdata(), matrix.upper().cdata(), matrix.lower().cdata(), {},
      outside, component};
  for (Foam::label k = 0; k < patches.size(); ++k) made.patches.push_back(patches.get(k));
  return made;
}

}  // namespace conjure::foam
