// The border with PETSc: its error codes become exceptions on the way in, and the reverse on the way out.
#pragma once

#include <petscksp.h>

#include <exception>
#include <sstream>
#include <string>

#include "conjure/core/error.hpp"
#include "conjure/core/support/traps.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail::petsc {

/// An error that PETSc has already reported.
struct Reported {
  PetscErrorCode code;
};

/// A request that cannot be honoured.
class Unsupported : public Error {
 public:
  using Error::Error;
};

inline void call(PetscErrorCode code) {
  if (code != 0) throw Reported{code};
}

/// All ranks must refuse, or none.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Unsupported(text(parts...));
}

inline bool is_true(PetscBool value) { return value != PETSC_FALSE; }

template <class Handle>
PetscObject object(Handle handle) {
  return reinterpret_cast<PetscObject>(handle);
}

template <class Handle>
MPI_Comm comm_of(Handle handle) {
  return PetscObjectComm(object(handle));
}

/// Holds one reference.
template <class Handle, PetscErrorCode (*Destroy)(Handle*)>
class Owned : Immovable {
 public:
  Owned() = default;
  ~Owned() { static_cast<void>(Destroy(&handle_)); }

  operator Handle() const { return handle_; }

  /// For a call that makes a new one.
  Handle* out() {
    call(Destroy(&handle_));
    return &handle_;
  }

 private:
  Handle handle_ = nullptr;
};

using OwnedMat = Owned<Mat, MatDestroy>;
using OwnedVec = Owned<Vec, VecDestroy>;

template <class Handle>
std::string type_of(Handle handle) {
  const char* type = nullptr;
  call(PetscObjectGetType(object(handle), &type));
  return type != nullptr ? type : "unset";
}

/// Lets PETSc's callbacks find our state from its object, which does not own it.
template <class Handle>
void attach(Handle handle, void* state) {
  Owned<PetscContainer, PetscContainerDestroy> container;
  call(PetscContainerCreate(PETSC_COMM_SELF, container.out()));
  call(PetscContainerSetPointer(container, state));
  call(PetscObjectCompose(object(handle), "conjure", object(PetscContainer{container})));
}

template <class State, class Handle>
State& attached(Handle handle) {
  PetscObject container = nullptr;
  void* state = nullptr;
  call(PetscObjectQuery(object(handle), "conjure", &container));
  call(PetscContainerGetPointer(reinterpret_cast<PetscContainer>(container), &state));
  return *static_cast<State*>(state);
}

/// Unlike its address, never that of an earlier object. 0 for a null handle.
template <class Handle>
PetscObjectId id_of(Handle handle) {
  PetscObjectId id = 0;
  if (handle != nullptr) call(PetscObjectGetId(object(handle), &id));
  return id;
}

inline Mat operator_of(KSP ksp) {
  Mat a = nullptr;
  call(KSPGetOperators(ksp, &a, nullptr));
  return a;
}

/// Collective.
inline double length_of(Vec v, NormType type = NORM_2) {
  PetscReal norm = 0;
  call(VecNorm(v, type, &norm));
  return norm;
}

/// Collective.
inline bool on_any_rank(MPI_Comm comm, bool here) {
  int any = here ? 1 : 0;
  if (MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, comm) != MPI_SUCCESS)
    fail("MPI_Allreduce failed");
  return any != 0;
}

/// Runs the body of a function that PETSc calls. `name` stands for it in PETSc's traceback.
PetscErrorCode guarded(MPI_Comm comm, const char* name, const auto& work) noexcept {
  const auto raise = [&](MPI_Comm ranks, PetscErrorCode code, const char* cause) {
    return PetscError(ranks, __LINE__, name, __FILE__, code, PETSC_ERROR_INITIAL, "conjure: %s", cause);
  };
  const HeldTraps held;
  try {
    work();
    return {};
  } catch (const Reported& error) {
    return PetscError(PETSC_COMM_SELF, __LINE__, name, __FILE__, error.code, PETSC_ERROR_REPEAT, " ");
  } catch (const Unsupported& error) {
    return raise(comm, PETSC_ERR_SUP, error.what());
  } catch (const Error& error) {
    return raise(comm, PETSC_ERR_LIB, error.what());
  } catch (const std::exception& error) {  // may be this rank's alone
    return raise(PETSC_COMM_SELF, PETSC_ERR_LIB, error.what());
  } catch (...) {
    return raise(PETSC_COMM_SELF, PETSC_ERR_LIB, "an exception of an unknown type");
  }
}

/// Each line at the viewer's indentation. Viewers of other kinds than text get nothing.
inline void print(PetscViewer viewer, const std::string& lines) {
  PetscBool ascii = PETSC_FALSE;
  call(PetscObjectTypeCompare(object(viewer), PETSCVIEWERASCII, &ascii));
  std::istringstream in(lines);
  for (std::string line; is_true(ascii) && std::getline(in, line);)
    call(PetscViewerASCIIPrintf(viewer, "  %s\n", line.c_str()));
}

}  // namespace conjure::detail::petsc
