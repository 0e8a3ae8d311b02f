// A solve without a matrix: -u'' = 1 on (0, 1) with u = 0 at both ends, whose solution is x (1 - x) / 2.
// For a GPU, return a conjure::Cuda from space(), and launch a kernel on its stream() in apply().
#include <conjure/conjure.hpp>
#include <iostream>
#include <vector>

struct SecondDifference {
  using value_type = double;
  conjure::Host host;
  conjure::Index n;

  const conjure::Host& space() const { return host; }
  conjure::Index rows() const { return n; }

  void apply(conjure::View<const double> x, conjure::View<double> y) const {
    const auto per_h = static_cast<double>(n + 1);
    for (conjure::Index i = 0; i < n; ++i) {
      y[i] = (2 * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < n ? x[i + 1] : 0)) * per_h * per_h;
    }
  }
};

int main() try {
  const SecondDifference a{conjure::Host(), 99};
  const std::vector<double> b(99, 1);
  std::vector<double> u(99);
  const conjure::Result result = conjure::Cg(a).solve(b, u, {.rtol = 1e-10});
  std::cout << "u(0.5) = " << u[49] << " after " << result.iterations << " iterations\n";
  return result.converged ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
