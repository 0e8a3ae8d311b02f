// The model problems against PETSc 3.25.4's figures, and public matrices against SciPy's.
#include "cli/problems.hpp"
#include "support/data.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

using Kind = example::Problem::Kind;

struct ModelRun : Result {
  Index nonzeros;
  double b_norm;
  double error;
};

ModelRun run_model(const example::Problem& problem, const std::string& flags) {
  Solver solver{jacobi_cg(flags)};
  solver.assemble(example::assemble<Real>(solver.space(), problem));
  Values b(at(solver.rows()));
  Values x(b.size());
  solver.apply(Values(b.size(), 1), b);
  const Result result = solver.solve(b, x);
  return {result, solver.nonzeros(), two_norm(b), two_norm(x, 1)};
}

struct Reference {
  example::Problem problem;
  Index nonzeros;
  double b_norm;
  Index iterations;  // to 1e-8, or 0
  Index stop;
  double error;  // after `stop` iterations
};

void check_reference(const Reference& expected, const std::string& flags) {
  INFO(flags << " on " << expected.nonzeros << " entries");
  const ModelRun run =
      run_model(expected.problem, flags + " -ksp_rtol 0 -ksp_max_it " + std::to_string(expected.stop));
  CHECK(run.nonzeros == expected.nonzeros);
  CHECK_THAT(run.b_norm, WithinRel(expected.b_norm, is_double ? 1e-10 : 1e-5));
  if (expected.stop > 0) CHECK_THAT(run.error, WithinRel(expected.error, is_double ? 5e-7 : 2e-3));
  if (expected.iterations == 0) return;
  const ModelRun whole = run_model(expected.problem, flags);
  CHECK(whole.converged);
  if (is_double) CHECK(whole.iterations == expected.iterations);
}

}  // namespace

