#include "field_solver.hpp"

#include <globalIndex.H>
#include <objectRegistry.H>

#include <algorithm>
#include <array>

namespace conjure::foam {
namespace {

/// A vector's components share the name of their field.
std::string field_of(const Equation& equation) {
  const Foam::objectRegistry& registry = equation.mesh.thisDb();
  const std::string& name = equation.name;
  for (std::size_t letters = 0; letters <= 2 && letters < name.size(); ++letters) {
    if (registry.found(name.substr(0, name.size() - letters))) return name.substr(0, name.size() - letters);
  }
  return name;
}

/// OpenFOAM numbers its communicators, and tells their ranks in the world.
int create(conjure_solver** solver, Foam::label comm, const std::string& flags) {
  if (!Foam::UPstream::parRun()) return conjure_create(solver, flags.c_str());
  std::vector<int> ranks;
  for (const int rank : Foam::UPstream::allProcs(comm))
    ranks.push_back(Foam::UPstream::baseProcNo(comm, rank));
  MPI_Group world{};
  MPI_Group group{};
  MPI_Comm theirs{};
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, static_cast<int>(ranks.size()), ranks.data(), &group);
  MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &theirs);
  const int status = conjure_create_mpi(solver, theirs, flags.c_str());
  MPI_Comm_free(&theirs);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return status;
}

bool same(const Foam::labelUList& a, const Foam::labelUList& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

}  // namespace

void check(int status, const conjure_solver* solver, const Foam::word& field) {
  if (status != CONJURE_ERROR) return;
  FatalErrorIn("conjure") << "conjure cannot solve for " << field << ": " << conjure_last_error(solver)
                          << Foam::exit(Foam::FatalError);
}

FieldSolvers& FieldSolvers::of(const Foam::lduMesh& mesh) {
  const Foam::objectRegistry& registry = mesh.thisDb();
  const Foam::word name = "conjure:" + mesh.type();
  if (auto* found = registry.getObjectPtr<FieldSolvers>(name)) return *found;
  return store(std::make_unique<FieldSolvers>(Foam::IOobject(name, registry.instance(), registry)));
}

Coupling FieldSolvers::follow_mesh(const Equation& equation) {
  const Foam::lduAddressing& mesh = equation.mesh.lduAddr();
  const Foam::label comm = equation.mesh.comm();
  const Foam::label first = Foam::globalIndex::calcOffset(mesh.size(), comm, true);
  const bool renumbered = numbers_.size() != mesh.size() || (!numbers_.empty() && numbers_[0] != first);
  if (renumbered) numbers_ = Foam::identity(mesh.size(), first);
  Coupling now = read_coupling(equation, numbers_);
  const bool changed = pattern_ == 0 || renumbered || now.rows != coupling_.rows ||
                       now.columns != coupling_.columns || !same(owners_, mesh.lowerAddr()) ||
                       !same(neighbours_, mesh.upperAddr());
  if (Foam::returnReduceOr(changed, comm)) {
    ++pattern_;
    owners_ = mesh.lowerAddr();
    neighbours_ = mesh.upperAddr();
    coupling_ = {now.rows, now.columns, {}};
  }
  return now;
}

/// In the order of the values: the diagonal, the upper triangle, the lower one and the coupling.
int FieldSolvers::assemble(conjure_solver* solver, const std::vector<double>& values) const {
  const auto indices = [&](const Foam::labelList& upper, const Foam::labelList& lower,
                           const std::vector<Foam::label>& coupled) {
    std::vector<Foam::label> all(numbers_.begin(), numbers_.end());
    all.reserve(values.size());
    for (const Foam::label cell : upper) all.push_back(numbers_[cell]);
    for (const Foam::label cell : lower) all.push_back(numbers_[cell]);
    all.insert(all.end(), coupled.begin(), coupled.end());
    return all;
  };
#if WM_LABEL_SIZE == 64
  const auto assemble_triplets = conjure_assemble_coo64;
#else
  const auto assemble_triplets = conjure_assemble_coo32;
#endif
  return assemble_triplets(solver, numbers_.size(), static_cast<int64_t>(values.size()),
                           indices(owners_, neighbours_, coupling_.rows).data(),
                           indices(neighbours_, owners_, coupling_.columns).data(), values.data(), 0);
}

conjure_solver* FieldSolvers::prepare(const Equation& equation, const std::string& flags) {
  FieldSolver& field = solvers_[{field_of(equation), flags}];
  if (!field.handle) {
    conjure_solver* made = nullptr;
    const int status = create(&made, equation.mesh.comm(), flags);
    field.handle.reset(made);
    check(status, made, equation.name);
  }
  conjure_solver* solver = field.handle.get();

  const Coupling coupling = follow_mesh(equation);
  const std::array parts{equation.diagonal, equation.upper, equation.lower, coupling.values.data()};
  const std::array<int64_t, 4> sizes{numbers_.size(), owners_.size(), owners_.size(),
                                     static_cast<int64_t>(coupling.values.size())};
  if (field.pattern == pattern_) {
    check(conjure_update_values_in_parts(solver, parts.size(), parts.data(), sizes.data()), solver,
          equation.name);
    return solver;
  }

  std::vector<double> values;
  for (std::size_t k = 0; k < parts.size(); ++k) values.insert(values.end(), parts[k], parts[k] + sizes[k]);
  // Other flags may have put a solver into another space.
  const auto model = std::find_if(solvers_.begin(), solvers_.end(), [&](const auto& other) {
    return other.second.pattern == pattern_ && other.first.second == flags;
  });
  check(model != solvers_.end() ? conjure_assemble_like(solver, model->second.handle.get(), values.data())
                                : assemble(solver, values),
        solver, equation.name);
  field.pattern = pattern_;
  return solver;
}

}  // namespace conjure::foam
