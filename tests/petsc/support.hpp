// Systems, solves and checks for a program that knows only PETSc.
#pragma once

#include <petscksp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace test {

inline int failures = 0;
inline std::string context;      // printed with a failure
inline std::string added_flags;  // for every KSP of type conjure

inline void expect(bool holds, const char* claim, int line) {
  if (holds) return;
  ++failures;
  std::cerr << "line " << line << ": " << claim << " is false, in " << context << "\n";
}

#define EXPECT(...) test::expect(__VA_ARGS__, #__VA_ARGS__, __LINE__)

inline void must(PetscErrorCode code) {
  if (code == 0) return;
  std::cerr << "PETSc failed in " << context << "\n";
  MPI_Abort(PETSC_COMM_WORLD, 1);
}

inline int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

inline int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

inline bool says(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return true;
  std::cerr << "'" << part << "' is not in '" << text << "'\n";
  return false;
}

template <class Handle, PetscErrorCode (*Destroy)(Handle*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  Owned(Owned&&) = delete;
  Owned& operator=(Owned&&) = delete;
  ~Owned() { must(Destroy(&handle_)); }

  operator Handle() const { return handle_; }
  Handle* out() { return &handle_; }

 private:
  Handle handle_ = nullptr;
};

using OwnedVec = Owned<Vec, VecDestroy>;
using OwnedMat = Owned<Mat, MatDestroy>;
using OwnedNullSpace = Owned<MatNullSpace, MatNullSpaceDestroy>;

inline void fill(Vec v, double frequency) {
  PetscInt first = 0;
  PetscInt last = 0;
  must(VecGetOwnershipRange(v, &first, &last));
  for (PetscInt i = first; i < last; ++i)
    must(VecSetValue(v, i, 0.3 + std::sin(frequency * static_cast<double>(i)), INSERT_VALUES));
  must(VecAssemblyBegin(v));
  must(VecAssemblyEnd(v));
}

inline void assemble(Mat a) {
  must(MatAssemblyBegin(a, MAT_FINAL_ASSEMBLY));
  must(MatAssemblyEnd(a, MAT_FINAL_ASSEMBLY));
}

/// ‖x − y‖ / ‖y‖.
inline double distance(Vec x, Vec y) {
  OwnedVec difference;
  double apart = 0;
  double length = 0;
  must(VecDuplicate(x, difference.out()));
  must(VecWAXPY(difference, -1, x, y));
  must(VecNorm(difference, NORM_2, &apart));
  must(VecNorm(y, NORM_2, &length));
  return apart / length;
}

struct Shape {
  MPI_Comm comm = PETSC_COMM_WORLD;
  PetscInt side = 8;
  PetscInt own_rows = PETSC_DECIDE;
  PetscInt block_size = 1;
  const char* type = MATAIJ;
  double shift = 0.5;  // without it the matrix is singular
  double wind = 0;     // with it, not symmetric
};

/// Diffusion on a square grid with varying coefficients, so that Jacobi and the choice of norm matter.
struct System {
  MPI_Comm comm;
  OwnedMat a;
  OwnedVec b;

