// Times the product of any matrix, square or not, with a vector of ones.
#include <iostream>

#include "cli/job.hpp"

namespace {

constexpr const char* help = R"(times y = A x

  -f FILE                        A, as Matrix Market or PETSc binary; or
  -problem NAME -n N             laplace2d, poisson3d, diffusion3d, mesh3d or flow3d, N points a side (32)
  -its K                         the number of products (100)
  -o FILE                        write A times a vector of ones as a Matrix Market array
)";

void read_flags(example::Job& job) {
  example::read_matrix_flags(job);
  job.products = job.options.integer("-its").value_or(100);
  if (job.products < 1) example::fail("-its must be at least 1, not ", job.products);
}

void print(const example::Job& job, const example::Report& report) {
  const double each = report.solve_seconds / static_cast<double>(job.products);
  std::cout << report.rows << " rows, " << report.nonzeros << " nonzeros, as " << report.format << " on "
            << report.space << "\n"
            << job.products << " products, " << each * 1e6 << " us each, "
            << 2e-9 * static_cast<double>(report.nonzeros) / each << " GFlop/s\n";
  if (const auto& times = report.product_times) {
    std::cout << report.solver_ranks << " solver ranks, transport " << times->transport << ": product "
              << times->kernels * 1e6 << " us, pack " << times->pack * 1e6 << " us, transfer "
              << times->transfer * 1e6 << " us, wait " << times->wait() * 1e6 << " us\n";
  }
}

}  // namespace

int main(int argc, char** argv) { return example::run({"spmv", help, read_flags, print}, argc, argv); }
