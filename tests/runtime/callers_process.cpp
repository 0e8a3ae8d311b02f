// What a caller does to its process: floating-point traps, and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <thread>

#include "cli/problems.hpp"
#include "io/files.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

/// On the host even rounding traps, so that no operation escapes. A GPU's driver does round.
constexpr int traps = is_host ? FE_ALL_EXCEPT : FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;

/// Runs the calls with traps on, and returns whether they threw. The environment must be as it was.
bool throws_under_traps(const std::function<void()>& calls) {
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(traps);
  const bool threw = !conjure::detail::attempt(calls).empty();
  const int raised = std::fetestexcept(traps);
  const int enabled = fedisableexcept(traps);
  CHECK(raised == 0);
  CHECK(enabled == traps);
  return threw;
}

Coo diffusion_cube(Index n) {
  return conjure::Csr(example::assemble<Real>(conjure::Host(1), {example::Problem::Kind::diffusion3d, n}))
      .entries();
}

/// Zero if the child has returned true.
int status_of_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("no call of a Solver raises a trap", "[traps]") {
  const std::string flags =
      GENERATE(as<std::string>{}, "", "-pc_type amg -log_view -ksp_view -ksp_guess_type fischer",
               "-ksp_type bcgs -pc_type ilu -ksp_rtol 1d-4", "-ksp_type minres -pc_type chebyshev");
  const Coo a = diffusion_cube(flags.empty() ? 32 : 10);
  const Values b = times_ones(a);
  const Values huge(b.size(), std::numeric_limits<Real>::max() / 4096);
  const Values zeros(a.values.size());
  Values not_numbers = a.values;
  not_numbers[1] = std::numeric_limits<Real>::quiet_NaN();
  Values x(b.size());
  Values y(b.size());
  std::ostringstream out;
  std::optional<Solver> solver;
  Result result;
  CHECK_FALSE(throws_under_traps([&] {
    solver.emplace(conjure::Options(flags));
    solver->set_output(out);
    solver->assemble(a);
    result = solver->solve(b, x);
    solver->eigenpairs(y, {.max_iterations = 2});
    solver->apply(huge, y);
    solver->description();
  }));
  CHECK(result.converged);
  CHECK(relative_residual(a, b, x) < 1e-3);
  CHECK(throws_under_traps([&] { solver->update_values(not_numbers); }));
  CHECK(throws_under_traps([&] { solver->solve({not_numbers.data(), a.rows}, x); }));
  throws_under_traps(
      [&] { solver->solve(b, {not_numbers.data(), a.rows}); });  // a projected guess replaces it
  throws_under_traps([&] { solver->solve(huge, x, {.max_iterations = 20}); });
  throws_under_traps([&] {
    solver->update_values(zeros);
    solver->solve(b, x, {.max_iterations = 20});
  });
  CHECK_FALSE(throws_under_traps([&] { solver.reset(); }));
}

TEST_CASE("no call of the classes or the readers raises a trap", "[traps]") {
  const Coo coo = diffusion_cube(8);
  const Space space;
  const Vector b(space, times_ones(coo));
  const Vector not_numbers(space, coo.rows, std::numeric_limits<Real>::signaling_NaN());
  Vector x(space, coo.rows);
  bool converged = false;
  CHECK_FALSE(throws_under_traps([&] {
    Csr a(space, coo);
    const Dia dia(a);
    const Ell ell(space, coo);
    a.update_values(coo.values);
    ell.apply(not_numbers, x);
    conjure::Amg amg(a);
    amg.apply(not_numbers, x);
    amg.update();
    amg.description();
    converged = conjure::Cg(a, std::move(amg)).solve(b, x, {.use_guess = false}).converged;
    conjure::Gmres(a, conjure::Chebyshev(a, 2)).solve(b, x);
    conjure::Lobpcg(a, conjure::Jacobi(a)).solve(x, {.max_iterations = 2});
  }));
  CHECK(converged);

  const Scratch scratch;
  const auto file = scratch.file("%%MatrixMarket matrix array real general\n3 1\n0.1\n1e-50\n1e60\n");
  CHECK(throws_under_traps([&] { conjure::read_vector<float>(file); }));
  CHECK_FALSE(throws_under_traps([&] { conjure::write_vector(file, conjure::read_vector(file)); }));
}

#ifndef __CUDACC__

TEST_CASE("multigrid's set-up computes with no memory that is unset", "[traps]") {
  const Coo a = diffusion_cube(32);
  Solver solver(Space(1), conjure::Options("-pc_type amg"));
  solver.assemble(a);
  int raised = 0;
  solver.settings().monitor = [&](Index, double) { raised |= std::fetestexcept(FE_OVERFLOW); };
  Values x(at(a.rows));
  std::feclearexcept(FE_ALL_EXCEPT);
  CHECK(solver.solve(times_ones(a), x).converged);
  CHECK(raised == 0);
}

TEST_CASE("threads that a solve starts have the caller's traps afterwards", "[traps]") {
  const Coo a = diffusion_cube(32);
  const Values b = times_ones(a);
  Values x(b.size());
  int trapping = 0;
  // A new thread has no OpenMP threads yet.
  std::thread([&] {
    feenableexcept(FE_INVALID);
    Solver solver{Space(2)};
    solver.assemble(a);
    solver.solve(b, x);
#pragma omp parallel for num_threads(2) reduction(+ : trapping)
    for (int thread = 0; thread < 2; ++thread) trapping += fegetexcept() == FE_INVALID ? 1 : 0;
  }).join();
  CHECK(trapping == 2);
}

TEST_CASE("a forked child solves, after its parent has done so on several threads") {
  const Coo a = diffusion_cube(32);
  const Values b = times_ones(a);
  Solver solver{Space(2)};
  solver.assemble(a);
  Values x(b.size());
  CHECK(solver.solve(b, x).converged);
  CHECK(status_of_child([&] {
          Values again(b.size());
          return solver.solve(b, again).converged && again == x && solve(a, b).converged;
        }) == 0);
}

#else

TEST_CASE("CUDA in a forked child is a clear error") {
  const Coo a = diffusion_cube(8);
  Solver solver;
  solver.assemble(a);
  Values x(at(a.rows));
  CHECK(status_of_child([&] {
          const auto tells = [](const std::string& error) {
            return error.find("forked") != std::string::npos;
          };
          return tells(conjure::detail::attempt([&] { solver.solve(times_ones(a), x); })) &&
                 tells(conjure::detail::attempt([] { const Space space; })) && tells(Space::obstacle());
        }) == 0);
}

TEST_CASE("another thread may synchronise the device while graphs are recorded") {
  std::atomic<bool> done = false;
  int failures = 0;
  std::thread other([&] {
    while (!done) failures += cudaDeviceSynchronize() != cudaSuccess ? 1 : 0;
  });
  const Coo a = diffusion_cube(16);
  for (int round = 0; round < 20; ++round) {
    Solver solver(conjure::Options("-pc_type amg"));
    Values x(at(a.rows));
    CHECK(conjure::detail::attempt([&] {
            solver.assemble(a);
            CHECK(solver.solve(times_ones(a), x).converged);
          }).empty());
    CHECK_THAT(solver.description(), says("graph"));
  }
  done = true;
  other.join();
  CHECK(failures == 0);
}

#endif

}  // namespace test
