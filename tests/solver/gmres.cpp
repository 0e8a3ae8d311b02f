// GMRES, and what it promises together with BiCGStab.
#include "cli/problems.hpp"
#include "support/callers_code.hpp"
#include "support/data.hpp"

namespace test {
namespace {

using conjure::Norm;
using conjure::Side;

std::string any_nonsymmetric_way() {
  const std::string preconditioner = GENERATE(as<std::string>{}, "jacobi", "none", "pbjacobi");
  const std::string method = GENERATE(as<std::string>{}, "gmres", "gmres -ksp_pc_side left", "fgmres", "bcgs",
                                      "bcgs -ksp_pc_side left");
  return "-ksp_type " + method + " -pc_type " + preconditioner;
}

/// Scattered entries, and a diagonal of about this size.
Coo unsymmetric(Random& random, Index n, double diagonal) {
  Coo a = random.scattered<Real>(n, n, [](Index) { return 6; });
  for (Index i = 0; i < n; ++i) a.add(i, i, static_cast<Real>(diagonal * random.weight()));
  return tidy(a);
}

/// Sends each unit vector to the next.
Coo cyclic_shift(Index n) {
  Coo a{n, n};
  for (Index i = 0; i < n; ++i) a.add((i + 1) % n, i, 1);
  return a;
}

/// The iterates of restarted GMRES with Jacobi, by another road: each step minimises the residual along a
/// direction whose image is orthogonal to those before (GCR).
ReferenceRun reference_gmres(const Coo& a, const Values& b, bool left, Index restart, Index count) {
  using Long = std::vector<long double>;
  Long d(b.size());
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    if (a.row_indices[k] == a.column_indices[k]) d[at(a.row_indices[k])] += a.values[k];
  }
  const auto divided = [&](Long v, bool wanted) {
    for (std::size_t i = 0; wanted && i < v.size(); ++i) v[i] /= d[i];
    return v;
  };
  const auto dot = [](const Long& u, const Long& v) {
    return std::inner_product(u.begin(), u.end(), v.begin(), 0.0L);
  };
  const auto add = [](Long& u, long double factor, const Long& v) {
    for (std::size_t i = 0; i < u.size(); ++i) u[i] += factor * v[i];
  };
  ReferenceRun run{Long(b.size()), {}};
  Long r = divided(Long(b.begin(), b.end()), left);
  std::vector<std::pair<Long, Long>> earlier;
  run.norms[0].push_back(two_norm(r));
  for (Index k = 0; k < count; ++k) {
    if (k % restart == 0) earlier.clear();
    Long p = divided(r, !left);
    Long q = divided(reference_product(a, p), left);
    for (const auto& [direction, image] : earlier) {
      const long double part = dot(q, image) / dot(image, image);
      add(p, -part, direction);
      add(q, -part, image);
    }
    const long double step = dot(r, q) / dot(q, q);
    add(run.x, step, p);
    add(r, -step, q);
    earlier.emplace_back(p, q);
    run.norms[0].push_back(two_norm(r));
  }
  return run;
}

}  // namespace

TEST_CASE("GMRES has the iterates of a plain minimal residual method") {
  const Index restart = GENERATE(1, 7, 33);
  const int way = GENERATE(0, 1, 2, 3, 4);
  const bool left = way % 2 == 1;
  const Index count = restart + 3;
  Random random(way);
  const Coo a = unsymmetric(random, 257 + 32 * way, 1.25);
  const Values b = random.vector<Real>(a.rows);
  const ReferenceRun expected = reference_gmres(a, b, left, restart, count);

  const Space space;
  const Csr matrix(space, a);
  const OwnOperator own{matrix};
  const conjure::GmresOptions options{restart, left ? Side::left : Side::right, way == 4};
  const conjure::Settings settings{.rtol = 0,
                                   .max_iterations = count,
                                   .norm = left ? Norm::preconditioned : Norm::unpreconditioned,
                                   .use_guess = false,
                                   .history = true};
  const Vector given(space, b);
  Vector x(space, a.rows, nan);
  const Result result =
      way < 2 ? conjure::Gmres(matrix, conjure::Jacobi(matrix), options).solve(given, x, settings)
              : conjure::Gmres(own, OwnJacobi{conjure::Jacobi(matrix)}, options).solve(given, x, settings);
  CHECK(result.reason == Reason::diverged_its);
  REQUIRE(std::ssize(result.history) == count + 1);
  for (std::size_t k = 0; k <= at(count); ++k)
    CHECK_THAT(result.history[k], WithinAbs(expected.norms[0][k], 1000 * epsilon * result.history[0]));
  check_close(x.to_host(), Values(expected.x.begin(), expected.x.end()), 1e4 * epsilon);
}

