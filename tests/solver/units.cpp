// The answer does not depend on the units.
#include "support/callers_code.hpp"
#include "support/rescaled.hpp"

namespace test {
namespace {

Solved solve_by_default(const System& system, const std::string& flags = "", const Values& guess = {}) {
  Solver solver{conjure::Options(flags)};
  solver.settings().history = true;
  solver.assemble(system.a);
  Values x = guess;
  x.resize(system.b.size());
  const Result result = solver.solve(system.b, x);
  CHECK(std::ssize(result.history) == result.iterations + 1);
  return {result, x};
}

void check_right(const FieldSystem& system, const std::string& flags = "") {
  const Solved solved = solve_by_default(system, flags);
  INFO(flags << ": " << solved.message);
  CHECK(solved.converged);
  CHECK(system.error(solved.x) <= most_error);
  CHECK(relative_residual(system.a, system.b, solved.x) <= (is_double ? 1.01e-8 : 1.01e-5));
}

}  // namespace

TEST_CASE("a penalty on a boundary's mass matrix does not hide the other rows") {
  const FieldSystem system = with_mass_penalty(is_emulated ? 8 : 40, GENERATE(1e6, 1e12, 1e24));
  check_right(system);
  for (const char* method : {"cg", "pipecg", "minres", "gmres", "fgmres", "bcgs", "gmres -ksp_pc_side left"})
    check_right(system, std::string("-pc_type jacobi -ksp_type ") + method);

  const Csr a(Space(), system.a);
  const OwnOperatorWithDiagonal own{{a}};
  Vector x(a.space(), a.rows(), 0);
  CHECK(conjure::Cg(own, conjure::Jacobi(own)).solve(Vector(a.space(), system.b), x).converged);
  CHECK(system.error(x.to_host()) <= most_error);
}

TEST_CASE("only a test that the caller names leaves the units to the caller") {
  const FieldSystem system = with_mass_penalty(12, 1e12);
  const std::string flags = "-ksp_type cg -pc_type jacobi ";
  for (const char* test : {"-ksp_norm_type unpreconditioned", "-ksp_atol 1e8"}) {
    const Solved named = solve_by_default(system, flags + test);
    CHECK(named.converged);
    CHECK(system.error(named.x) > 0.01);
  }
  const Solved cut = solve_by_default(system, flags + "-ksp_max_it 14");
  CHECK(cut.reason == Reason::diverged_its);
  CHECK(cut.iterations == 14);
  CHECK_THAT(cut.message, says("with each row in its own units"));
}

TEST_CASE("one heavy row costs few iterations") {
  Random random(1);
  const FieldSystem plain = field_system(Physics::flow, is_emulated ? 8 : 16, random);
  std::vector<int> rows(plain.b.size());
  const std::vector<int> columns = rows;
  rows[0] = 30;
  const FieldSystem heavy = rescaled(plain, rows, columns);
  check_right(heavy);
  const std::string flags = "-ksp_type gmres -pc_type jacobi";
  CHECK(2 * solve_by_default(heavy, flags).iterations <= 3 * solve_by_default(plain, flags).iterations);
}

TEST_CASE("heavy rows do not hide that the others are not symmetric") {
  FieldSystem system = with_mass_penalty(12, 1e18);
  for (Index i = 24; i < system.a.rows; ++i) {
    system.a.add(i, i, 5);
    system.a.add(i, i - 1, -5);
  }
  Solver solver;
  solver.assemble(system.a);
  solver.set_up();
  CHECK_THAT(solver.description(), says("the matrix is nonsymmetric"));
  check_right(system);
}

TEST_CASE("property: in any units, each field is right or the solve fails") {
  const int seed = GENERATE(range(0, is_emulated ? 6 : 72));
  Random random(seed);
  const auto kind = static_cast<Physics>(seed % 6);
  const bool symmetric = kind != Physics::flow && kind != Physics::one_way && random.below(2) == 0;
  const FieldSystem system =
      rescaled(field_system(kind, is_emulated ? 5 : 8 + 2 * random.below(3), random), symmetric, random);
  CAPTURE(seed, symmetric);
  check_right(system, "-mat_type csr");

  const char* const definite[] = {"cg -pc_type jacobi", "pipecg -pc_type icc", "minres -pc_type jacobi"};
  const char* const any[] = {"gmres -pc_type ilu", "bcgs -pc_type jacobi", "fgmres -pc_type none",
                             "gmres -ksp_pc_side left -pc_type jacobi"};
  const std::string flags = std::string("-ksp_max_it 300 -ksp_type ") +
                            (symmetric ? definite[random.below(3)] : any[random.below(4)]);
  const Solved solved = solve_by_default(system, flags);
  CAPTURE(flags);
  CHECK((solved.converged ? system.error(solved.x) <= most_error : !solved.message.empty()));
}

TEST_CASE("a small field is found in every format") {
  Random random(2);
  const FieldSystem plain = field_system(Physics::apart, is_emulated ? 6 : 12, random);
  std::vector<int> rows;
  std::vector<int> columns;
  for (const int field : plain.field) {  // which leaves the matrix as it was
    rows.push_back(-40 * field);
    columns.push_back(40 * field);
  }
  check_right(rescaled(plain, rows, columns), "-pc_type jacobi -mat_type " + any_format());
}

TEST_CASE("a link that goes one way does not tie a small field to a large one") {
  const Coo small = dirichlet_grid<Real>(is_emulated ? 6 : 20);
  const Index n = small.rows;
  FieldSystem system{{{2 * n, 2 * n}, Values(at(2 * n), 1)}, {}, std::vector<int>(at(2 * n))};
  for (std::size_t k = 0; k < small.values.size(); ++k)
    system.a.add(n + small.row_indices[k], n + small.column_indices[k], small.values[k]);
  for (Index i = 0; i < n; ++i) {
    system.a.add(i, i, 1);
    system.a.add(i, n + i, 0.5);
    system.b[at(n + i)] = Real{1e-12F};
    system.field[at(n + i)] = 1;
  }
  system.x = reference_solve(system);
  check_right(system, GENERATE(as<std::string>{}, "", "-pc_type jacobi", "-pc_type ilu"));
}

TEST_CASE("property: with a unit for each unknown, x is right or the solve fails") {
  Random random(GENERATE(range(0, is_emulated ? 2 : 8)));
  const FieldSystem plain = field_system(Physics::diffusion, is_emulated ? 6 : 20, random);
  std::vector<int> units(plain.b.size());
  const int most = is_double ? 14 : 6;
  for (int& unit : units) unit = static_cast<int>(random.below(2 * most + 1)) - most;
  const bool symmetric = random.below(2) == 0;
  Solved solved = solve_by_default(rescaled(plain, symmetric ? units : std::vector<int>(units.size()), units),
                                   "-ksp_max_it 2000");
  for (std::size_t i = 0; i < units.size(); ++i) solved.x[i] = std::ldexp(solved.x[i], units[i]);
  CHECK((solved.converged ? plain.error(solved.x) <= most_error : !solved.message.empty()));
}

TEST_CASE("a part that has no solution fails, however small its units") {
  const Index m = is_emulated ? 5 : 20;
  const auto unit = static_cast<Real>(GENERATE(1e-9, 1e-12, 1e-15));
  System system{dirichlet_grid<Real>(m), Values(at(m * m), 1)};
  const Coo floating = grid<Real>(m, m, 0);
  system.a.rows = system.a.columns = 2 * m * m;
  for (std::size_t k = 0; k < floating.values.size(); ++k)
    system.a.add(m * m + floating.row_indices[k], m * m + floating.column_indices[k],
                 unit * floating.values[k]);
  system.b.resize(at(2 * m * m), unit);
  CHECK_FALSE(solve_by_default(system, "-ksp_max_it 300").converged);
}

TEST_CASE("a loose tolerance still tests the light rows") {
  const FieldSystem system = with_mass_penalty(8, 1e12);
  const Solved solved = solve_by_default(system, "-pc_type jacobi -ksp_rtol 0.05");
  CHECK(solved.converged);
  CHECK(system.error(solved.x) < 0.1);
}

TEST_CASE("where x decays to zero, the test costs no iterations") {
  const Index m = is_emulated ? 12 : 60;
  const System system{dirichlet_grid<Real>(m, GENERATE(4.0, 1e4)), dipole(m * m, 0, m + 2)};
  const std::string flags = GENERATE(as<std::string>{}, "-pc_type jacobi", "-pc_type amg");
  const Solved solved = solve_by_default(system, flags);
  CHECK(solved.converged);
  CHECK(solved.iterations == solve_by_default(system, flags + " -ksp_norm_type unpreconditioned").iterations);
}

TEST_CASE("a field with no source converges to zero from any guess") {
  Random random(3);
  FieldSystem system = field_system(Physics::apart, 8, random);
  std::fill(system.b.begin() + 64, system.b.end(), 0);
  const Solved solved = solve_by_default(system, "-pc_type jacobi", Values(128, 1));
  CHECK(solved.converged);
  CHECK(relative_distance(solved.x, reference_solve(system)) <= most_error);
}

TEST_CASE("a result gives the share of b that no x can match") {
  const Coo a = grid<Real>(12, 12, 0);
  Values b(144);
  for (std::size_t i = 0; i < b.size(); ++i)
    b[i] = static_cast<Real>(1 + 0.01 * std::sin(static_cast<double>(i)));
  const double share = std::accumulate(b.begin(), b.end(), 0.0) / 12 / two_norm(b);
  const Solved solved = solve_by_default({a, b}, "-ksp_constant_null_space");
  CHECK(solved.converged);
  CHECK_THAT(solved.inconsistency, WithinAbs(share, 1e-6));
  CHECK(solve_by_default({dirichlet_grid<Real>(12), b}).inconsistency == 0);
  if (is_emulated) return;
  const std::string message = solve_by_default({a, b}).message;
  CHECK(message.find("b is inconsistent") < message.find("-ksp_constant_null_space"));
}

}  // namespace test
