#include "support/callers_code.hpp"
#include "support/elliptic.hpp"

namespace test {
namespace {

constexpr Index amg_side = is_emulated ? 17 : 120;

/// Solves for a seeded x. Returns the iterations.
Index amg_iterations(const Coo& a, const std::string& flags = "") {
  const auto exact = reference_product(a, Random(5).vector<Real>(a.rows));
  const Values b(exact.begin(), exact.end());
  const Solved solved = solve(a, b, "-pc_type amg -ksp_norm_type unpreconditioned " + flags);
  INFO(solved.message);
  CHECK(solved.converged);
  CHECK(relative_residual(a, b, solved.x) <= (is_double ? 1.01e-8 : 1.01e-5));
  return solved.iterations;
}

Coo uneven_grid(int seed) {
  Random random(seed);
  return diffusion<Real>(amg_side, [&](Index, Index) { return random.weight(); });
}

Coo scaled(Coo a, double factor) {
  for (Real& value : a.values) value = static_cast<Real>(value * factor);
  return a;
}

Values cycle_of(const conjure::Amg<Real, Space>& m, const Space& space, const Values& r) {
  Vector z(space, m.rows(), nan);
  m.apply(Vector(space, r), z);
  return z.to_host();
}

}  // namespace

TEST_CASE("multigrid's cycle is symmetric, definite, and the same bits every time") {
  const Coo a = uneven_grid(GENERATE(1, 2));
  const Space space;
  const Dia matrix(space, a);
  const conjure::Amg m(matrix);
  const Values u = Random(3).vector<Real>(a.rows);
  const Values v = Random(4).vector<Real>(a.rows);
  const auto dot = [](const Values& x, const Values& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const Values mu = cycle_of(m, space, u);
  CHECK(dot(u, mu) > 0);
  CHECK_THAT(dot(v, mu), WithinAbs(dot(u, cycle_of(m, space, v)), 1e3 * epsilon * dot(u, mu)));
  CHECK((cycle_of(conjure::Amg(matrix), space, u) == mu));
}

TEST_CASE("multigrid takes few iterations, whatever the format, sign and scale") {
  const Coo a = uneven_grid(1);
  const Index plain = amg_iterations(a, "-mat_type " + any_format());
  CHECK(plain <= 16);
  CHECK(amg_iterations(scaled(a, is_double ? -0x1p400 : -0x1p30)) == plain);
  CHECK(amg_iterations(scaled(a, is_double ? 0x1p-400 : 0x1p-30)) == plain);
}

TEST_CASE("multigrid takes the caller's unsorted rows that count from 1") {
  const Coo a = uneven_grid(1);
  std::vector<int> offsets(at(a.rows + 1), 1);
  for (std::size_t k = 0; k < a.values.size(); ++k)
    offsets[at(a.row_indices[k] + 1)] = static_cast<int>(k) + 2;
  std::vector<int> columns;
  columns.reserve(a.values.size());
  for (const Index j : a.column_indices) columns.push_back(static_cast<int>(j) + 1);
  Values values = a.values;
  if (GENERATE(false, true)) {
    std::swap(columns[0], columns[1]);
    std::swap(values[0], values[1]);
  }
  const Space space;
  const auto in_space =
      std::tuple(conjure::detail::copy_of(space, offsets), conjure::detail::copy_of(space, columns),
                 conjure::detail::copy_of(space, values));
  const Csr view = Csr::view(
      space, {a.rows, a.rows, std::get<0>(in_space), std::get<1>(in_space), std::get<2>(in_space), 1});
  const Csr copy(space, a);
  const Values r = Random(3).vector<Real>(a.rows);
  CHECK(relative_distance(cycle_of(conjure::Amg(view), space, r), cycle_of(conjure::Amg(copy), space, r)) <
        1e3 * epsilon);
}

TEST_CASE("multigrid copes with hard coefficients") {
  constexpr Index n = amg_side;
  const auto jumps = [](Index patch) {
    const auto k = [=](Index i) {
      const auto seed = static_cast<std::uint64_t>(i % n / patch + i / n / patch * n);
      return conjure::detail::uniform(seed) < 0.5 ? 1 : is_double ? 1e6 : 1e2;
    };
    return diffusion<Real>(n, [=](Index i, Index offset) { return 2 / (1 / k(i) + 1 / k(i + offset)); });
  };
  CHECK(amg_iterations(jumps(8)) <= 22);
  CHECK(amg_iterations(jumps(1)) <= 30);
  CHECK(amg_iterations(diffusion<Real>(n, [](Index, Index offset) { return offset == 1 ? 1000.0 : 1.0; })) <=
        25);
  CHECK(amg_iterations(bilinear<Real>(n, 1, 1)) <= 16);
  CHECK(amg_iterations(bilinear<Real>(n, 1, 1000)) <= 25);
}

TEST_CASE("multigrid copes with identity rows, separate parts and a hub") {
  const Coo part = uneven_grid(1);
  const auto is_fixed = [](Index i) { return i % 37 == 0; };
  Coo a{2 * part.rows, 2 * part.rows};
  for (std::size_t k = 0; k < part.values.size(); ++k) {
    const Index i = part.row_indices[k];
    const Index j = part.column_indices[k];
    a.add(2 * i, 2 * j, part.values[k]);
    if (i == j || !(is_fixed(i) || is_fixed(j)))
      a.add(2 * i + 1, 2 * j + 1, is_fixed(i) ? 1 : part.values[k]);
  }
  CHECK(amg_iterations(a) <= 18);

  Coo with_hub = part;
  for (Index j = 1; j < part.rows; ++j) {
    for (const Index i : {Index{0}, j}) with_hub.add(i, i, Real{1} / 1024);
    with_hub.add(0, j, Real{-1} / 1024);
    with_hub.add(j, 0, Real{-1} / 1024);
  }
  CHECK(amg_iterations(with_hub) <= 20);
}

TEST_CASE("multigrid solves pure Neumann problems") {
  CHECK(amg_iterations(grid<Real>(amg_side, amg_side, 0), "-ksp_constant_null_space") <= 18);
  CHECK(amg_iterations(grid<Real>(7, 9, 0), "-ksp_constant_null_space") <= 2);
  // Many separate parts, each singular, and no null space given.
  Random random(1);
  CHECK(amg_iterations(banded<Real>(
            amg_side * amg_side, {1}, [&](Index i, Index) { return i % 41 == 40 ? 0 : random.weight() / 3; },
            [](Index) { return 0.0; })) <= 25);
}

TEST_CASE("multigrid says where it ends") {
  const Space space;
  const Csr small(space, tridiagonal());
  CHECK_THAT(conjure::Amg(small).description(), says("level 0: 3 rows, 7 entries, dense inverse"));
  CHECK(amg_iterations(tridiagonal()) == 1);
  const Coo dominant = grid<Real>(20, 20, 100);
  const Csr matrix(space, dominant);
  CHECK_THAT(conjure::Amg(matrix).description(), says("coarsening stalls here"));
  CHECK(amg_iterations(dominant) <= 8);
  const Csr large(space, uneven_grid(1));
  CHECK_THAT(conjure::Amg(large).description(), says("operator complexity 1.") && says("level 1: "));
}

TEST_CASE("rigid motions are what a free body sends to zero") {
  const Beam<Real> body(3, 3, true);
  const auto modes = conjure::rigid_body_modes(body.coordinates, 3);
  REQUIRE(modes.size() == 6);
  for (const Values& mode : modes) {
    CHECK(two_norm(mode) > 1);
    CHECK(two_norm(reference_product(body.matrix, mode)) < 100 * epsilon);
  }
  const auto flat = conjure::rigid_body_modes(Values{1, 2, 3, 5}, 2);
  CHECK((flat == std::vector<Values>{{1, 0, 1, 0}, {0, 1, 0, 1}, {-2, 1, -5, 3}}));
  CHECK_THROWS_WITH(conjure::rigid_body_modes(Values(4), 3), says("no multiple of 3"));
}

TEST_CASE("with rigid motions, multigrid solves elasticity in few iterations") {
  const Beam<Real> beam(is_emulated ? 8 : 60, is_emulated ? 3 : 9);
  const auto modes = conjure::rigid_body_modes(beam.coordinates, 3);
  const Values b = Random(1).vector<Real>(beam.matrix.rows);
  Solver solver(
      jacobi_cg(std::string("-pc_type amg -mat_block_size 3") + (is_double ? "" : " -ksp_rtol 0.02")));
  solver.assemble(beam.matrix);
  Values x(b.size());
  const Result translations = solver.solve(b, x);
  solver.set_near_null_space({modes.begin(), modes.end()});
  x.assign(b.size(), 0);
  const Result all = solver.solve(b, x);
  CHECK(translations.converged);
  CHECK(all.converged);
  CHECK(all.iterations <= 25);
  CHECK(all.iterations < translations.iterations);
}

TEST_CASE("multigrid refuses what it cannot use") {
  const Space space;
  const Csr a(space, grid<Real>(5, 5, 1));
  CHECK_THROWS_WITH(conjure::Amg(a, {.block_size = 2}),
                    says("25 rows from row 0 are no multiple of the block size 2"));
  CHECK_THROWS_WITH(conjure::Amg(a, {.block_size = 33}), says("from 1 to 32"));
  const Values too_short(24, 1);
  const Values broken(25, nan);
  CHECK_THROWS_WITH(conjure::Amg(a, {.near_null_space = {too_short}}), says("vector 0 has 24 elements"));
  CHECK_THROWS_WITH(conjure::Amg(a, {.near_null_space = {broken}}), says("NaN or Inf"));
  const OwnOperator own{a};
  Solver solver(jacobi_cg("-pc_type amg"));
  solver.set_operator(own);
  CHECK_THROWS_WITH(solver.set_up(), says("a stored matrix"));
}

TEST_CASE("after new values, multigrid recomputes its numbers") {
  const Coo a = uneven_grid(1);
  const Space space;
  Ell matrix(space, a);
  conjure::Amg m(matrix);
  const Values r = Random(3).vector<Real>(a.rows);
  Values expected = cycle_of(m, space, r);
  for (Real& value : expected) value /= 4;
  matrix.update_values(uneven_grid(2).values);
  m.update();
  matrix.update_values(scaled(a, 4).values);
  m.update();
  CHECK((cycle_of(m, space, r) == expected));
  CHECK_THAT(m.description(), says("numbers recomputed"));
}

TEST_CASE("multigrid chooses anew when new values have outgrown its aggregates") {
  const Coo easy = grid<Real>(4 * amg_side, 9, 1e4);
  const Coo hard = grid<Real>(4 * amg_side, 9, is_double ? 1e-6 : 1e-3);
  const Values b = Random(1).vector<Real>(easy.rows);
  Solver solver(
      jacobi_cg("-pc_type amg -pc_amg_update recompute -ksp_initial_guess_nonzero false -ksp_rtol 1e-2"));
  solver.assemble(easy);
  Values x(b.size());
  solver.solve(b, x);
  solver.update_values(hard.values);
  const Index stalled = solver.solve(b, x).iterations;
  CHECK_THAT(solver.description(), says("coarsening stalls"));
  solver.update_values(hard.values);
  CHECK(solver.solve(b, x).iterations < stalled);
  CHECK_THAT(solver.description(), says("newly built") && says("level 1: "));
}

TEST_CASE("with reuse, multigrid keeps its levels until the iterations have grown") {
  const Coo a = uneven_grid(1);
  const Values b = times_ones(a);
  Solver solver(
      jacobi_cg("-pc_type amg -pc_amg_light never -pc_amg_update keep -ksp_initial_guess_nonzero false "
                "-ksp_rtol 1e-4"));
  solver.assemble(a);
  Values x(b.size());
  const Index first = solver.solve(b, x).iterations;
  const auto step = [&](double factor) {
    solver.update_values(scaled(a, factor).values);
    const Result result = solver.solve(b, x);
    CHECK(result.converged);
    return result.iterations;
  };
  CHECK(step(1.05) <= first + 1);
  CHECK(step(64) > 2 * first);
  CHECK_THAT(solver.description(), says("coarse levels kept"));
  CHECK(step(64) == first);
  CHECK_THAT(solver.description(), says("newly built"));
}

}  // namespace test
