// The table of preconditioners. The flags, -help, the PETSc plug-in and the tests all read it.
#pragma once

#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "conjure/precond/amg.hpp"
#include "conjure/precond/amg/precision.hpp"
#include "conjure/precond/block_jacobi.hpp"
#include "conjure/precond/chebyshev.hpp"
#include "conjure/precond/incomplete.hpp"
#include "conjure/precond/jacobi.hpp"
#include "conjure/runtime/flags/methods.hpp"

namespace conjure::detail {

/// What a preconditioner reads of its matrix. Each includes those before.
enum class Reads : std::uint8_t { nothing, diagonal, blocks, near_null_space };

struct PreconditionerKind {
  const char* name;
  const char* help;
  Reads reads;
  Few<const char*> petsc_types{};  // that it stands in for, which -pc_type takes too
  Few<Flag> flags{};               // read only if it may be chosen
  const char* noun = name;
  bool chooses = false;  // among the others, and so has no factory
};

/// Calls row(kind, factory) for each preconditioner; the first is the default. A factory gets the
/// `AnyMatrix`, the `PreconditionerChoice` and the near-null vectors.
template <class Row>
CONJURE_COLD void for_each_preconditioner(const Row& row) {
  using Kind = PreconditionerKind;

  row(Kind{.name = "auto",
           .help = "the default: chooses by the matrix",
           .reads = Reads::near_null_space,
           .petsc_types = {"conjure"},
           .noun = "own choice",
           .chooses = true},
      [](const auto&...) { return nullptr; });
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

  const Flag order{"-pc_factor_mat_ordering_type", 0, 0, 2, "the order of the sweeps of ilu, icc and sor",
                   {"auto", "natural", "colors"}};
  const Flag shift{"-pc_factor_shift_type", 0, 0, 1, "with none, a zero pivot is an error", {"auto", "none"}};
  const Flag omega{"-pc_sor_omega", 1, 0, 2, "the factor of over-relaxation", {}, true};
  const auto sweeps = [](SweepKind kind) {
    return [kind](const auto& a, const auto& choice, const auto&...) {
      return make_sweeps(a, kind, choice.sweep_options(kind));
    };
  };
  row(Kind{"ilu",
           "incomplete LU with no fill, on each solver rank",
           Reads::blocks,
           {"ilu", "bjacobi", "asm"},
           {order, shift}},
      sweeps(SweepKind::ilu));
  row(Kind{"icc", "the same for symmetric definite matrices", Reads::blocks, {"icc"}, {order, shift}},
      sweeps(SweepKind::icc));
  row(Kind{"sor",
           "a forward and a backward sweep, on each solver rank",
           Reads::blocks,
           {"sor"},
           {order, shift, omega}},
      sweeps(SweepKind::sor));
  row(Kind{"amg",
           "algebraic multigrid, for elliptic problems and flows",
           Reads::near_null_space,
           {"gamg", "hypre", "mg", "ml", "hmg", "amgx"},
           {Flag{"-pc_amg_reuse", 0, 0, 1,
                 "keep the coarse levels after new values, until the iterations have grown"},
            Flag{"-pc_amg_update",
                 0,
                 0,
                 3,
                 "what new values do to the levels",
                 {"auto", "recompute", "keep", "rebuild"}},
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
                 {"auto", "always", "never"}},
            Flag{"-pc_amg_transfers",
                 0,
                 0,
                 2,
                 "the kind of matrix that they are made for",
                 {"auto", "symmetric", "nonsymmetric"}},
            Flag{"-pc_amg_smoother",
                 0,
                 0,
                 5,
                 "of every level",
                 {"auto", "chebyshev", "jacobi", "sor", "ilu", "icc"}},
            Flag{"-pc_amg_cycle", 0, 0, 2, "w visits the coarse levels twice", {"auto", "v", "w"}},
            Flag{"-pc_amg_collect", 0, 0, max_local_size,
                 "a level of at most so many entries moves to one solver rank; 0 chooses"}},
           "multigrid"},
      [](const auto& a, const auto& choice, const auto& near_null) {
        return make_amg_in(
            static_cast<AmgPrecision>(choice.flags["-pc_amg_precision"]), choice.method.allows_rounding,
            choice.scheme(), choice.renewal(), a,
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
  bool has_block_size;  // from a flag
  MethodKind method{};  // that it serves

  CONJURE_COLD explicit PreconditionerChoice(const Options& options)
      : kind(chosen(options)),
        block_size(options.integer("-mat_block_size").value_or(1)),
        has_block_size(options.text("-mat_block_size")) {
    flags.read(options, kind.flags);
    for (const char* candidate : {"ilu", "amg"}) {  // the others that auto takes have no further flags
      if (kind.chooses) flags.read(options, kind_named(preconditioner_kinds(), candidate).flags);
    }
    if (block_size < 1) fail("-mat_block_size must be at least 1, not ", block_size);
  }

  bool finds_block_size() const { return kind.chooses && !has_block_size; }

  /// Rows that must stay together: where the block size is yet to be found, whole nodes of any.
  Index rows_of_node(Index rows) const {
    constexpr Index multiple_of_all = 840;
    static_assert(RowSample::largest_block == 8);
    return finds_block_size() ? std::gcd(rows, multiple_of_all) : block_size;
  }

  SweepOptions sweep_options(SweepKind sweep) const {
    return {block_size, static_cast<SweepOrder>(flags["-pc_factor_mat_ordering_type"]),
            flags["-pc_factor_shift_type"] == 0, sweep == SweepKind::sor ? flags.real("-pc_sor_omega") : 1};
  }

  Renewal renewal() const {
    const bool keeps = !flags.was_given("-pc_amg_update") && flags["-pc_amg_reuse"] != 0;
    return keeps ? Renewal::keep : static_cast<Renewal>(flags["-pc_amg_update"]);
  }

  /// A method that needs a symmetric matrix saves multigrid its probe.
  Scheme scheme() const {
    const auto transfers = static_cast<Transfers>(flags["-pc_amg_transfers"]);
    return {static_cast<Renumber>(flags["-pc_amg_renumber"]),
            transfers == Transfers::automatic && method.needs_symmetry ? Transfers::symmetric : transfers,
            static_cast<Smoothing>(flags["-pc_amg_smoother"]),
            static_cast<CycleShape>(flags["-pc_amg_cycle"]), flags["-pc_amg_collect"]};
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
    return kind_named(kinds, names_of(kinds).read(options, "-pc_type"));
  }
};

}  // namespace conjure::detail
