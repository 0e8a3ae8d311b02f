// The flags that a Solver reads.
#pragma once

#include <numeric>

#include "conjure/matrix/formats/table.hpp"
#include "conjure/precond/registry/table.hpp"
#include "conjure/runtime/flags/methods.hpp"
#include "conjure/solver/vectors/projected_guess.hpp"

namespace conjure::detail {

struct Choices {
  Options options;
  FlagBinder flags;  // of the method and the preconditioner
  FormatOptions matrix;
  std::optional<Index> block_size;
  PreconditionerChoice preconditioner;
  MethodChoice method;
  Settings settings;
  bool constant_null_space;
  bool monitor;
  bool converged_reason;
  bool view;
  bool options_left;
  bool log_view;
  bool progress;
  std::optional<std::string> history_file;
  std::optional<double> eigen_target;
  bool may_choose_direct = false;
  Index guess_size = 0;  // the solutions that a projected guess keeps

  CONJURE_COLD explicit Choices(const Options& given)
      : options(given),
        flags(given),
        matrix{{options.flag("-mat_compress", true)}, read_word(options, "-mat_type", format_names())},
        block_size(options.integer("-mat_block_size")),
        preconditioner(read_preconditioner(flags)),
        method(options, flags),
        constant_null_space(options.flag("-ksp_constant_null_space")),
        monitor(options.flag("-ksp_monitor")),
        converged_reason(options.flag("-ksp_converged_reason")),
        view(options.flag("-ksp_view")),
        options_left(options.flag("-options_left")),
        log_view(options.flag("-log_view")),
        progress(options.flag("-ksp_progress")),
        history_file(options.text("-ksp_history")),
        eigen_target(options.real("-eps_target")) {
    const auto at_least = [](const char* name, auto value, int least) {
      if (value && *value < least) fail(name, " must be at least ", least, ", not ", *value);
      return value;
    };
    const auto real = [&](const char* name, int least) { return at_least(name, options.real(name), least); };
    at_least("-mat_block_size", block_size, 1);
    settings.rtol = real("-ksp_rtol", 0);
    settings.atol = real("-ksp_atol", 0).value_or(settings.atol);
    settings.divtol = real("-ksp_divtol", 1);
    settings.max_iterations =
        at_least("-ksp_max_it", options.integer("-ksp_max_it"), 0).value_or(settings.max_iterations);
    settings.min_iterations = at_least("-ksp_min_it", options.integer("-ksp_min_it"), 0).value_or(0);
    settings.accepts_limit = options.flag("-ksp_converged_maxits");
    settings.relative_to_first = options.flag("-ksp_converged_use_initial_residual_norm");
    settings.residual_scale = options.real("-ksp_residual_scale").value_or(1);
    if (settings.residual_scale <= 0)
      fail("-ksp_residual_scale must be above 0, not ", settings.residual_scale);
    settings.norm = options.choice<Norm>("-ksp_norm_type", {{"auto", Norm::automatic},
                                                            {"unpreconditioned", Norm::unpreconditioned},
                                                            {"preconditioned", Norm::preconditioned},
                                                            {"natural", Norm::natural},
                                                            {"one", Norm::one}});
    settings.use_guess = options.flag("-ksp_initial_guess_nonzero", true);
    if (read_word(options, "-ksp_guess_type", {"none", "fischer"}) == "fischer")
      flags.integer("-ksp_guess_size", guess_size = usual_differences, 1, most_differences, "");
    method.adjust(options, settings);
    may_choose_direct = preconditioner.kind.chooses && options.flag("-pc_auto_direct", true);
    for (const char* candidate :
         {"ilu", "amg", "jacobi_sweeps"}) {  // the others that auto takes have no further flags
      if (preconditioner.kind.chooses) preconditioner.bind_row(flags, candidate);
    }
  }

  bool chooses() const { return preconditioner.kind.chooses || method.is_free; }

  bool asks_to_iterate() const { return !method.is_free || tunes_preconditioner(); }

  /// Whether there are flags for one that auto may choose.
  bool tunes_preconditioner() const {
    return std::ranges::any_of(flags.notes(), [](const FlagBinder::Note& each) {
      return each.given && each.name.starts_with("-pc_") && each.name != "-pc_type";
    });
  }

  bool finds_block_size() const { return preconditioner.kind.chooses && !block_size; }

  /// Rows that must stay together: where the block size is yet to be found, whole nodes of any.
  Index rows_of_node(Index rows) const {
    constexpr Index multiple_of_all = 840;
    static_assert(RowSample::largest_block == 8);
    return preconditioner.kind.finds_nodes && !block_size ? std::gcd(rows, multiple_of_all)
                                                          : block_size.value_or(1);
  }

  /// The ranks may differ in their formats, and in what they print. Each solve compares its settings.
  CONJURE_COLD Terms terms() const {
    Terms all;
    all.add("-ksp_type", method.is_free ? "auto" : method.kind.name)
        .add("-ksp_pc_side", side_name(method.side))
        .add("-ksp_fuse", method.fused)
        .add("-pc_type", preconditioner.kind.name)
        .add("-pc_auto_direct", may_choose_direct)
        .add("-eps_target", eigen_target ? text(std::setprecision(17), *eigen_target) : "not given")
        .add("-mat_block_size", finds_block_size() ? "not given" : text(block_size.value_or(1)))
        .add("the size of -ksp_guess_type fischer", guess_size);
    return add_notes(all, flags)
        .add("-ksp_constant_null_space", constant_null_space)
        .add("-log_view", log_view);
  }
};

}  // namespace conjure::detail
