// The table of preconditioners. The flags, -help, the PETSc plug-in and the tests all read it.
#pragma once

#include <optional>
#include <string>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/ams.hpp"
#include "conjure/precond/block_jacobi.hpp"
#include "conjure/precond/chebyshev.hpp"
#include "conjure/precond/cpr.hpp"
#include "conjure/precond/direct.hpp"
#include "conjure/precond/fieldsplit.hpp"
#include "conjure/precond/incomplete.hpp"
#include "conjure/precond/jacobi.hpp"
#include "conjure/precond/jacobi_sweeps.hpp"
#include "conjure/precond/matched.hpp"

namespace conjure::detail {

/// runtime/automatic/ puts another row in its place.
struct AutomaticRow : WithoutFlags {
  static constexpr PreconditionerKind kind{.name = "auto",
                                           .help = "the default: chooses by the matrix",
                                           .reads = Reads::entries,
                                           .petsc_types = "conjure",
                                           .takes_near_null_space = true,
                                           .needs_room = true,
                                           .chooses = true,
                                           .finds_nodes = true,
                                           .noun = "own choice"};
  static std::nullptr_t make(const auto&... /*any*/) {
    fail("-pc_type auto chooses for a solver, and not inside another preconditioner");
  }
};

struct IdentityRow : WithoutFlags {
  static constexpr PreconditionerKind kind{"none", "no preconditioner", Reads::nothing, "none"};
  static std::nullptr_t make(const auto&... /*any*/) { return nullptr; }
};

struct Preconditioners : Table<PreconditionerKind,  //
                               AutomaticRow,        //
                               JacobiRow,           //
                               IdentityRow,         //
                               BlockJacobiRow,      //
                               ChebyshevRow,        //
                               JacobiSweepsRow,     //
                               IluRow,              //
                               IccRow,              //
                               SorRow,              //
                               LuRow,               //
                               CholeskyRow,         //
                               MatchedRow,          //
                               AmgRow,              //
                               FieldSplitRow,       //
                               CprRow,              //
                               AmsRow> {
  /// The row that stands in for a type of PETSc's, if one does.
  CONJURE_COLD static std::optional<PreconditionerKind> stand_in_for(const std::string& petsc_type) {
    for (const PreconditionerKind& kind : kinds()) {
      if (!petsc_type.empty() &&
          text(" ", kind.petsc_types, " ").find(text(" ", petsc_type, " ")) != std::string::npos)
        return kind;
    }
    return std::nullopt;
  }
};

/// Of -pc_type.
CONJURE_COLD inline PreconditionerChoice read_preconditioner(FlagBinder& flags) {
  PreconditionerChoice choice;
  choice.bind(flags, AutomaticRow::kind.name);
  return choice;
}

}  // namespace conjure::detail
