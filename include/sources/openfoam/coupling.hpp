// The entries that OpenFOAM keeps outside its matrix, at coupled patches, as triplets with global indices.
#pragma once

#include <vector>

#include "equation.hpp"

namespace conjure::foam {

struct Coupling {
  std::vector<Foam::label> rows;
  std::vector<Foam::label> columns;
  std::vector<double> values;
};

/// Collective. `numbers` has each cell's global one. A patch of an unknown kind is a fatal error.
Coupling read_coupling(const Equation& equation, const Foam::labelList& numbers);

}  // namespace conjure::foam
