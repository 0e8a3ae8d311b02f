// What lasts from solve to solve, while OpenFOAM makes its solver object anew for each: a conjure solver for
// each field, and the pattern that a mesh's fields share.
#pragma once

#include <conjure/conjure.h>
#include <regIOobject.H>

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "coupling.hpp"

namespace conjure::foam {

/// It lives in the mesh's registry. Its calls are collective.
class FieldSolvers final : public Foam::regIOobject {
 public:
  static FieldSolvers& of(const Foam::lduMesh& mesh);

  explicit FieldSolvers(const Foam::IOobject& place) : Foam::regIOobject(place) {}
  bool writeData(Foam::Ostream& /*file*/) const override { return true; }

  /// The solver of this field with these flags, which then holds the equation's matrix. Bad flags or values
  /// are a fatal error.
  conjure_solver* prepare(const Equation& equation, const std::string& flags);

 private:
  struct FieldSolver {
    std::unique_ptr<conjure_solver, void (*)(conjure_solver*)> handle{nullptr, conjure_destroy};
    long pattern = 0;  // that it has assembled; 0 for none
  };

  Coupling follow_mesh(const Equation& equation);
  int assemble(conjure_solver* solver, const std::vector<double>& values) const;

  std::map<std::pair<std::string, std::string>, FieldSolver> solvers_;  // by field and flags
  long pattern_ = 0;                                                    // counts the changes of the next four
  Foam::labelList numbers_;                                             // of the cells, over all ranks
  Foam::labelList owners_;                                              // of the faces
  Foam::labelList neighbours_;
  Coupling coupling_;
};

/// Ends the program with the solver's message if the status is an error.
void check(int status, const conjure_solver* solver, const Foam::word& field);

}  // namespace conjure::foam
