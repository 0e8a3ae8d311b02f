// What a program tells its PC of the unknowns: coordinates, a gradient and index sets. PETSc passes the first
// two to the PC's type, and does not give them back. So they are kept with the PC, for whatever stands in for
// it.
#pragma once

#include <petsc/private/pcimpl.h>

#include <algorithm>
#include <vector>

#include "conjure/bindings/petsc/arrays.hpp"
#include "conjure/runtime/engine/gradient.hpp"

namespace conjure::detail::petsc {

/// Null for what has not been given. The vectors are this rank's alone, and the last two have the dimension
/// as their block size.
struct PcStructure {
  Vec fields = nullptr;  // of each row
  Mat gradient = nullptr;
  Vec ends = nullptr;  // of each edge, if the gradient is of the lowest order
  Vec coordinates = nullptr;
  Vec tangents = nullptr;

  PcStructure() = default;

  explicit PcStructure(PC pc)
      : fields(kept<Vec>(pc, "conjure_fields")),
        gradient(kept<Mat>(pc, "conjure_gradient")),
        ends(kept<Vec>(pc, "conjure_ends")),
        coordinates(kept<Vec>(pc, "conjure_coordinates")),
        tangents(kept<Vec>(pc, "conjure_tangents")) {}

  bool has_edges() const { return ends != nullptr && (tangents != nullptr || coordinates != nullptr); }

 private:
  template <class Handle>
  static Handle kept(PC pc, const char* name) {
    PetscObject found = nullptr;
    call(PetscObjectQuery(object(pc), name, &found));
    return reinterpret_cast<Handle>(found);
  }
};

/// With the block size 0, the PC forgets what it has under this name.
template <class T>
void keep(PC pc, const char* name, const auto* values, Index count, PetscInt block_size) {
  OwnedVec copy;
  if (block_size > 0) {
    call(VecCreateSeq(PETSC_COMM_SELF, static_cast<PetscInt>(count), copy.out()));
    std::transform(values, values + count, Elements<T>(copy).view().data(),
                   [](auto each) { return static_cast<T>(each); });
    call(VecSetBlockSize(copy, block_size));
  }
  call(PetscObjectCompose(object(pc), name, object(Vec{copy})));
}

template <class T>
std::vector<Index> whole_numbers(Vec kept) {
  const Elements<const T> elements(kept);
  return {elements.view().data(), elements.view().data() + elements.view().size()};
}

/// A vector for each axis, as one array with the axes of a row together.
template <class T>
std::vector<T> interleaved(const std::vector<Vec>& axes) {
  std::vector<T> all;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const Elements<const T> along(axes[axis]);
    all.resize(axes.size() * static_cast<std::size_t>(along.view().size()));
    for (std::size_t k = axis; k < all.size(); k += axes.size())
      all[k] = along.view().data()[k / axes.size()];
  }
  return all;
}

/// Collective. The gradients of the coordinates.
template <class T>
std::vector<T> tangents_of(Mat gradient, Vec coordinates) {
  PetscInt dimension = 0;
  call(VecGetBlockSize(coordinates, &dimension));
  const Elements<const T> at(coordinates);
  PetscInt vertices = 0;
  call(MatGetLocalSize(gradient, nullptr, &vertices));
  if (on_any_rank(comm_of(gradient), at.view().size() != dimension * vertices))
    fail("PCSetCoordinates must give each rank's vertices, which are its columns of the discrete gradient");
  OwnedVec along;
  call(MatCreateVecs(gradient, along.out(), nullptr));
  std::vector<OwnedVec> axes(static_cast<std::size_t>(dimension));
  for (Index axis = 0; OwnedVec & tangent : axes) {
    {
      const Elements<T> elements(along);
      for (Index k = 0; k < vertices; ++k) elements.view().data()[k] = at.view().data()[k * dimension + axis];
    }
    call(MatCreateVecs(gradient, nullptr, tangent.out()));
    call(MatMult(gradient, along, tangent));
    ++axis;
  }
  return interleaved<T>({axes.begin(), axes.end()});
}

/// One of the functions that PETSc looks up in a PC. `Call::take` comes before the type's own.
template <class Call, class... Arguments>
struct Listener {
  using Function = PetscErrorCode (*)(PC, Arguments...);

  static void install(PC pc) {
    const std::string name = text(Call::name, "_C");
    Function original = nullptr;
    call(PetscObjectQueryFunction(object(pc), name.c_str(), &original));
    if (original == hear) return;
    call(PetscObjectComposeFunction(object(pc), Call::name, original));
    call(PetscObjectComposeFunction(object(pc), name.c_str(), Function{hear}));
  }

  static PetscErrorCode hear(PC pc, Arguments... arguments) {
    return guarded(comm_of(pc), Call::name, [&] {
      Call::take(pc, arguments...);
      Function original = nullptr;
      call(PetscObjectQueryFunction(object(pc), Call::name, &original));
      if (original != nullptr) call(original(pc, arguments...));
    });
  }
};

