// The flags that a Solver reads.
#pragma once

#include "conjure/matrix/formats/table.hpp"
#include "conjure/runtime/flags/methods.hpp"
#include "conjure/precond/registry/table.hpp"
#include "conjure/solver/vectors/projected_guess.hpp"

namespace conjure::detail {

struct Choices {
  Options options;
  FormatOptions matrix;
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
  int guess_size = 0;  // the solutions that a projected guess keeps

  CONJURE_COLD explicit Choices(const Options& given)
      : options(given),
        matrix{{options.flag("-mat_compress", true)}, WordList{format_names()}.read(options, "-mat_type")},
        preconditioner(options),
        method(options),
        constant_null_space(options.flag("-ksp_constant_null_space")),
        monitor(options.flag("-ksp_monitor")),
        converged_reason(options.flag("-ksp_converged_reason")),
        view(options.flag("-ksp_view")),
        options_left(options.flag("-options_left")),
        log_view(options.flag("-log_view")),
        progress(options.flag("-ksp_progress")),
        history_file(options.text("-ksp_history")) {
    const auto at_least = [](const char* name, auto value, int least) {
      if (value && *value < least) fail(name, " must be at least ", least, ", not ", *value);
      return value;
    };
    const auto real = [&](const char* name, int least) { return at_least(name, options.real(name), least); };
    settings.rtol = real("-ksp_rtol", 0);
    settings.atol = real("-ksp_atol", 0).value_or(settings.atol);
    if (const auto divtol = real("-ksp_divtol", 1)) settings.divtol = given_divtol(*divtol);
    settings.max_iterations =
        at_least("-ksp_max_it", options.integer("-ksp_max_it"), 0).value_or(settings.max_iterations);
    settings.norm = options.choice<Norm>("-ksp_norm_type", {{"auto", Norm::automatic},
                                                            {"unpreconditioned", Norm::unpreconditioned},
                                                            {"preconditioned", Norm::preconditioned},
                                                            {"natural", Norm::natural}});
    settings.use_guess = options.flag("-ksp_initial_guess_nonzero", true);
    if (WordList{{"none", "fischer"}}.place(options, "-ksp_guess_type") > 0) {
      const Flag size{"-ksp_guess_size", 6, 1, most_differences, ""};
      guess_size = static_cast<int>(size.read(options).value_or(static_cast<double>(size.otherwise)));
    }
    method.adjust(options, settings);
    preconditioner.method = method.kind;
  }

  bool chooses() const { return preconditioner.kind.chooses || method.is_free; }

  /// The ranks may differ in their formats, and in what they print. Each solve compares its settings.
  CONJURE_COLD Terms terms() const {
    Terms all;
    all.add("-ksp_type", method.is_free ? "auto" : method.kind.name)
        .add("-ksp_pc_side", side_name(method.side))
        .add("-ksp_fuse", method.fused);
    method.flags.add_to(all);
    all.add("-pc_type", preconditioner.kind.name)
        .add("-mat_block_size",
             preconditioner.finds_block_size() ? "not given" : text(preconditioner.block_size));
    preconditioner.flags.add_to(all);
    return all.add("the size of -ksp_guess_type fischer", guess_size)
        .add("-ksp_constant_null_space", constant_null_space)
        .add("-log_view", log_view);
  }
};

}  // namespace conjure::detail
