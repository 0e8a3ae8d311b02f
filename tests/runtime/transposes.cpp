// Transposed solves, and the transposes of all preconditioners.
#include "support/transposes.hpp"

#include "support/boundaries.hpp"

namespace test {
namespace {

constexpr Index transposed_side = is_emulated ? 7 : 24;

void check_exact(const Coo& a, const std::string& flags, const std::function<void(Engine&)>& prepare = {}) {
  INFO(flags);
  const auto engine =
      conjure::detail::make_engine<Real, Space>(conjure::Self(), std::nullopt, conjure::Options(flags));
  engine->assemble(conjure::detail::MatrixRole::system, conjure::detail::MatrixInput<Real>::of(a));
  if (prepare) prepare(*engine);
  const bool rounds = !is_double || flags.find("fgmres") != std::string::npos;
  for (const double factor : {1.0, 1.25}) {
    engine->update_values(conjure::detail::MatrixRole::system,
                          conjure::View<const Real>(multiple_of(a, factor).values));
    CHECK(misfit_of_transpose(*engine, {0, a.rows}) < (rounds ? 2e-4 : 1e-11));
  }
}

}  // namespace

TEST_CASE("every preconditioner's transpose is exact", "[transpose]") {
  const Coo flow = with_identity_rows(LinearSystem<Real>{swirl<Real>(transposed_side, 100),
                                                         Values(at(transposed_side * transposed_side))},
                                      {{3, 1.0}, {40, 2.0}})
                       .a;
  const Coo cells = sound<Real>(is_emulated ? 5 : 16, true);
  const std::string method = GENERATE("-ksp_type gmres", "-ksp_type fgmres");
  for (const auto& kind : general_preconditioners()) {
    if (!kind.chooses) check_exact(flow, method + " -pc_type " + kind.name);
  }
  for (const char* flags :
       {"amg -pc_amg_smoother ilu -pc_amg_cycle w -pc_amg_coarse_eq_limit 8", "amg -pc_amg_renumber always",
        "amg -pc_amg_transfers symmetric", "amg -pc_amg_coarse_type lu",
        "sor -pc_sor_omega 1.25 -pc_factor_mat_ordering_type colors", "matched -matched_pc_type amg"})
    check_exact(flow, method + " -pc_type " + flags);
  for (const char* type : {"amg -pc_amg_coarse_eq_limit 16", "ilu", "pbjacobi"})
    check_exact(cells, method + " -mat_block_size 3 -pc_type " + type);
  for (const char* type : {"matched", "lu"})
    check_exact(shuffled_diagonal<Real>(transposed_side, 1), method + " -pc_type " + type);
  check_exact(reservoir(transposed_side), method + " -pc_type cpr");
  for (const Coo& a : {staggered(transposed_side, {.inertia = 0.5, .wind = 1, .enclosed = true}),
                       tied_grids(transposed_side)})
    check_exact(a, method + " -pc_type fieldsplit");
  EdgeSystem edges(transposed_side);
  edges.a.add(0, 1, 0.125);
  check_exact(edges.a, method + " -pc_type ams", [&](Engine& engine) {
    const Coo& g = edges.gradient;
    engine.set_gradient({g.row_indices, g.column_indices, g.values, 0, edges.coordinates, 2});
  });
}

TEST_CASE("a transposed solve needs no new set-up, and about as many iterations", "[transpose]") {
  const Index side = is_emulated ? 6 : 20;
  const LinearSystem<Real> held = with_identity_rows(
      LinearSystem<Real>{dirichlet_grid<Real>(2 * side), Values(at(4 * side * side))}, two_sides(2 * side));
  for (Coo a : {swirl<Real>(2 * side, 1000), reservoir(2 * side), held.a,
                grid<Real>(2 * side, 2 * side, 0.01), staggered(side, {.wind = 1})}) {
    Solver solver{conjure::Options("-pc_auto_direct false -log_view")};
    std::ostringstream unread;
    solver.set_output(unread);
    solver.assemble(a);
    const Values expected = Random(1).vector<Real>(a.rows);
    for (const double factor : {1.0, 2.0}) {
      solver.update_values((a = multiple_of(a, factor)).values);
      const Viewed forward = solve_for(solver, a, expected);
      Values x(expected.size());
      const Values b = load_for(transposed(a), expected);
      const Result result = solver.solve_transpose(b, x);
      INFO(forward.view);
      CHECK(result.converged);
      CHECK(3 * result.iterations <= 4 * forward.iterations + 6);
      CHECK(relative_residual(transposed(a), b, x) <= (is_double ? 1e-8 : 1e-5));
      CHECK(relative_distance(x, expected) < (is_double ? 1e-4 : 3e-2));
      CHECK(solver.description().ends_with(forward.view.substr(forward.view.find("PC Object"))));
    }
    solver = Solver{conjure::Options()};
  }
}

TEST_CASE("a transposed solve may come first, falls back as any other, and names what it cannot take",
          "[transpose]") {
  for (const char* flags : {"", "-pc_auto_direct false", "-ksp_guess_type fischer"}) {
    const Coo a = shuffled_diagonal<Real>(transposed_side, 2);
    const Values expected = Random(2).vector<Real>(a.rows);
    Solver solver{conjure::Options(flags)};
    solver.assemble(a);
    for (int solve = 0; solve < 2; ++solve) {
      Values x(expected.size());
      CHECK(solver.solve_transpose(load_for(transposed(a), expected), x).converged);
      CHECK(relative_distance(x, expected) < (is_double ? 1e-5 : 1e-2));
      CHECK(solve_for(solver, a, expected).error < (is_double ? 1e-5 : 1e-2));
    }
  }
  const Csr a(Space(), dense({{2, 1}, {0, 2}}));
  const Vector b(a.space(), 2, 1);
  Vector x(a.space(), 2, 0);
  CHECK_THROWS_WITH(conjure::Gmres(a).solve(b, x, {.transpose = true}), says("only a Solver"));
}

}  // namespace test