template <class T>
struct SetCoordinates {
  static constexpr const char* name = "PCSetCoordinates";

  static void take(PC pc, PetscInt dimension, PetscInt nodes, const PetscReal* coordinates) {
    const bool given = coordinates != nullptr || nodes == 0;  // GAMG takes null for none
    keep<T>(pc, "conjure_coordinates", coordinates, Index{dimension} * nodes, given ? dimension : 0);
  }
};

template <class T>
struct SetTangents {
  static constexpr const char* name = "PCHYPRESetEdgeConstantVectors";

  static void take(PC pc, Vec x, Vec y, Vec z) {
    const std::vector<T> all = interleaved<T>(z != nullptr ? std::vector{x, y, z} : std::vector{x, y});
    keep<T>(pc, "conjure_tangents", all.data(), std::ssize(all), z != nullptr ? 3 : 2);
  }
};

template <class T>
struct SetGradient {
  static constexpr const char* name = "PCHYPRESetDiscreteGradient";

  static void take(PC pc, Mat gradient) {
    PetscInt first = 0;
    PetscInt last = 0;
    PetscInt vertices = 0;
    call(MatGetOwnershipRange(gradient, &first, &last));
    call(MatGetSize(gradient, nullptr, &vertices));
    Coo<T> own;
    for (PetscInt row = first; row < last; ++row) {
      PetscInt count = 0;
      const PetscInt* columns = nullptr;
      const T* values = nullptr;
      call(MatGetRow(gradient, row, &count, &columns, &values));
      for (PetscInt k = 0; k < count; ++k) own.add(row, columns[k], values[k]);
      call(MatRestoreRow(gradient, row, &count, &columns, &values));
    }
    std::vector<Index> ends;
    const std::string objection = attempt([&] {
      ends = ends_of<T>({own.row_indices, own.column_indices, own.values, 0, {}, 0}, {first, last - first},
                        vertices);
    });
    keep<T>(pc, "conjure_ends", ends.data(), std::ssize(ends),
            on_any_rank(comm_of(pc), !objection.empty()) ? 0 : 2);
    call(PetscObjectCompose(object(pc), "conjure_gradient", object(gradient)));
  }
};

/// Until the PC gets another type.
template <class T>
void keep_structure(PC pc) {
  Listener<SetCoordinates<T>, PetscInt, PetscInt, PetscReal*>::install(pc);
  Listener<SetGradient<T>, Mat>::install(pc);
  Listener<SetTangents<T>, Vec, Vec, Vec>::install(pc);
}

/// A program often gives hypre its gradient before the KSP has a type, so every such PC keeps it.
template <class T>
PetscErrorCode keep_structure_of_hypre() {
  if constexpr (std::same_as<T, double>) {
    static PetscErrorCode (*original)(PC) = nullptr;
    PetscCall(PCInitializePackage());
    if (original == nullptr) PetscCall(PetscFunctionListFind(PCList, PCHYPRE, &original));
    if (original == nullptr) return {};
    return PCRegister(PCHYPRE, [](PC pc) {
      return guarded(comm_of(pc), "PCCreate_HYPRE", [&] {
        call(original(pc));
        keep_structure<T>(pc);
      });
    });
  }
  return {};
}

/// Collective. Keeps the fields of a PC of type fieldsplit, if its index sets name each rank's own rows.
/// PETSc tells their number only after the set-up, so they are asked for until it refuses.
template <class T>
void keep_fields(PC pc) {
  PetscInt first = 0;
  PetscInt last = 0;
  call(MatGetOwnershipRange(pc->pmat, &first, &last));
  std::vector<IS> sets;
  call(PetscPushErrorHandler(PetscReturnErrorHandler, nullptr));
  for (IS set = nullptr;
       PCFieldSplitGetISByIndex(pc, static_cast<PetscInt>(sets.size()), &set) == 0 && set != nullptr;)
    sets.push_back(set);
  call(PetscPopErrorHandler());
  HostArray<Index> fields(last - first, std::ssize(sets));  // PETSc makes one more of the rest
  bool fits = !sets.empty();
  for (Index field = 0; IS set : sets) {
    PetscInt count = 0;
    const PetscInt* rows = nullptr;
    call(ISGetLocalSize(set, &count));
    call(ISGetIndices(set, &rows));
    for (PetscInt k = 0; k < count && (fits = fits && rows[k] >= first && rows[k] < last); ++k)
      fields[rows[k] - first] = field;
    call(ISRestoreIndices(set, &rows));
    ++field;
  }
  keep<T>(pc, "conjure_fields", fields.data(), last - first, on_any_rank(comm_of(pc), !fits) ? 0 : 1);
}

}  // namespace conjure::detail::petsc
