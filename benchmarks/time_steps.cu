// Whole time steps of diffusion3d from every rank's host arrays: new values, update, solve. It prints one row
// of the table in docs/performance.md, or with -json one object, and takes -n and a Solver's flags. The
// values come in parts, with the triangle once, or with -whole in one array. With -eigen it times the
// smallest eigenpair instead.
//
//   for ranks in 1 2 4 8 16; do mpirun -n $ranks build/benchmarks/time_steps -pc_type amg; done
#include <algorithm>
#include <conjure/cuda.cuh>
#include <conjure/mpi.hpp>
#include <cstdio>

#include "measure.hpp"

namespace {

using example::seconds_on_all;

/// A rank's matrix as a finite-volume code holds it: a diagonal, a value for each face between two of its
/// cells, and one for each face to another rank's.
struct Faces {
  std::vector<int> rows;  // of all triplets, like the next
  std::vector<int> columns;
  std::vector<double> diagonal;
  std::vector<double> upper;
  std::vector<double> coupled;

  Faces(const auto& triplets, conjure::Rows own) {
    const auto add = [&](std::vector<double>* values, bool mirrored, const auto& wanted) {
      for (conjure::Index k = 0; k < triplets.values.size(); ++k) {
        const auto i = static_cast<int>(triplets.rows.data()[k]);
        const auto j = static_cast<int>(triplets.columns.data()[k]);
        if (!wanted(i, j, j >= own.first && j < own.first + own.count)) continue;
        rows.push_back(mirrored ? j : i);
        columns.push_back(mirrored ? i : j);
        if (values != nullptr) values->push_back(triplets.values.data()[k]);
      }
    };
    const auto above = [](int i, int j, bool owned) { return owned && j > i; };
    add(&diagonal, false, [](int i, int j, bool /*owned*/) { return i == j; });
    add(&upper, false, above);
    add(nullptr, true, above);
    add(&coupled, false, [](int /*i*/, int /*j*/, bool owned) { return !owned; });
  }

  std::vector<conjure::View<const double>> parts() const { return {diagonal, upper, upper, coupled}; }

  std::vector<double> joined() const {
    std::vector<double> all;
    for (const auto& part : parts()) all.insert(all.end(), part.data(), part.data() + part.size());
    return all;
  }

  /// Each face's value by a seeded factor of up to 4%. The rows keep their sums.
  void change(int step) {
    const auto change_face = [&](double& value, std::size_t k, bool is_inner) {
      const auto face = static_cast<std::uint64_t>(rows[k]) * static_cast<std::uint64_t>(columns[k]);
      const double gain =
          0.08 * (conjure::detail::uniform(face + static_cast<std::uint64_t>(step)) - 0.5) * value;
      value += gain;
      diagonal[static_cast<std::size_t>(rows[k] - rows[0])] -= gain;
      if (is_inner) diagonal[static_cast<std::size_t>(columns[k] - rows[0])] -= gain;
    };
    for (std::size_t k = diagonal.size(); double& value : upper) change_face(value, k++, true);
    for (std::size_t k = rows.size() - coupled.size(); double& value : coupled)
      change_face(value, k++, false);
  }
};

void measure(const conjure::Options& options) {
  const conjure::Mpi comm(MPI_COMM_WORLD);
  const conjure::Host host = conjure::host_share(comm);
  const example::Problem problem{example::Problem::Kind::diffusion3d, options.integer("-n").value_or(256)};
  problem.check();
  const conjure::Rows rows = conjure::even_share(comm, problem.rows());
  Faces local(example::triplets<double>(host, problem, rows.first, rows.count), rows);
  std::vector<double> values = local.joined();
  const bool whole = options.flag("-whole");
  const auto median = [&](const auto& work) {
    return benchmark::median_of_three([&] { return seconds_on_all(comm, work); });
  };

  conjure::Solver<double, conjure::Cuda, conjure::Mpi> solver(comm, options);
  const double assemble =
      seconds_on_all(comm, [&] { solver.assemble(rows.count, local.rows, local.columns, values); });
  if (options.flag("-eigen")) {
    std::vector<double> vector(static_cast<std::size_t>(rows.count));
    conjure::EigenResult pair;
    const double seconds = median([&] { pair = solver.eigenpairs(vector); });
    if (!pair.converged) throw conjure::Error(pair.message);
    if (comm.rank() == 0) {
      std::printf("ranks %2d solvers %2d | eigenvalue %.9e in %ld iterations, %.1f ms\n", comm.size(),
                  solver.solver_ranks(), pair.eigenvalues[0], pair.iterations, seconds * 1e3);
    }
    return;
  }
  std::vector<double> b(static_cast<std::size_t>(rows.count));
  std::vector<double> x(b.size());
  solver.apply(std::vector<double>(b.size(), 1), b);

  solver.settings().use_guess = false;
  conjure::Result result = solver.solve(b, x);
  struct Step {
    double update, refresh, solve;
    double all() const { return update + refresh + solve; }
  };
  std::vector<Step> steps;
  for (int step = 0; step < 5; ++step) {
    local.change(step);
    if (whole) values = local.joined();
    steps.push_back({seconds_on_all(comm,
                                    [&] {
                                      whole ? solver.update_values(values)
                                            : solver.update_values_in_parts(local.parts());
                                    }),
                     seconds_on_all(comm, [&] { solver.set_up(); }),
                     seconds_on_all(comm, [&] { result = solver.solve(b, x); })});
    if (!result.converged) throw conjure::Error(result.message);
  }
  std::ranges::sort(steps, {}, &Step::all);
  const Step step = steps[2];

  // Ranks that do not solve must have kept off the GPU.
  unsigned flags = 0;
  int active = 0;
  conjure::detail::driver_function<decltype(cuDevicePrimaryCtxGetState)>("cuDevicePrimaryCtxGetState")(
      0, &flags, &active);
  double strays = !solver.is_solver_rank() && active != 0 ? 1 : 0;
  comm.sum(&strays, 1);
  if (comm.rank() != 0) return;
  std::printf(
      options.flag("-json")
          ? R"({"ranks": %d, "solver_ranks": %d, "assembly_seconds": %g, "update_seconds": %g, "refresh_seconds": %g, )"
            R"("solve_seconds": %g, "step_seconds": %g, "iterations": %ld, "stray_contexts": %.0f})"
            "\n"
          : "ranks %2d solvers %2d | seconds: assemble %.3f | update %.4f, refresh %.4f, solve %.4f, step "
            "%.4f | "
            "%ld iterations | stray contexts %.0f\n",
      comm.size(), solver.solver_ranks(), assemble, step.update, step.refresh, step.solve, step.all(),
      result.iterations, strays);
}

}  // namespace

int main(int argc, char** argv) {
  int status = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &status);
  try {
    measure(conjure::Options(argc, argv));
    status = 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "time_steps: %s\n", error.what());
    status = 2;
  }
  MPI_Finalize();
  return status;
}
