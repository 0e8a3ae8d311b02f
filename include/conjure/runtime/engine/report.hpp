// The lines that flags ask for. Those that PETSc has too keep its form, because users' scripts read them.
#pragma once

#include <iomanip>
#include <string>
#include <vector>

#include "conjure/core/options.hpp"
#include "conjure/solver/eigen_result.hpp"

namespace conjure::detail {

inline std::string monitor_line(Index iteration, double norm) {
  return text(std::setw(3), iteration, " KSP Residual norm ", std::scientific, std::setprecision(12), norm,
              "\n");
}

CONJURE_COLD inline std::string reason_line(const Result& result) {
  return text("  Linear solve ", result.converged ? "converged" : "did not converge", " due to ",
              to_string(result.reason), " iterations ", result.iterations, "\n");
}

/// Those of several columns also have their numbers, from 0.
CONJURE_COLD inline std::string history_lines(const std::vector<std::vector<double>>& columns) {
  const bool several = columns.size() > 1;
  std::string lines = several ? "iteration,residual_norm,column\n" : "iteration,residual_norm\n";
  for (std::size_t column = 0; column < columns.size(); ++column) {
    for (std::size_t k = 0; k < columns[column].size(); ++k)
      lines +=
          text(k, ',', std::setprecision(17), columns[column][k], several ? text(',', column) : "", '\n');
  }
  return lines;
}

CONJURE_COLD inline std::string options_left_lines(const Options& options) {
  std::string lines;
  for (const Options::Unused& flag : options.unused()) {
    if (flag.name.empty()) continue;
    lines += text("Option left: name:", flag.name,
                  flag.value.empty() ? " (no value)" : " value: " + flag.value, " source: command line\n");
    if (!flag.nearest.empty()) lines += text("  did you mean ", flag.nearest, "?\n");
  }
  return lines;
}

CONJURE_COLD inline std::string eigen_lines(const EigenSettings& settings, double tolerance, bool with_mass) {
  return text("EPS Object:\n  type: ",
              settings.target ? "lanczos, shifted and inverted by the direct solver on the host" : "lobpcg",
              "\n  problem: A x = lambda ", with_mass ? "B x" : "x", ", the ", settings.count,
              settings.target                     ? text(" nearest to ", *settings.target)
              : settings.which == Which::smallest ? " smallest"
                                                  : " largest",
              "\n  tolerance: relative ", tolerance, ", at most ", settings.max_iterations, " iterations\n");
}

}  // namespace conjure::detail
