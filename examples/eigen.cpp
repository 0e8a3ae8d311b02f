// Eigenpairs of a symmetric matrix, from a file or a model problem.
#include <iomanip>
#include <iostream>

#include "cli/job.hpp"

namespace {

using conjure::Index;
using example::fail;
using example::text;

constexpr const char* help = R"(finds eigenpairs of A x = lambda x or A x = lambda B x

  -f FILE                        a symmetric A, as Matrix Market or PETSc binary; or
  -problem NAME -n N             laplace2d, poisson3d, diffusion3d or mesh3d, N points a side (32)
  -fB FILE                       a symmetric, positive definite or semidefinite B; with a target, A may be that instead
  -eps_nev K                     the number of pairs, up to 64 (1)
  -eps_smallest_real             the smallest eigenvalues, which is the default; or
  -eps_largest_real              the largest; or
  -eps_target R                  those nearest to R, through the direct solver
  -x0 FILE                       a guess, with a column for each vector
  -eps_tol R                     a residual against its eigenvalue: 1e-6, or 1e-3 in single precision
  -eps_max_it K                  100000
  -eps_monitor                   print each iteration's eigenvalues and residuals
  -o FILE                        write the vectors as the columns of a Matrix Market array
)";

std::string monitor_line(Index iteration, const std::vector<double>& values,
                         const std::vector<double>& residuals) {
  std::string line = text(std::setw(3), iteration, " EPS Values (Residuals)");
  for (std::size_t k = 0; k < values.size(); ++k)
    line += text(" ", std::setprecision(9), values[k], " (", std::scientific, std::setprecision(2),
                 residuals[k], ")");
  return line + "\n";
}

/// A Solver reads the flags of linear solves, so nothing else would report them. Ignoring SLEPc's other parts
/// of the spectrum would answer another question.
void refuse_foreign_flags(const example::Job& job) {
  if (job.dry_run) fail("-dry_run is only for linear solves and products");
  for (const auto& flag : job.options.unused()) {
    for (const char* end : {"-eps_largest_", "-eps_smallest_"}) {
      if (flag.name.starts_with(end) && flag.name != "-eps_largest_real" && flag.name != "-eps_smallest_real")
        fail(flag.name, " is not offered: give -eps_smallest_real, -eps_largest_real or -eps_target");
    }
    for (const char* name :
         {"-ksp_type", "-ksp_rtol", "-ksp_atol", "-ksp_divtol", "-ksp_max_it", "-ksp_min_it",
          "-ksp_converged_maxits", "-ksp_converged_use_initial_residual_norm", "-ksp_residual_scale",
          "-ksp_norm_type", "-ksp_monitor", "-ksp_converged_reason", "-ksp_history", "-ksp_fuse"}) {
      if (flag.name == name) fail(name, " is only for linear solves; -help lists the -eps flags");
    }
  }
}

void read_flags(example::Job& job) {
  refuse_foreign_flags(job);
  example::read_matrix_flags(job);
  const conjure::Options& options = job.options;
  job.mass_file = options.text("-fB");
  conjure::EigenSettings& settings = job.eigen.emplace();
  settings.count = options.integer("-eps_nev").value_or(settings.count);
  if (settings.count < 1 || settings.count > example::max_eigenpairs)
    fail("-eps_nev must be from 1 to ", example::max_eigenpairs, ", not ", settings.count);
  settings.tolerance = options.real("-eps_tol");
  if (const double tolerance = settings.tolerance.value_or(0); tolerance < 0 || tolerance >= 1)
    fail("-eps_tol must be at least 0 and below 1, not ", tolerance);
  settings.max_iterations = options.integer("-eps_max_it").value_or(settings.max_iterations);
  if (settings.max_iterations < 0) fail("-eps_max_it must be at least 0, not ", settings.max_iterations);
  if (options.flag("-eps_largest_real")) settings.which = conjure::Which::largest;
  if (options.flag("-eps_smallest_real") && settings.which == conjure::Which::largest)
    fail("give either -eps_smallest_real or -eps_largest_real");
  settings.target = options.real("-eps_target");
  if (options.flag("-eps_target_magnitude") || options.flag("-eps_target_real"))
    settings.target = settings.target.value_or(0);
  if (settings.target && (options.flag("-eps_smallest_real") || options.flag("-eps_largest_real")))
    fail("give either -eps_target or an end of the spectrum");
  job.guess_file = options.text("-x0");
  settings.use_guess = job.guess_file.has_value();
  if (!options.flag("-eps_monitor")) return;
  settings.monitor = [&out = job.json ? std::cerr : std::cout](const auto&... now) {
    out << monitor_line(now...);
  };
}

void print(const example::Job& /*job*/, const example::Report& report) {
  const conjure::Result& result = report.result;
  std::cout << report.rows << " rows, " << report.nonzeros << " nonzeros, as " << report.format << " on "
            << report.space << "\n"
            << (result.converged ? "Converged (" : "Did not converge (") << to_string(result.reason)
            << ") in " << result.iterations << " iterations\n"
            << " k           eigenvalue  residual\n";
  for (std::size_t k = 0; k < report.eigenvalues.size(); ++k) {
    std::cout << text(std::setw(2), k, std::scientific, std::setprecision(12), std::setw(21),
                      report.eigenvalues[k], std::setprecision(2), std::setw(10), report.residuals[k], "\n");
  }
  if (result.reason == conjure::Reason::converged_atol)
    std::cout
        << "An eigenvalue that is not well above its residual is zero to rounding: its digits mean nothing\n";
  std::cout << "Set-up " << report.setup_seconds << " s, solve " << report.solve_seconds << " s\n";
}

}  // namespace

int main(int argc, char** argv) {
  return example::run({"eigen", help, read_flags, print, false}, argc, argv);
}
