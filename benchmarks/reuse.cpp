// What each -pc_amg_update costs over a sequence of pressure equations: set-up and solve from zero, without
// the update of the values. It takes -n, -steps and a Solver's flags.
#include <chrono>
#include <cmath>
#include <conjure/conjure.hpp>
#include <cstdio>
#include <functional>
#include <vector>

namespace {

using conjure::Index;
using Mobility = std::function<double(double x, double y, double z, double time)>;

/// Finite volumes in a box that is open at the top.
conjure::Coo<double> pressure(Index n, const Mobility& mobility, double time) {
  const auto centre = [&](Index k) { return (static_cast<double>(k % n) + 0.5) / static_cast<double>(n); };
  std::vector<double> of_cell(static_cast<std::size_t>(n * n * n));
  const conjure::View<double> m(of_cell);
  for (Index i = 0; i < m.size(); ++i) m[i] = mobility(centre(i), centre(i / n), centre(i / n / n), time);
  conjure::Coo<double> a{m.size(), m.size()};
  for (Index i = 0; i < m.size(); ++i) {
    double diagonal = i / n / n == n - 1 ? 2 * m[i] : 0;
    for (const Index step : {-n * n, -n, Index{-1}, Index{1}, n, n * n}) {
      if (i / std::abs(step) % n == (step < 0 ? 0 : n - 1)) continue;
      const double coupling = 2 * (m[i] * m[i + step]) / (m[i] + m[i + step]);
      a.add(i, i + step, -coupling);
      diagonal += coupling;
    }
    a.add(i, i, diagonal);
  }
  return a;
}

struct Run {
  const char* policy;
  conjure::Solver<double, conjure::AnySpace> solver;
  double seconds = 0;
  Index iterations = 0;
};

void compare(const char* name, const Mobility& mobility, conjure::Options options) {
  const Index n = options.integer("-n").value_or(100);
  const Index steps = options.integer("-steps").value_or(50);
  if (n < 2 || n > 512 || steps < 1) throw conjure::Error("-n must be from 2 to 512, and -steps positive");
  std::vector<Run> runs;
  options.set("-pc_type", "amg");
  options.set("-ksp_initial_guess_nonzero", "false");
  for (const char* policy : {"keep", "recompute", "rebuild", "auto"}) {
    options.set("-pc_amg_update", policy);
    runs.push_back({policy, conjure::Solver<double, conjure::AnySpace>(options)});
  }
  std::vector<double> b(static_cast<std::size_t>(n * n * n));
  std::vector<double> x(b.size());
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = std::sin(static_cast<double>(i * i % 1009));
  for (Index step = 0; step <= steps; ++step) {
    const conjure::Coo<double> a = pressure(n, mobility, static_cast<double>(step) / 50);
    for (Run& run : runs) {
      step == 0 ? run.solver.assemble(a) : run.solver.update_values(a.values);
      const auto start = std::chrono::steady_clock::now();
      const conjure::Result result = run.solver.solve(b, x);
      if (!result.converged) throw conjure::Error(result.message);
      if (step == 0) continue;  // which loads the kernels
      run.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      run.iterations += result.iterations;
    }
  }
  for (const Run& run : runs)
    std::printf("%-14s %-10s %8.1f ms, %5ld iterations\n", name, run.policy, 1e3 * run.seconds,
                run.iterations);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto bubble = [](double x, double y, double z, double time) {
      return std::hypot(x - 0.5, y - 0.5, z - 0.25 - 0.4 * time) < 0.15 ? 1 : 1e-3;
    };
    const auto slow = [](double x, double y, double z, double time) {
      return 2 + std::sin(9 * x + 0.2 * time) * std::sin(7 * y) * std::cos(5 * z);
    };
    compare("rising bubble", bubble, conjure::Options(argc, argv));
    compare("slow change", slow, conjure::Options(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "reuse: %s\n", error.what());
    return 2;
  }
}
