// The table of preconditioners. The flags, -help, the PETSc plug-in and the tests all read it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/amg/precision.hpp"
#include "conjure/precond/block_jacobi.hpp"
#include "conjure/precond/chebyshev.hpp"
#include "conjure/precond/jacobi.hpp"
#include "conjure/runtime/engine/table.hpp"

namespace conjure::detail {

/// What a preconditioner reads of its matrix. Each includes those before.
enum class Reads : std::uint8_t { nothing, diagonal, blocks, near_null_space };

struct PreconditionerKind {
  const char* name;
  const char* help;
  Reads reads;
  Few<const char*> petsc_types{};  // that it stands in for, which -pc_type takes too
  Few<Flag> flags{};               // read whichever is chosen
  const char* noun = name;
};

/// Calls row(kind, factory) for each preconditioner; the first is the default. A factory gets the
/// `AnyMatrix`, the `PreconditionerChoice` and the near-null vectors.
template <class Row>
CONJURE_COLD void for_each_preconditioner(const Row& row) {
  using Kind = PreconditionerKind;

  row(Kind{"jacobi", "the diagonal", Reads::diagonal, {"jacobi"}},
      [](const auto& a, const auto&...) { return make_jacobi(a); });

  row(Kind{"none", "no preconditioner", Reads::nothing, {"none"}}, [](const auto&...) { return nullptr; });

  row(Kind{"pbjacobi", "the blocks on the diagonal, of -mat_block_size rows", Reads::blocks, {"pbjacobi"}},
      [](const auto& a, const auto& choice, const auto&...) {
        return make_block_jacobi(a, choice.block_size);
      });

  row(Kind{"chebyshev",
           "a polynomial in the Jacobi-preconditioned matrix",
           Reads::diagonal,
           {},
           {Flag{"-pc_chebyshev_degree", default_chebyshev_degree, 1, max_chebyshev_degree, "its degree"}}},
      [](const auto& a, const auto& choice, const auto&...) {
        return make_chebyshev(a, static_cast<int>(choice.flags["-pc_chebyshev_degree"]));
      });

  row(Kind{"amg",
           "algebraic multigrid, for elliptic problems",
           Reads::near_null_space,
           {"gamg", "hypre"},
           {Flag{"-pc_amg_reuse", 0, 0, 1,
                 "keep the coarse levels after new values, until the iterations have grown"},
            Flag{"-pc_amg_precision",
                 0,
                 0,
                 2,
                 "sets the levels' precision under a solve in double",
                 {"auto", "single", "double"}},
            Flag{"-pc_amg_renumber",
                 0,
                 0,
                 2,
                 "numbers the rows anew inside multigrid",
                 {"auto", "always", "never"}}},
           "multigrid"},
      [](const auto& a, const auto& choice, const auto& near_null) {
        return make_amg_in(
            static_cast<AmgPrecision>(choice.flags["-pc_amg_precision"]), choice.may_round,
            static_cast<Renumber>(choice.flags["-pc_amg_renumber"]), a,
            {choice.block_size, {near_null.begin(), near_null.end()}, choice.flags["-pc_amg_reuse"] != 0});
      });
}

CONJURE_COLD inline std::vector<PreconditionerKind> preconditioner_kinds() {
  std::vector<PreconditionerKind> kinds;
  for_each_preconditioner(
      [&](const PreconditionerKind& kind, const auto& /*factory*/) { kinds.push_back(kind); });
  return kinds;
}

/// The row that stands in for a type of PETSc's, if one does.
CONJURE_COLD inline std::optional<PreconditionerKind> stand_in_for(const std::string& petsc_type) {
  for (const PreconditionerKind& kind : preconditioner_kinds()) {
    for (const char* type : kind.petsc_types) {
      if (type == petsc_type) return kind;
    }
  }
  return std::nullopt;
}

/// A row, and what the flags say of it.
struct PreconditionerChoice {
  PreconditionerKind kind;
  FlagValues flags;
  Index block_size;
  bool may_round = false;  // as far as the method goes

  CONJURE_COLD explicit PreconditionerChoice(const Options& options)
      : kind(chosen(options)), block_size(options.integer("-mat_block_size").value_or(1)) {
    for (const PreconditionerKind& any : preconditioner_kinds()) flags.read(options, any.flags);
    if (block_size < 1) fail("-mat_block_size must be at least 1, not ", block_size);
  }

  template <class T, class Space>
  CONJURE_COLD AnyPreconditioner<T> make(const AnyMatrix<T, Space>& a,
                                         const std::vector<Buffer<T>>& near_null) const {
    if (kind.reads > Reads::diagonal ? a.entries() == nullptr
                                     : kind.reads == Reads::diagonal && !a.model().has_diagonal) {
      fail("-pc_type ", kind.name, " needs ",
           kind.reads > Reads::diagonal ? "a stored matrix" : "an operator with diagonal()",
           "; choose -pc_type none, or set a preconditioner or a preconditioning matrix");
    }
    BuiltInPointer<T, Space> made;
    for_each_preconditioner([&](const PreconditionerKind& row, const auto& factory) {
      if (std::string_view(row.name) == kind.name) made = factory(a, *this, near_null);
    });
    return {made};
  }

  CONJURE_COLD static PreconditionerKind chosen(const Options& options) {
    if (const auto same = stand_in_for(lower_case(options.text("-pc_type").value_or("")))) return *same;
    const std::vector<PreconditionerKind> kinds = preconditioner_kinds();
    return *find_kind(kinds, names_of(kinds).read(options, "-pc_type"));
  }
};

}  // namespace conjure::detail
