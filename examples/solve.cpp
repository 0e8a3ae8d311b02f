// Solves any system, from a file or a model problem.
#include <iostream>

#include "cli/job.hpp"

namespace {

constexpr const char* help = R"(solves A x = b

  -f FILE                        A, as Matrix Market, PETSc binary, AmgX's or hypre's text, or triplets; or
  -problem NAME -n N             laplace2d, poisson3d, diffusion3d, mesh3d or flow3d, N points a side (32)
  -rhs FILE                      b, or a column for each of several; the default is A times a vector of ones
  -x0 FILE                       the initial guess; the default is zero
  -o FILE                        write x as a Matrix Market array
  -coordinates FILE              a coordinate for each row, whose rigid motions amg keeps on its coarse
                                 levels; the dimension is -mat_block_size, which -pc_type auto finds
)";

void read_flags(example::Job& job) {
  example::read_matrix_flags(job);
  job.rhs_file = job.options.text("-rhs");
  job.guess_file = job.options.text("-x0");
  job.coordinates_file = job.options.text("-coordinates");
  if (!job.coordinates_file) return;
  if (!example::finds_block_size(job.options))
    example::check_dimension(job.options.integer("-mat_block_size").value_or(1));
  if (job.dry_run) example::fail("-dry_run cannot estimate the memory with -coordinates");
}

void print(const example::Job& /*job*/, const example::Report& report) {
  const conjure::Result& result = report.result;
  std::cout << report.rows << " rows, " << report.nonzeros << " nonzeros, as " << report.format << " on "
            << report.space << "\n"
            << (result.converged ? "Converged (" : "Did not converge (") << to_string(result.reason)
            << ") in " << result.iterations << " iterations, relative residual " << result.relative_residual;
  if (result.inconsistency > 0)
    std::cout << " without the share " << result.inconsistency << " of b that lies in the null space";
  if (report.error_norm) std::cout << ", error norm " << *report.error_norm;
  std::cout << "\nSet-up " << report.setup_seconds << " s, solve " << report.solve_seconds << " s\n";
}

}  // namespace

int main(int argc, char** argv) { return example::run({"solve", help, read_flags, print}, argc, argv); }
