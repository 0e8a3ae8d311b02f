// What a KSP or a PC of ours works with: an engine for the matrix, and one for its transpose once that is
// asked for.
#pragma once

#include <petsc/private/pcimpl.h>

#include <optional>
#include <string>

#include "conjure/bindings/petsc/flags.hpp"
#include "conjure/bindings/petsc/mirror.hpp"

namespace conjure::detail::petsc {

template <class T>
using ChooseEngine = ChosenEngine<T> (*)(const Mpi&, const Options&);

/// Its calls are collective, but for the last four.
template <class T>
class Engines {
 public:
  Engines(MPI_Comm comm, ChooseEngine<T> choose) : comm_(comm), choose_(choose) {}

  /// For a preconditioner of this kind in place of the PC. An engine reads its flags once, so new ones are
  /// made when they change.
  void configure(Flags flags, const PreconditionerKind& kind, PC pc) {
    PetscInt block_size = 1;
    call(MatGetBlockSize(pc->pmat, &block_size));
    flags.imply("pc_type", kind.name);
    if (kind.reads == Reads::entries && block_size > 1 &&
        (block_size <= max_block_size || std::string_view(kind.name) == "pbjacobi"))
      flags.imply("mat_block_size", text(block_size));
    reads_modes_ = kind.takes_near_null_space;
    reads_fields_ = kind.needs_fields;
    if (flags != flags_) reset();
    flags_ = flags;
  }

  /// Adds the PC's near-null space and structure to the sources.
  Mirror<T>& follow(Sources sources, PC pc, bool transposed, Goal goal) {
    if (reads_modes_) {
      call(MatGetNearNullSpace(pc->pmat, &sources.near_null_space));
      if (sources.near_null_space == nullptr) call(MatGetNearNullSpace(sources.a, &sources.near_null_space));
    }
    if (reads_modes_ || reads_fields_) sources.structure = PcStructure(pc);
    // PETSc's mark of symmetry outlives MatZeroRows, so only the type is trusted.
    const bool turns = transposed && (sources.p != nullptr || !is_of(sources.a, {"sbaij"}));
    std::optional<Mirror<T>>& mirror = mirrors_[turns ? 1 : 0];
    if (!mirror) {
      const Options options = flags_.options();
      std::unique_ptr<Engine<T>> engine = choose_(comm_, options).engine;
      flags_.check_all_read(comm_, options);
      mirror.emplace(comm_, std::move(engine), turns);
    }
    last_ = &*mirror;
    current_[transposed ? 1 : 0] = nullptr;
    mirror->follow(sources, goal);
    return *(current_[transposed ? 1 : 0] = last_);
  }

  void reset() {
    outdate();
    last_ = nullptr;
    for (std::optional<Mirror<T>>& mirror : mirrors_) mirror.reset();
  }

  /// The matrix may have changed.
  void outdate() { current_[0] = current_[1] = nullptr; }
  /// Null unless it has followed since.
  Mirror<T>* current(bool transposed) const { return current_[transposed ? 1 : 0]; }
  std::string description(bool solves) const {
    return last_ != nullptr ? last_->description(solves) : "not set up";
  }

 private:
  MPI_Comm comm_;
  ChooseEngine<T> choose_;
  Flags flags_;
  bool reads_modes_ = false;
  bool reads_fields_ = false;
  std::optional<Mirror<T>> mirrors_[2];
  Mirror<T>* current_[2] = {};
  Mirror<T>* last_ = nullptr;
};

}  // namespace conjure::detail::petsc
