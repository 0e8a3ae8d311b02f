// The steps of a finite-volume code: values in parts, shared patterns, relaxed equations and sliding meshes.
#include "support/elliptic.hpp"
#include "support/faces.hpp"

namespace test {
namespace {

constexpr Index step_side = is_emulated ? 14 : 40;

void check_holds(Solver& solver, const Coo& a) {
  const Values x = Random(9).vector<Real>(a.rows);
  Values y(x.size());
  solver.apply(x, y);
  check_product(y, a, x);
}

Result take_step(Solver& solver, const Coo& a) {
  const Values b = seeded_load(a);
  Values x(b.size());
  Result result = solver.solve(b, x);
  CHECK(result.converged);
  CHECK(relative_residual(a, b, x) <= 1.01 * solver.settings().rtol.value_or(0));
  return result;
}

}  // namespace

TEST_CASE("new values may come in parts, from anywhere, and one part may stand twice") {
  Solver solver{jacobi_cg("-mat_type " + any_format())};
  solver.assemble(sliding_mesh(8, 0, 1).triplets());
  const Faces symmetric = sliding_mesh(8, 0, 2);
  solver.update_values_in_parts({symmetric.diagonal, symmetric.upper, {}, symmetric.upper});
  check_holds(solver, symmetric.triplets());

  Faces windy = sliding_mesh(8, 0, 3, 2);
  const Vector in_space(solver.space(), windy.upper);
  solver.update_values_in_parts({windy.diagonal, in_space, windy.lower});
  const Coo held = windy.triplets();
  check_holds(solver, held);

  CHECK_THROWS_WITH(solver.update_values_in_parts({windy.diagonal, windy.upper}), says("got 176 values"));
  windy.lower[0] = nan;
  CHECK_THROWS_WITH(solver.update_values_in_parts({windy.diagonal, windy.upper, windy.lower}), says("row 1"));
  check_holds(solver, held);
}

TEST_CASE("any cut of any triplets' values gives the same matrix") {
  Random random(GENERATE(range(0, 12)));
  Coo a{20, 20};
  for (int k = 0; k < 90; ++k) a.add(random.below(20), random.below(20), 1);
  Solver solver{jacobi_cg()};
  solver.assemble(a);
  a.values = random.vector<Real>(90);
  std::vector<Values> arrays(at(1 + random.below(7)));
  for (Index k = 0, part = 0; k < 90; ++k) {
    if (part + 1 < std::ssize(arrays) && random.below(12) == 0) ++part;
    arrays[at(part)].push_back(a.values[at(k)]);
  }
  solver.update_values_in_parts({arrays.begin(), arrays.end()});
  check_holds(solver, a);
}

TEST_CASE("solvers that share a pattern have values of their own") {
  const std::string format = any_format();
  const Coo pressure = sliding_mesh(8, 1, 1).triplets();
  const Coo momentum = sliding_mesh(8, 1, 2, 3, 0.7).triplets();
  std::optional<Solver> first(jacobi_cg("-mat_type " + format));
  Solver second{jacobi_cg("-mat_type " + GENERATE_COPY(as<std::string>{}, format, "auto"))};
  CHECK_THROWS_WITH(second.assemble_like(*first, momentum.values), says("has assembled a matrix"));
  first->assemble(pressure);
  first->update_values(pressure.values);
  CHECK_THROWS_WITH(second.assemble_like(*first, Values(3)), says("got 3 values"));
  second.assemble_like(*first, momentum.values);
  check_holds(*first, pressure);
  check_holds(second, momentum);

  const Coo later = sliding_mesh(8, 1, 3).triplets();
  first->update_values(later.values);
  check_holds(second, momentum);
  first.reset();
  second.update_values(later.values);
  check_holds(second, later);
}

TEST_CASE("a shared pattern takes no memory again") {
  const Coo a = sliding_mesh(step_side, 3, 1).triplets();
  const auto bytes = [&](bool shares) {
    Solver model{jacobi_cg("-mat_type ell")};
    model.assemble(a);
    model.update_values(a.values);
    Solver solver{jacobi_cg("-mat_type ell")};
    shares ? solver.assemble_like(model, a.values) : solver.assemble(a);
    solver.update_values(a.values);
    return solver.space().ledger().bytes();
  };
  CHECK(10 * bytes(true) < 13 * std::ssize(a.values) * Index{sizeof(Real)});
  CHECK(bytes(false) > 2 * bytes(true));
}

TEST_CASE("relaxed transport gets Jacobi's sweeps, unless its margin is too small for the tolerance") {
  const auto choice = [](double relaxation, const std::string& rtol) {
    Solver solver{conjure::Options("-ksp_rtol " + rtol)};
    const Coo a = sliding_mesh(step_side, 0, 1, 5, relaxation).triplets();
    solver.assemble(a);
    take_step(solver, a);
    return solver.description();
  };
  CHECK_THAT(choice(0.7, "1e-4"), says("-pc_type jacobi_sweeps -pc_jacobi_sweeps 4"));
  CHECK_THAT(choice(0.9, "1e-4"), says("type: jacobi_sweeps, 8"));
  CHECK_THAT(choice(0.9, "1e-4 -pc_jacobi_sweeps 3"), says("type: jacobi_sweeps, 3"));
  CHECK_THAT(choice(0.9, "0.1 -ksp_min_it 12 -ksp_max_it 12"), says("type: jacobi_sweeps, 8"));
  CHECK_THAT(choice(0.975, "0.1"), says("type: jacobi_sweeps, 8"));
  CHECK_THAT(choice(0.975, "1e-4"), says("type: amg"));
}

TEST_CASE("Jacobi's sweeps are those of the textbook, in any units") {
  const double unit = GENERATE(1.0, is_double ? 1e-60 : 1e-12);
  const int count = GENERATE(1, 2, 5);
  const Coo a = multiple_of(sliding_mesh(6, 1, 1, 2, 0.8).triplets(), unit);
  const Values b = seeded_load(a);
  Values steps(b.size());
  for (int k = 0; k < count; ++k) {
    const auto product = reference_product(a, steps);
    for (std::size_t i = 0; i < b.size(); ++i)
      steps[i] += static_cast<Real>((b[i] - product[i]) / a.values[i]);
  }
  const Csr matrix(Space(), a);
  Vector z(matrix.space(), a.rows);
  conjure::JacobiSweeps(matrix, count).apply(Vector(matrix.space(), b), z);
  CHECK(relative_distance(z.to_host(), steps) < 100 * epsilon);

  // One iteration gives a multiple of them.
  const std::string method = GENERATE(as<std::string>{}, "gmres", "fgmres");
  Values x = solve(a, b,
                   conjure::detail::text(
                       "-ksp_norm_type unpreconditioned -ksp_max_it 1 -pc_type jacobi_sweeps -ksp_type ",
                       method, " -pc_jacobi_sweeps ", count, " -mat_type ", any_format()))
                 .x;
  const double factor = two_norm(steps) / two_norm(x);
  for (Real& element : x) element = static_cast<Real>(element * factor);
  CHECK(relative_distance(x, steps) < 1e-5);
}

TEST_CASE("multigrid keeps its levels under a sliding interface, and not for another mesh") {
  Solver solver{jacobi_cg("-pc_type amg -ksp_rtol 1e-3")};
  Coo a = sliding_mesh(step_side, 0, 1, 0, 0.999).triplets();
  solver.assemble(a);
  const Index fresh = take_step(solver, a).iterations;
  for (int step = 1; step < 3; ++step) {
    solver.assemble(a = sliding_mesh(step_side, step, step, 0, 0.999).triplets());
    CHECK(take_step(solver, a).iterations <= fresh + 3);
    CHECK_THAT(solver.description(), !says("newly built"));
  }
  solver.assemble(a = renumbered(a, shuffled_nodes(a.rows, 1)));
  CHECK(take_step(solver, a).iterations <= fresh + 3);
  CHECK_THAT(solver.description(), says("newly built"));
}

TEST_CASE("neither a few rows nor a common factor renew multigrid's levels") {
  if (!is_double || is_emulated) return;  // only levels in a lower precision are scaled
  Solver solver{jacobi_cg("-pc_type amg -ksp_rtol 1e-3")};
  Faces mesh = sliding_mesh(step_side, 0, 1, 0, 0.999);
  solver.assemble(mesh.triplets());
  const Index fresh = take_step(solver, mesh.triplets()).iterations;
  for (const Index cell : {70, 801}) mesh.diagonal[at(cell)] *= 1.6F;
  const Coo a = multiple_of(mesh.triplets(), 7);
  solver.update_values(a.values);
  CHECK(take_step(solver, a).iterations <= fresh + 1);
  CHECK_THAT(solver.description(), says("coarse levels kept"));
}

TEST_CASE("a change of kind that the sample misses shows in the solve") {
  if (is_emulated) return;
  constexpr Index n = 150;
  Solver solver{conjure::Options("-pc_type amg -ksp_rtol 1e-5")};
  Faces mesh = sliding_mesh(n, 0, 1, 0, 0.999);
  solver.assemble(mesh.triplets());
  take_step(solver, mesh.triplets());
  for (std::size_t f = 20'000; f < 20'040; ++f) mesh.diagonal[at(mesh.neighbours[f])] -= mesh.lower[f] *= 300;
  solver.update_values(mesh.triplets().values);
  CHECK(take_step(solver, mesh.triplets()).iterations < 80);
  CHECK_THAT(solver.description(), says("since the matrix is nonsymmetric"));
}

}  // namespace test