  explicit System(const Shape& shape = {}) : comm(shape.comm) {
    const PetscInt n = shape.side;
    must(MatCreate(comm, a.out()));
    must(MatSetSizes(a, shape.own_rows, shape.own_rows, n * n, n * n));
    must(MatSetBlockSize(a, shape.block_size));
    must(MatSetType(a, shape.type));
    must(MatSetUp(a));
    must(MatSetOption(a, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    for (PetscInt i = 0; rank_in(comm) == 0 && i < n * n; ++i) {
      must(MatSetValue(a, i, i, shape.shift, ADD_VALUES));
      if (i % n > 0) link(i, i - 1, 1 + static_cast<double>(i) / 8, shape.wind);
      if (i >= n) link(i, i - n, 1 + static_cast<double>(i % 3), 0);
    }
    assemble(a);
    must(MatCreateVecs(a, nullptr, b.out()));
    fill(b, 0.7);
  }

  void link(PetscInt i, PetscInt j, double weight, double wind) const {
    const PetscInt both[] = {i, j};
    const double values[] = {weight + wind, -weight - wind, -weight, weight};
    must(MatSetValues(a, 2, both, 2, both, values, ADD_VALUES));
  }
};

/// Puts flags into the database behind a new prefix, and returns that.
inline std::string prefixed(const std::string& flags) {
  static int count = 0;
  const std::string prefix = "s" + std::to_string(count++) + "_";
  must(PetscOptionsPrefixPush(nullptr, prefix.c_str()));
  must(PetscOptionsInsertString(nullptr, flags.c_str()));
  must(PetscOptionsPrefixPop(nullptr));
  return prefix;
}

inline std::string ours(const std::string& flags = "") {
  return "-ksp_type conjure -pc_type jacobi " + added_flags + " " + flags;
}

inline std::string theirs(const std::string& flags = "") { return "-ksp_type cg -pc_type jacobi " + flags; }

/// A KSP with its own x, which starts as a guess that is not zero.
struct Solve {
  Owned<KSP, KSPDestroy> ksp;
  OwnedVec x;
  Vec b;
  std::string given;
  std::string prefix;

  Solve(const System& system, const std::string& flags) : b(system.b), given(flags), prefix(prefixed(flags)) {
    context = flags;
    must(VecDuplicate(b, x.out()));
    fill(x, 0.2);
    must(KSPCreate(system.comm, ksp.out()));
    must(KSPSetOptionsPrefix(ksp, prefix.c_str()));
    must(KSPSetOperators(ksp, system.a, system.a));
    must(KSPSetResidualHistory(ksp, nullptr, 1000, PETSC_TRUE));
  }

  Solve(const Solve&) = delete;
  Solve& operator=(const Solve&) = delete;
  Solve(Solve&&) = delete;
  Solve& operator=(Solve&&) = delete;

  /// PETSc 3.18 has room for only 512 flags.
  ~Solve() {
    std::istringstream words(given);
    for (std::string word; words >> word;) {
      if (word.size() > 1 && word[0] == '-' && std::isalpha(word[1]) != 0)
        must(PetscOptionsClearValue(nullptr, ("-" + prefix + word.substr(1)).c_str()));
    }
  }

  PetscErrorCode attempt() const {
    PetscCall(KSPSetFromOptions(ksp));
    return KSPSolve(ksp, b, x);
  }

  void run() const { must(attempt()); }

  void run_transposed() const {
    must(KSPSetFromOptions(ksp));
    must(KSPSolveTranspose(ksp, b, x));
  }

  PC pc() const { return get(KSPGetPC); }
  PetscInt iterations() const { return get(KSPGetIterationNumber); }
  KSPConvergedReason reason() const { return get(KSPGetConvergedReason); }
  double norm() const { return get(KSPGetResidualNorm); }

  template <class Value>
  Value get(PetscErrorCode (*getter)(KSP, Value*)) const {
    Value value{};
    must(getter(ksp, &value));
    return value;
  }

  std::vector<double> history() const {
    const double* norms = nullptr;
    PetscInt count = 0;
    must(KSPGetResidualHistory(ksp, &norms, &count));
    return {norms, norms + count};
  }

  /// Whether KSPView prints this. True on ranks that do not print.
  bool shows(const std::string& part) const {
    MPI_Comm comm = PetscObjectComm(reinterpret_cast<PetscObject>(b));
    char* buffer = nullptr;
    std::size_t size = 0;
    FILE* file = open_memstream(&buffer, &size);
    PetscViewer viewer = nullptr;
    must(PetscViewerASCIIOpenWithFILE(comm, file, &viewer));
    must(KSPView(ksp, viewer));
    must(PetscViewerDestroy(&viewer));
    std::fclose(file);
    const bool found = rank_in(comm) != 0 || says(buffer, part);
    std::free(buffer);
    return found;
  }
};

inline bool close(double value, double wanted, double tolerance = 1e-3) {
  return std::abs(value - wanted) <= tolerance * std::abs(wanted);
}

inline void expect_same(const Solve& own, const Solve& reference) {
  EXPECT(own.reason() == reference.reason());
  EXPECT(own.iterations() == reference.iterations());
  EXPECT(close(own.norm(), reference.norm()));
  EXPECT(distance(own.x, reference.x) < 1e-8);
  const std::vector<double> history = own.history();
  const std::vector<double> wanted = reference.history();
  EXPECT(std::equal(history.begin(), history.end(), wanted.begin(), wanted.end(),
                    [](double value, double other) { return close(value, other); }));
}

inline void run_both(const Solve& own, const Solve& reference) {
  own.run();
  reference.run();
  expect_same(own, reference);
}

/// Whether it says that it has converged, and ‖b − A x‖ is within 1e-6 of ‖b‖.
inline bool has_solved(const Solve& solve, Mat a, bool transposed = false) {
  OwnedVec image;
  must(VecDuplicate(solve.b, image.out()));
  must((transposed ? MatMultTranspose : MatMult)(a, solve.x, image));
  return solve.reason() > 0 && distance(image, solve.b) < 1e-6;
}

/// The message of the PETSc error that the call returns; empty if it succeeds.
template <class Call>
std::string error_of(const Call& call) {
  std::string message;
  const auto note = [](MPI_Comm, int, const char*, const char*, PetscErrorCode code, PetscErrorType type,
                       const char* words, void* into) {
    if (type == PETSC_ERROR_INITIAL) *static_cast<std::string*>(into) = words;
    return code;
  };
  must(PetscPushErrorHandler(note, &message));
  const PetscErrorCode code = call();
  must(PetscPopErrorHandler());
  return code != 0 ? message : "";
}

inline std::string error_of(const Solve& solve) {
  return error_of([&] { return solve.attempt(); });
}

}  // namespace test
