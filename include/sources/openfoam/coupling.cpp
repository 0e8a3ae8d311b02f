#include "coupling.hpp"

#include <cyclicAMILduInterface.H>
#include <cyclicAMILduInterfaceField.H>
#include <cyclicLduInterfaceField.H>
#include <mapDistribute.H>
#include <processorLduInterfaceField.H>

namespace conjure::foam {
namespace {

using Foam::label;

/// What each face of a patch adds to its cell's row.
class PatchEntries {
 public:
  PatchEntries(Coupling& all, const Foam::labelUList& cells, const Foam::labelList& numbers,
               const Foam::scalarField& coefficients)
      : all_(all), cells_(cells), numbers_(numbers), coefficients_(coefficients) {}

  label faces() const { return cells_.size(); }
  label row_of(label face) const { return numbers_[cells_[face]]; }

  void add(label face, label column, double weight) const {
    all_.rows.push_back(row_of(face));
    all_.columns.push_back(column);
    all_.values.push_back(-coefficients_[face] * weight);
  }

 private:
  Coupling& all_;
  const Foam::labelUList& cells_;
  const Foam::labelList& numbers_;
  const Foam::scalarField& coefficients_;
};

/// A patch that rotates multiplies a component of the other side's values by these.
template <class Field>
Foam::scalarField factors_of(const Field& field, label faces, const Equation& equation) {
  if (!equation.component && field.doTransform()) {
    FatalErrorIn("conjure")
        << "conjure cannot solve for " << equation.name
        << " with type coupled: a patch rotates, so its components have no matrix in common"
        << Foam::exit(Foam::FatalError);
  }
  Foam::scalarField factors(faces, 1.0);
  field.transformCoupleField(factors, equation.component.value_or(0));
  return factors;
}

void add_one_to_one(const PatchEntries& entries, const Foam::labelField& across,
                    const Foam::scalarField& factors) {
  for (label face = 0; face < entries.faces(); ++face) entries.add(face, across[face], factors[face]);
}

/// Collective. A face takes a weighted sum over those that it overlaps, or its own cell if it overlaps too
/// little.
void add_interpolated(const PatchEntries& entries, const Foam::cyclicAMILduInterface& patch,
                      Foam::labelField across, Foam::scalarField factors) {
  const bool owner = patch.owner();
  const Foam::AMIInterpolation& ami = owner ? patch.AMI() : patch.neighbPatch().AMI();
  if (ami.distributed()) {
    const Foam::mapDistribute& map = owner ? ami.tgtMap() : ami.srcMap();
    map.distribute(across);
    map.distribute(factors);
  }
  const Foam::labelListList& overlapped = owner ? ami.srcAddress() : ami.tgtAddress();
  const Foam::scalarListList& weights = owner ? ami.srcWeights() : ami.tgtWeights();
  const Foam::scalarField& sums = owner ? ami.srcWeightsSum() : ami.tgtWeightsSum();
  for (label face = 0; face < entries.faces(); ++face) {
    if (ami.applyLowWeightCorrection() && sums[face] < ami.lowWeightCorrection()) {
      entries.add(face, entries.row_of(face), 1);
      continue;
    }
    for (label k = 0; k < overlapped[face].size(); ++k) {
      const label other = overlapped[face][k];
      entries.add(face, across[other], weights[face][k] * factors[other]);
    }
  }
}

}  // namespace

Coupling read_coupling(const Equation& equation, const Foam::labelList& numbers) {
  constexpr auto overlapping = Foam::UPstream::commsTypes::nonBlocking;
  const label first_request = Foam::UPstream::nRequests();
  for (const Foam::lduInterfaceField* field : equation.patches) {
    if (field != nullptr) field->interface().initInternalFieldTransfer(overlapping, numbers);
  }
  Foam::UPstream::waitRequests(first_request);

  Coupling all;
  for (label patch = 0; patch < static_cast<label>(equation.patches.size()); ++patch) {
    const Foam::lduInterfaceField* field = equation.patches[patch];
    if (field == nullptr) continue;
    const PatchEntries entries(all, equation.mesh.lduAddr().patchAddr(patch), numbers,
                               equation.outside[patch]);
    const auto across = [&] {
      return Foam::labelField(field->interface().internalFieldTransfer(overlapping, numbers));
    };
    if (const auto* processor = dynamic_cast<const Foam::processorLduInterfaceField*>(field)) {
      add_one_to_one(entries, across(), factors_of(*processor, entries.faces(), equation));
    } else if (const auto* cyclic = dynamic_cast<const Foam::cyclicLduInterfaceField*>(field)) {
      add_one_to_one(entries, across(), factors_of(*cyclic, entries.faces(), equation));
    } else if (const auto* ami = dynamic_cast<const Foam::cyclicAMILduInterfaceField*>(field)) {
      const Foam::labelField cells = across();
      add_interpolated(entries, dynamic_cast<const Foam::cyclicAMILduInterface&>(field->interface()), cells,
                       factors_of(*ami, cells.size(), equation));
    } else {
      FatalErrorIn("conjure")
          << "conjure cannot solve for " << equation.name << ": its patch " << patch << " is of the type "
          << field->type() << ", and only processor, cyclic, cyclicAMI and cyclicACMI patches can be coupled"
          << Foam::exit(Foam::FatalError);
    }
  }
  return all;
}

}  // namespace conjure::foam