TEST_CASE("the model problems have their reference values") {
  const std::string flags =
      "-mat_type " + any_format() + GENERATE(as<std::string>{}, "", " -mat_compress false");
  check_reference({{Kind::laplace2d, 100}, 49'600, 2.0199009877e+01, 183, 20, 7.983709e+01}, flags);
  check_reference({{Kind::laplace2d, 256}, 326'656, 3.2124756808e+01, 0, 200, 1.696988e+01}, flags);
  check_reference({{Kind::poisson3d, 32}, 830'584, 2.6046459797e+00, 48, 20, 3.132425e+00}, flags);
  check_reference({{Kind::diffusion3d, 32}, 223'232, 5.4638219547e+02, 138, 20, 7.051138e+01}, flags);
  check_reference({{Kind::flow3d, 16}, 2'433'400, 2.0611283318e+03, 0, 0, 0}, flags);
  const Reference mesh{{Kind::mesh3d, 32}, 496'044, 8.3138438763e+01, 98, 20, 1.108140e+01};
  if (flags.find("dia") == std::string::npos) {
    check_reference(mesh, flags);
  } else {
    CHECK_THROWS_WITH(run_model(mesh.problem, flags), says("DIA does not suit"));
  }
}

TEST_CASE("a million unknowns have their reference values") {
  check_reference({{Kind::laplace2d, 1000}, 4'996'000, 6.3308767165e+01, 0, 200, 8.088581e+02},
                  "-mat_type " + any_format());
}

// These take tens of gigabytes, so they run only when asked for by their tag.
TEST_CASE("the large model problems have their reference values", "[.large]") {
  const std::string flags =
      GENERATE(as<std::string>{}, "-mat_type auto", "-mat_type csr", "-mat_type ell", "-mat_compress false");
  check_reference({{Kind::laplace2d, 10'000}, 499'960'000, 2.0001999900e+02, 0, 40, 9.960389e+03}, flags);
  check_reference({{Kind::poisson3d, 256}, 449'455'096, 2.4686194105e+00, 0, 40, 2.869338e+03}, flags);
  check_reference({{Kind::diffusion3d, 256}, 117'047'296, 4.1583086700e+03, 809, 100, 2.539231e+03}, flags);
  check_reference({{Kind::mesh3d, 256}, 266'625'188, 6.3194936506e+02, 0, 40, 3.063030e+03}, flags);
  check_reference({{Kind::flow3d, 74}, 266'200'000, 9.2139703711e+03, 0, 0, 0}, flags);
}

#if CONJURE_TEST_DOUBLE
TEST_CASE("PETSc's ex2 and bench_kspsolve, digit for digit") {
  const std::string flags = "-ksp_norm_type preconditioned -mat_type " + any_format();
  const auto closing_line = [&](Index m, Index n) {
    std::ostringstream rtol;
    rtol << std::setprecision(17) << 0.01 / static_cast<double>((m + 1) * (n + 1));
    const ModelRun run = run_model({Kind::laplace2d, n, m}, flags + " -ksp_rtol " + rtol.str());
    return conjure::detail::text("Norm of error ", run.error, " iterations ", run.iterations);
  };
  CHECK(closing_line(8, 7) == "Norm of error 1.6744e-05 iterations 13");
  CHECK(closing_line(20, 20) == "Norm of error 9.05402e-05 iterations 29");
  CHECK(closing_line(100, 100) == "Norm of error 5.70785e-05 iterations 160");
  CHECK(closing_line(300, 200) == "Norm of error 8.42258e-05 iterations 508");
  const ModelRun bench = run_model({Kind::poisson3d, 20}, flags + " -ksp_rtol 1e-5");
  CHECK(bench.iterations == 23);
  CHECK_THAT(bench.error, WithinAbs(1.287e-04, 5e-8));
}

TEST_CASE("the public SPD matrices are solved", "[data]") {
  const std::string format = GENERATE(as<std::string>{}, "auto", "csr", "dia", "ell");
  int solved_count = 0;
  for (const auto& row : manifest("matrices")) {
    if (row.at("kind") != "spd") continue;
    INFO(row.at("file") << " as " << format);
    const Coo a = conjure::read_matrix<Real>(data_folder() / "matrices" / row.at("file"));
    const Values b = times_ones(a);
    try {
      const Solved solved = solve(a, b, "-ksp_norm_type unpreconditioned -mat_type " + format);
      const double expected = std::stod(row.at("cg_jacobi_its"));
      if (row.at("file") == "nos7.mtx") {  // its rounding floor lies above the tolerance
        CHECK((solved.converged ? solved.relative_residual <= 1e-8
                                : solved.reason == Reason::diverged_stagnated));
        CHECK(static_cast<double>(solved.iterations) < 3 * expected);
        CHECK(relative_residual(a, b, solved.x) < 1e-7);
      } else {
        CHECK(solved.converged);
        CHECK_THAT(static_cast<double>(solved.iterations), WithinAbs(expected, 0.02 * expected + 1));
        CHECK(relative_residual(a, b, solved.x) <= 1.001e-8);
      }
      ++solved_count;
    } catch (const Error& refusal) {
      CHECK_THAT(refusal.what(), says("DIA does not suit"));
      CHECK(format == "dia");
    }
  }
  CHECK(solved_count >= (format == "dia" ? 8 : 11));
}

TEST_CASE("multigrid's iterations hardly grow with 50 times the rows") {
  const auto check = [](Kind kind, Index small, Index large) {
    const ModelRun few = run_model({kind, small}, "-pc_type amg");
    const ModelRun many = run_model({kind, large}, "-pc_type amg");
    CHECK((few.converged && many.converged));
    CHECK(many.iterations <= std::min<Index>(20, 3 * few.iterations / 2 + 2));
  };
  check(Kind::laplace2d, 90, 700);
  check(Kind::diffusion3d, 21, 75);
  check(Kind::mesh3d, 16, 64);
}

TEST_CASE("multigrid solves the public SPD matrices in no more iterations than Jacobi", "[data]") {
  for (const auto& row : manifest("matrices")) {
    if (row.at("kind") != "spd" || row.at("file") == "nos7.mtx") continue;
    INFO(row.at("file"));
    const Coo a = conjure::read_matrix<Real>(data_folder() / "matrices" / row.at("file"));
    const Values b = times_ones(a);
    const Solved solved = solve(a, b, "-pc_type amg");
    CHECK(solved.converged);
    CHECK(solved.iterations <= std::stol(row.at("cg_jacobi_its")));
    CHECK(relative_residual(a, b, solved.x) <= 1.001e-8);
  }
}

TEST_CASE("-pc_type auto solves the public matrices", "[data]") {
  for (const auto& row : manifest("matrices")) {
    INFO(row.at("file"));
    const Coo a = conjure::read_matrix<Real>(data_folder() / "matrices" / row.at("file"));
    const Values b = times_ones(a);
    const Solved solved = solve(a, b, "-pc_type auto");
    // The tolerance lies at the rounding floor of this one.
    CHECK((solved.converged || row.at("file") == "nos7.mtx"));
    CHECK(relative_residual(a, b, solved.x) <= (row.at("file") == "nos7.mtx" ? 3e-8 : 1.001e-8));
  }
}
#endif

}  // namespace test
