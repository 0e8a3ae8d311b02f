// Implicit steps of the heat equation in an insulated rod whose conductivity grows with its temperature. The
// pattern is assembled once; each step gives new values, and starts from the last step's answer.
#include <conjure/conjure.hpp>
#include <iostream>
#include <numeric>
#include <vector>

namespace {

/// I + dt K(u), element by element. Entries that repeat add up.
conjure::Coo<double> step_matrix(const std::vector<double>& u, double dt) {
  const auto n = std::ssize(u);
  conjure::Coo<double> a{n, n};
  for (conjure::Index i = 0; i < n; ++i) a.add(i, i, 1);
  for (conjure::Index i = 0; i + 1 < n; ++i) {
    const auto left = static_cast<std::size_t>(i);
    const double k = dt * (1 + (u[left] + u[left + 1]) / 2);
    a.add(i, i, k);
    a.add(i, i + 1, -k);
    a.add(i + 1, i, -k);
    a.add(i + 1, i + 1, k);
  }
  return a;
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr double dt = 10;
  std::vector<double> u(200);
  u[100] = 100;

  const conjure::Options options(argc, argv);
  conjure::Solver<double, conjure::Host> solver(options);  // or conjure::Cuda
  for (const auto& flag : options.unused())
    std::cerr << "warning: nothing reads " << flag.name << " " << flag.value << "\n";
  solver.assemble(step_matrix(u, dt));
  for (int step = 1; step <= 5; ++step) {
    const std::vector<double> before = u;
    const conjure::Result result = solver.solve(before, u);
    if (!result.converged) {
      std::cerr << result.message << "\n";
      return 1;
    }
    std::cout << "step " << step << ": " << result.iterations << " iterations, peak " << u[100] << ", heat "
              << std::accumulate(u.begin(), u.end(), 0.0) << "\n";
    solver.update_values(step_matrix(u, dt).values);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
