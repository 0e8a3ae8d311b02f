// How every benchmark times a solve.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <conjure/conjure.hpp>

#include "cli/problems.hpp"
#include "cli/stopwatch.hpp"

namespace benchmark {

using conjure::Index;

struct Case {
  const char* name;
  Index n;

  example::Problem problem() const {
    return {example::Problem::named(conjure::Options(std::string("-problem ") + name)), n};
  }
};

template <class Measure>
double median_of_three(const Measure& measure) {
  std::array<double, 3> times{};
  for (double& time : times) time = measure();
  std::sort(times.begin(), times.end());
  return times[1];
}

template <class Space, class Work>
double median_seconds(const Space& space, const Work& work) {
  return median_of_three([&] { return example::seconds(space, work); });
}

/// ‖x - y‖₂.
template <class Space>
double distance(const conjure::Vector<double, Space>& x, const conjure::Vector<double, Space>& y) {
  namespace detail = conjure::detail;
  const detail::Team<Space> team{x.space(), x.size()};
  conjure::Vector<double, Space> error(x.space(), y);
  team.run(detail::ScaledDifference<double>{error.data(), 1, x.data(), error.data()});
  return detail::norm(team, error.data());
}

struct Timing {
  double seconds_per_iteration = 0;
  Index iterations = 0;
  double error = 0;
};

/// For the figures of one iteration. Later flags overrule these.
inline conjure::Options jacobi_cg(const std::string& flags = "") {
  return conjure::Options("-ksp_type cg -pc_type jacobi " + flags);
}

/// Whole solves of A x = b from zero, with the stopping test on, over their iterations.
template <class Solver, class Space>
Timing time_solves(Solver& solver, const conjure::Vector<double, Space>& b, conjure::Vector<double, Space>& x,
                   Index most_iterations) {
  solver.settings().max_iterations = most_iterations;
  solver.settings().use_guess = false;
  solver.set_up();
  conjure::Result result;
  const double seconds = median_seconds(b.space(), [&] { result = solver.solve(b, x); });
  return {seconds / static_cast<double>(result.iterations), result.iterations,
          distance(x, conjure::Vector(x.space(), x.size(), 1.0))};
}

/// The time to the answer, from an assembled CSR matrix.
struct Answer {
  double set_up = 0;
  double solve = 0;
  Index iterations = 0;
  double error = 0;

  double seconds() const { return set_up + solve; }
};

/// Converts the matrix, sets up and solves A x = A 1 once.
template <class Solver, class Matrix, class Vector>
Answer time_answer(Solver& solver, const Matrix& csr, const Vector& b) {
  Vector x(b.space(), b.size());
  Answer answer;
  answer.set_up = example::seconds(b.space(), [&] {
    solver.assemble(csr);
    solver.set_up();
  });
  conjure::Result result;
  answer.solve = example::seconds(b.space(), [&] { result = solver.solve(b, x); });
  if (!result.converged) conjure::detail::fail(result.message);
  answer.iterations = result.iterations;
  answer.error = distance(x, Vector(x.space(), x.size(), 1));
  return answer;
}

/// The seconds that the preconditioner takes to follow new values.
template <class Solver>
double time_update(Solver& solver) {
  return median_seconds(solver.space(), [&] {
    solver.update();
    solver.set_up();
  });
}

template <class Matrix>
auto times_ones(const Matrix& a) {
  conjure::Vector b(a.space(), a.rows());
  a.apply(conjure::Vector(a.space(), a.columns(), 1.0), b);
  return b;
}

}  // namespace benchmark
