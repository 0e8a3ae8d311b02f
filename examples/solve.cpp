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
  -fields FILE                   the field of each row, from 0, unless fieldsplit is to find them
  -coordinates FILE              x, y and z of each node, whose rigid motions amg keeps on its coarse levels; the
                                 dimension is -mat_block_size, or is found. Or those of the gradient's vertices
  -components FILE               the axis of each row's unknown, or -1; the coordinates are then a row for each
  -gradient FILE                 for ams: a row for each edge, with -1 and 1 in the columns of its vertices
)";

void read_flags(example::Job& job) {
  example::read_matrix_flags(job);
  job.rhs_file = job.options.text("-rhs");
  job.guess_file = job.options.text("-x0");
  job.coordinates_file = job.options.text("-coordinates");
  job.fields_file = job.options.text("-fields");
  job.components_file = job.options.text("-components");
  job.gradient_file = job.options.text("-gradient");
  if ((job.components_file || job.gradient_file) && !job.coordinates_file)
    example::fail(job.gradient_file ? "-gradient" : "-components", " needs -coordinates");
  if (job.components_file && job.gradient_file)
    example::fail("-components are of nodes, and -gradient of edges: give one");
  if (job.dry_run && (job.coordinates_file || job.fields_file))
    example::fail("-dry_run cannot estimate the memory with -coordinates or -fields");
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
