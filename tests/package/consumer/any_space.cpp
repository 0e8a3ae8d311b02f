#include <conjure/conjure.hpp>
#include <iostream>

// Plain C++ that takes a GPU at run time. The answer is (1, 2).
int main(int argc, char** argv) try {
  conjure::Solver<double, conjure::AnySpace> solver(conjure::Options(argc, argv));
  solver.assemble(conjure::Coo<double>{2, 2, {0, 0, 1, 1}, {0, 1, 0, 1}, {4, 1, 1, 3}});
  std::vector<double> x(2);
  const conjure::Result result = solver.solve(std::vector<double>{6, 7}, x);
  std::cout << (solver.uses_gpu() ? "cuda: " : "host: ") << (result.converged ? "converged" : result.message)
            << " " << x[0] << " " << x[1] << "\n";
} catch (const std::exception& error) {
  std::cout << "error: " << error.what() << "\n";
}
