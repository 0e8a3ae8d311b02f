// What a row of the table of preconditioners says, and what it is given to make its own.
#pragma once

#include <functional>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/core/flags/table.hpp"
#include "conjure/matrix/assembly/input.hpp"
#include "conjure/precond/registry/built_in.hpp"
#include "conjure/precond/registry/structure.hpp"

namespace conjure::detail {

/// The ranks must agree on every flag that has been bound.
CONJURE_COLD inline Terms& add_notes(Terms& terms, const FlagBinder& flags) {
  for (const FlagBinder::Note& note : flags.notes()) terms.add(note.name, note.value);
  return terms;
}

/// What a preconditioner needs of its matrix. Each includes those before.
enum class Reads : std::uint8_t { nothing, diagonal, entries };

struct PreconditionerKind {
  const char* name;
  const char* help;
  Reads reads;
  const char* petsc_types = "";  // that it stands in for, between spaces; -pc_type takes them too
  bool takes_near_null_space = false;
  bool needs_room = false;    // its set-up takes far more memory than it keeps
  bool rounds = false;        // to single precision, for a method that allows it
  bool chooses = false;       // among the others, and is never made itself
  bool is_exact = false;      // but for rounding, so that a method only refines its answer
  bool is_one_sided = false;  // and so not symmetric, unless its method needs that
  bool finds_nodes = false;   // where no block size is given
  bool needs_fields = false;  // several, or edges: it refuses a plain matrix
  const char* noun = name;
};

/// What a preconditioner may rely on in the method that it serves.
struct MethodFacts {
  bool needs_symmetry = false;
  /// It converges as fast with a preconditioner that is linear only up to single precision.
  bool allows_rounding = false;
  /// Its solves are watched, and a preconditioner that proves slow is made again within them.
  bool is_watched = false;
  double digits = 0;  // that the first of those asks for
};

template <class T, class Space>
struct OwnMatrix {
  AnyMatrix<T, Space> matrix;
  std::function<void(const ValueParts<T>&)> update_values;
};

/// Collective. Stores a square matrix on the solver's ranks, in the format that suits it.
template <class T, class Space>
using StoreMatrix = std::function<OwnMatrix<T, Space>(const MatrixInput<T>&)>;

template <class T, class Space>
struct PreconditionerInput {
  AnyMatrix<T, Space> matrix;
  Index block_size = 1;
  std::vector<View<const T>> near_null_space{};
  MethodFacts method{};
  bool has_null_space = false;  // that the caller has given
  Structure<T> structure{};
  StoreMatrix<T, Space> store{};
  StoreMatrix<T, Space> store_alone{};  // on this rank, and not collective
};

/// A preconditioner as its flags describe it. One that makes others has one of these in its settings for
/// each, and binds it under a prefix. `Rows` is the table, which is complete only after all its rows.
template <class Rows>
class PreconditionerChoiceIn : public Choice<Rows, PreconditionerKind> {
  using Base = Choice<Rows, PreconditionerKind>;

 public:
  using Base::kind;

  /// Binds -pc_type, whose default is given, and the flags of that type.
  CONJURE_COLD void bind(FlagBinder& flags, const char* otherwise) {
    std::string name = kind.name != nullptr ? kind.name : otherwise;
    const auto stand_in = Rows::stand_in_for(flags.peek("-pc_type"));
    flags.word("-pc_type", name, Rows::names(), "the preconditioner", stand_in ? stand_in->name : nullptr);
    this->choose(name);
    this->bind_row(flags, kind.name);
  }

  /// Collective.
  template <class T, class Space>  // NOLINTNEXTLINE(misc-no-recursion)
  CONJURE_COLD AnyPreconditioner<T> make(const PreconditionerInput<T, Space>& input) const {
    const AnyMatrix<T, Space>& a = input.matrix;
    const bool needs_entries = kind.reads == Reads::entries;
    if (needs_entries ? a.entries() == nullptr : kind.reads == Reads::diagonal && !a.model().has_diagonal) {
      fail("-pc_type ", kind.name, " needs ",
           needs_entries ? "a stored matrix" : "an operator with diagonal()",
           "; choose -pc_type none, or set a preconditioner or a preconditioning matrix");
    }
    return {this->template make_row<BuiltInPointer<T, Space>>(input)};
  }
};

struct Preconditioners;
using PreconditionerChoice = PreconditionerChoiceIn<Preconditioners>;

}  // namespace conjure::detail