TEST_CASE(
    "nonsymmetric systems of any size are solved from a guess, twice with the same bits and no new memory") {
  const std::string way = any_nonsymmetric_way();
  Random random(static_cast<int>(way.size()));
  const Coo a = unsymmetric(random, 1 + random.below(is_emulated ? 300 : 3000), 4);
  const Values b = random.vector<Real>(a.rows);
  const Values guess = random.vector<Real>(a.rows);
  Solver solver{jacobi_cg(way + " -ksp_gmres_restart 6 -mat_type " + (way.size() % 2 == 0 ? "csr" : "ell"))};
  solver.assemble(a);
  Values x = guess;
  const Result result = solver.solve(b, x);
  CHECK(result.converged);
  CHECK(relative_residual(a, b, x) < (is_double ? 3e-8 : 3e-5));
  Values again = guess;
  const Index allocations = solver.space().ledger().allocations();
  CHECK(solver.solve(b, again).iterations == result.iterations);
  CHECK((again == x));
  CHECK(solver.space().ledger().allocations() == allocations);
}

TEST_CASE("GMRES and BiCGStab on the smallest systems") {
  const std::string way = any_nonsymmetric_way();
  CHECK(solve(Coo{}, {}, way).converged);
  const Solved one = solve(dense({{4}}), {2}, way);
  CHECK(one.iterations == 1);
  check_close(one.x, {0.5});
  const Solved identity =
      solve(dense({{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}), {1, 2, 3}, way + " -ksp_gmres_restart 1000");
  CHECK(identity.iterations == 1);
  check_close(identity.x, {1, 2, 3});
  CHECK(solve(tridiagonal(), {0, 0, 0}, way, {5, nan, -1}).x == Values{0, 0, 0});
  CHECK(solve(tridiagonal(), {1, 0, 1}, way, {1, 1, 1}).iterations == 0);
  check_close(solve(tridiagonal(), {1, 0, 1}, way, {3e15F, -1e15F, 7e14F}).x, {1, 1, 1}, 1e-4);
  check_close(solve(dense({{1, 0}, {0, -1}}), {1, 1}, way).x, {1, -1}, 1e-4);
}

TEST_CASE("the units of A and b do not change the iterations of GMRES and BiCGStab") {
  const std::string way = any_nonsymmetric_way();
  const auto huge = static_cast<Real>(is_double ? 1e200 : 1e30);
  const Real f = GENERATE(false, true) ? huge : 1 / huge;
  const Real of_a = GENERATE(false, true) ? f : 1;
  const Real of_b = of_a == 1 || way.size() % 2 == 0 ? f : 1;
  const Solved solved = solve(tridiagonal(of_a), {of_b, 0, of_b}, way);
  CHECK(solved.converged);
  CHECK(solved.iterations == 2);
  CHECK_THAT(static_cast<double>(solved.x[1] / (of_b / of_a)), WithinRel(1, 100 * epsilon));
}

TEST_CASE("GMRES and BiCGStab on singular systems") {
  const std::string way = any_nonsymmetric_way();
  const Coo a = dense({{1, -1}, {-1, 1}});
  CHECK(solve(a, {1, -1}, way).converged);
  const Solved impossible = solve(a, {1, 0}, way);
  CHECK(impossible.reason == Reason::diverged_breakdown);
  CHECK_THAT(impossible.message, says("singular"));
  CHECK_THAT(impossible.relative_residual, WithinRel(relative_residual(a, {1, 0}, impossible.x), 1e-5));
  check_close(solve(a, {1, 0}, way + " -ksp_constant_null_space", {4, 4}).x, {0.25, -0.25});

  // The rows of this one add up to zero, and its columns do not.
  Random random(1);
  Coo flow{40, 40};
  for (Index i = 0; i < 40; ++i) {
    for (const Index j : std::vector<Index>{(i + 1) % 40, random.below(40), random.below(40)}) {
      const auto weight = static_cast<Real>(random.weight());
      flow.add(i, i, weight);
      flow.add(i, j, -weight);
    }
  }
  const auto image = reference_product(flow, random.vector<Real>(40));
  const Values b(image.begin(), image.end());
  const Solved solved = solve(flow, b, way + " -ksp_constant_null_space");
  CHECK(solved.converged);
  CHECK(relative_residual(flow, b, solved.x) < (is_double ? 1e-7 : 1e-4));
  CHECK_THAT(std::accumulate(solved.x.begin(), solved.x.end(), 0.0), WithinAbs(0, 1000 * epsilon));

  // So the constant is not what lies outside its range, and must not be ignored.
  for (const Real first : {1.0F, 2.0F}) {
    Values outside(40, 1);
    outside[0] = first;
    const Solved unmatched = solve(flow, outside, way + " -ksp_constant_null_space -ksp_max_it 60");
    CHECK_FALSE(unmatched.converged);
    CHECK_THAT(unmatched.message, says("another null space"));
  }
}

TEST_CASE("a nearly singular preconditioner cannot hide a residual") {
  const Coo a = grid<Real>(30, 1, 1);
  const Values b(30, 1);
  Solver solver{jacobi_cg("-ksp_type gmres -ksp_pc_side left -ksp_rtol 1e-3")};
  solver.assemble(a);
  const Csr lopsided(
      solver.space(),
      banded<Real>(30, {}, [](Index, Index) { return 0; }, [](Index i) { return i == 0 ? 1e-4 : 1; }));
  solver.set_preconditioner(OwnJacobi{conjure::Jacobi(lopsided)});
  Values x(30);
  CHECK(solver.solve(b, x).converged);
  CHECK(relative_residual(a, b, x) < 0.05);
}

TEST_CASE("GMRES and BiCGStab end soon below the precision, and name rounding") {
  Random random(1);
  const Coo a = unsymmetric(random, 100, 4);
  const std::string method = GENERATE(as<std::string>{}, "gmres", "gmres -ksp_gmres_restart 2", "bcgs");
  const Solved solved = solve(a, random.vector<Real>(a.rows), "-ksp_rtol 0 -ksp_type " + method);
  CHECK(solved.reason == Reason::diverged_stagnated);
  CHECK_THAT(solved.message, says("rounding"));
  CHECK(solved.iterations < 100);
  CHECK(solved.relative_residual < 10 * epsilon);
}

TEST_CASE("GMRES and BiCGStab name a preconditioner that returns zero or NaN") {
  const Space space;
  const Csr a(space, tridiagonal());
  struct Fixed {
    Vector value;
    void apply(conjure::View<const Real> /*r*/, conjure::View<Real> z) const {
      conjure::detail::copy_in(value.space(), z.data(), value.data(), 3);
    }
    void update() {}
  };
  const std::string method = GENERATE(as<std::string>{}, "gmres", "gmres -ksp_pc_side left", "fgmres", "bcgs",
                                      "bcgs -ksp_pc_side left");
  const bool zero = GENERATE(false, true);
  Solver solver{space, jacobi_cg("-ksp_type " + method)};
  solver.set_operator(a);
  solver.set_preconditioner(Fixed{Vector(space, 3, zero ? 0 : nan)});
  Values x(3);
  CHECK(solver.solve(Values{1, 0, 1}, x).reason ==
        (zero ? Reason::diverged_breakdown : Reason::diverged_nanorinf));
  CHECK(x == Values{0, 0, 0});
}

TEST_CASE("a restart that is too short stalls, and a full one ends in a happy breakdown") {
  Values b(20);
  b[0] = 1;
  const Solved stalled = solve(cyclic_shift(20), b, "-ksp_type gmres -ksp_gmres_restart 19");
  CHECK(stalled.reason == Reason::diverged_stagnated);
  CHECK(stalled.iterations == 38);  // a cycle with the rows equilibrated, and one as they are
  CHECK_THAT(stalled.message, says("gmres(19) has stalled") && !says("rounding"));
  const Solved full = solve(cyclic_shift(20), b, "-ksp_type gmres");
  CHECK(full.converged);
  CHECK(full.iterations == 20);
}

#if CONJURE_TEST_DOUBLE && !CONJURE_TEST_EMULATED
TEST_CASE("slow convergence is a stall only if the iteration limit is too near") {
  // A rotation by nearly a right angle, on which a step gains 0.003%.
  const Coo a = dense({{0.0078125, 1}, {-1, 0.0078125}});
  const std::string flags = "-ksp_type gmres -ksp_gmres_restart 1 -pc_type none";
  CHECK(solve(a, {1, 1}, flags + " -ksp_rtol 0.9").converged);
  const Solved hopeless = solve(a, {1, 1}, flags);
  CHECK(hopeless.reason == Reason::diverged_stagnated);
  CHECK(hopeless.iterations == 1000);
}
#endif

TEST_CASE("second passes keep the basis orthogonal, so that n iterations are enough") {
  const Index n = 40;
  const Coo a = banded<Real>(
      n, {}, [](Index, Index) { return 0; }, [](Index i) { return std::pow(is_double ? 1.6 : 1.25, i); });
  const Space space;
  const Csr matrix(space, a);
  const Csr identity(space, banded<Real>(n, {}, [](Index, Index) { return 0; }, [](Index) { return 1; }));
  const OwnOperator own{matrix};
  Solver solver{
      space,
      jacobi_cg("-ksp_type fgmres -ksp_gmres_restart 40 -pc_type none -ksp_norm_type unpreconditioned")};
  if (GENERATE(false, true)) {
    solver.set_operator(own);
    solver.set_preconditioner(OwnJacobi{conjure::Jacobi(identity)});
  } else {
    solver.set_operator(matrix);
  }
  solver.settings().rtol = is_double ? 1e-6 : 1e-2;
  Values x(at(n));
  const Result result = solver.solve(Values(at(n), 1), x);
  CHECK(result.converged);
  CHECK(result.iterations <= n);
}

TEST_CASE("flexible GMRES allows a preconditioner that varies") {
  struct Alternating {
    conjure::Jacobi<Real, Space> ways[2];
    int calls = 0;
    void apply(conjure::View<const Real> r, conjure::View<Real> z) { ways[calls++ % 2].apply(r, z); }
    void update() {}
  };
  Random random(1);
  const Space space;
  const Coo a = unsymmetric(random, 100, 4);
  const Csr matrix(space, a);
  const Csr other(space, unsymmetric(random, 100, 40));
  const Values b = random.vector<Real>(a.rows);
  Vector x(space, a.rows);
  conjure::Gmres gmres(matrix, Alternating{{conjure::Jacobi(matrix), conjure::Jacobi(other)}},
                       {.flexible = true});
  const Result result = gmres.solve(Vector(space, b), x);
  CHECK(result.converged);
  CHECK(result.iterations < 40);
}

TEST_CASE("sides, norms and restarts that cannot be honoured are refused") {
  const auto with = [](const std::string& flags) {
    return solve(tridiagonal(), {1, 0, 1}, "-ksp_type " + flags);
  };
  CHECK_THROWS_WITH(with("gmres -ksp_gmres_restart 0"), says("-ksp_gmres_restart must be from 1 to 1000"));
  CHECK_THROWS_WITH(with("fgmres -ksp_gmres_restart 1001"), says("not 1001"));
  CHECK_THROWS_WITH(with("gmres -ksp_pc_side symmetric"), says("right, left"));
  CHECK_THROWS_WITH(with("bcgs -ksp_norm_type natural"), says("natural"));
  CHECK_THROWS_WITH(with("fgmres -ksp_pc_side left"), says("needs -ksp_pc_side right"));
  CHECK_THROWS_WITH(with("gmres -ksp_pc_side right -ksp_norm_type preconditioned"), says("contradict"));
  CHECK_THROWS_WITH(with("bcgs -ksp_pc_side left -ksp_norm_type unpreconditioned"), says("contradict"));

  const Space space;
  const Csr a(space, tridiagonal());
  const Vector b(space, 3, 1);
  Vector x(space, 3);
  CHECK_THROWS_WITH(conjure::Gmres(a, {.restart = -1}), says("from 1 to 1000"));
  CHECK_THROWS_WITH(conjure::Gmres(a, {.side = Side::left, .flexible = true}), says("on the right"));
  CHECK_THROWS_WITH(conjure::Gmres(a).solve(b, x, {.norm = Norm::natural}), says("natural"));
  CHECK_THROWS_WITH(conjure::Gmres(a).solve(b, x, {.norm = Norm::preconditioned}), says("on the right"));
  CHECK_THROWS_WITH(conjure::BiCgStab(a, {.side = Side::left}).solve(b, x), says("on the left"));
  CHECK_THAT(conjure::Gmres(a).description(),
             says("restart 3, preconditioned on the right") && says("bytes a row"));
  CHECK_THAT(solve(cyclic_shift(3), {1, 2, 0}, "-ksp_max_it 5").message, says("gmres"));
}

#if CONJURE_TEST_DOUBLE && !CONJURE_TEST_EMULATED
TEST_CASE("GMRES has PETSc's figures on the model problems") {
  const auto closing_line = [](const example::Problem& problem, const std::string& flags) {
    Solver solver{jacobi_cg("-ksp_type gmres " + flags)};
    solver.assemble(example::assemble<Real>(solver.space(), problem));
    Values b(at(solver.rows()));
    Values x(b.size());
    solver.apply(Values(b.size(), 1), b);
    const Index iterations = solver.solve(b, x).iterations;
    return conjure::detail::text("Norm of error ", two_norm(x, 1), " iterations ", iterations);
  };
  CHECK_THAT(closing_line({example::Problem::Kind::flow3d, 16}, ""), says("iterations 46"));
  CHECK(closing_line({example::Problem::Kind::laplace2d, 100, 100},
                     "-ksp_norm_type preconditioned -ksp_rtol 9.802960494069209e-07") ==
        "Norm of error 0.00920721 iterations 719");
}
#endif

#if CONJURE_TEST_DOUBLE
TEST_CASE("the public nonsymmetric matrices take SciPy's iterations", "[data]") {
  for (const auto& row : manifest("matrices")) {
    if (row.at("kind") != "nonsymmetric") continue;
    INFO(row.at("file"));
    const Coo a = conjure::read_matrix<Real>(data_folder() / "matrices" / row.at("file"));
    const Values b = times_ones(a);
    CHECK(relative_residual(a, b, solve(a, b, "-ksp_type gmres -pc_type amg").x) <= 1.001e-8);
    const Solved solved = solve(a, b, "-ksp_type gmres");
    if (row.at("gmres30_jacobi_its") == "none") {
      CHECK_THAT(solved.message, says("stalled"));
      CHECK(solved.iterations < 10'000);
      continue;
    }
    if (row.at("file") == "watt_2.mtx") {  // SciPy stops once its identity rows hold, far from x
      CHECK(relative_distance(solved.x, Values(b.size(), 1)) < 1e-5);
    } else {
      CHECK_THAT(static_cast<double>(solved.iterations),
                 WithinRel(std::stod(row.at("gmres30_jacobi_its")), 0.05));
    }
    CHECK(relative_residual(a, b, solved.x) <= 1.001e-8);
    CHECK(relative_residual(a, b, solve(a, b, "-ksp_type bcgs").x) <= 1.001e-8);
  }
}

TEST_CASE("multigrid on the left solves convection with Neumann boundaries") {
  const Index n = 24;
  const double wind = GENERATE(0.01, 0.2, 1.0);
  Coo a = grid<Real>(n, n, 0);
  for (Index i = 0; i < n * n; ++i) {
    if (i % n == 0) continue;
    a.add(i, i, wind);
    a.add(i, i - 1, -wind);
  }
  const auto image = reference_product(a, Random(1).vector<Real>(a.rows));
  const Values b(image.begin(), image.end());
  const Solved solved =
      solve(a, b, "-ksp_type gmres -ksp_pc_side left -pc_type amg -ksp_constant_null_space");
  CHECK(solved.converged);
  CHECK(solved.iterations < 40);
  CHECK(relative_residual(a, b, solved.x) < 1e-6);
}
#endif

}  // namespace test
