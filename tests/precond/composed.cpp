// fieldsplit, cpr, ams, and multigrid on nodes that the coordinates show.
#include "support/coupled.hpp"
#include "support/flows.hpp"

namespace test {
namespace {

constexpr Index coupled_side = is_emulated ? 8 : 48;

void check_solved(const Viewed& solved, Index most_iterations, const std::string& shown) {
  INFO(solved.view);
  CHECK(solved.converged);
  CHECK(solved.iterations <= most_iterations);
  CHECK(solved.error < (is_double ? 1e-5 : 2e-2));
  CHECK_THAT(solved.view, says(shown) && !says("tried"));
}

}  // namespace

TEST_CASE("fieldsplit chooses the Schur complement from the blocks", "[composed]") {
  const std::string flags = GENERATE("-pc_type fieldsplit", "-pc_auto_direct false");
  check_solved(solve_seeded(staggered(coupled_side), flags), 40, is_emulated ? "fieldsplit" : "(diagonal)");
  check_solved(solve_seeded(staggered(coupled_side, {0, 1}), flags), 25, "(selfp)");
  check_solved(solve_seeded(staggered(coupled_side, {1, 0.5}), flags), 40, "selfp for inertia");
  check_solved(solve_seeded(staggered(coupled_side, {.wind = 1}), flags), 90, "(lsc)");
  check_solved(solve_seeded(tied_grids(coupled_side), flags), 40, "(augmented)");
}

TEST_CASE("fieldsplit finds the fields in any order and any units", "[composed]") {
  const auto [penalty, found_by] =
      GENERATE(std::pair(0.0, "zeros"), std::pair(-0.1, "signs"), std::pair(1e-3, "pairs"));
  const Coo a = staggered(coupled_side, {.penalty = penalty});
  const std::string split = conjure::detail::text(a.rows / 3, " constraints, by the ", found_by);
  std::vector<Index> pressure_first(at(a.rows));
  for (Index i = 0; i < a.rows; ++i) pressure_first[at(i)] = (i + a.rows / 3) % a.rows;
  for (const std::vector<Index>& places : {pressure_first, dealt_out(a.rows, 3)})
    check_solved(solve_seeded(renumbered(a, places), "-pc_type fieldsplit"), 45, split);

  const Values expected = Random(2).vector<Real>(a.rows);
  for (const double unit : {1e-6, 1e6}) {
    const auto of = [&](Index i) { return static_cast<Real>(3 * i < 2 * a.rows ? 1 : unit); };
    Coo scaled = a;
    for (std::size_t k = 0; k < a.values.size(); ++k)
      scaled.values[k] *= of(a.row_indices[k]) * of(a.column_indices[k]);
    Values x = expected;
    for (Index i = 0; i < a.rows; ++i) x[at(i)] /= of(i);
    Solver solver{conjure::Options("-pc_type fieldsplit")};
    solver.assemble(scaled);
    check_solved(solve_for(solver, scaled, x), 50, split);
  }
}

TEST_CASE("an enclosed flow needs no null space, and its pressure keeps the mean of zero", "[composed]") {
  const Coo a = staggered(coupled_side, {.enclosed = true});
  Values x = Random(3).vector<Real>(a.rows);
  const auto pressure = x.begin() + 2 * a.rows / 3;
  const double mean = 3 * std::accumulate(pressure, x.end(), 0.0) / static_cast<double>(a.rows);
  std::for_each(pressure, x.end(), [&](Real& each) { each -= static_cast<Real>(mean); });
  for (const std::string type : {"fieldsplit", "lu", "lu -ksp_norm_type preconditioned -ksp_pc_side left"}) {
    Solver solver{conjure::Options("-pc_type " + type)};
    solver.assemble(a);
    check_solved(solve_for(solver, a, x), 40, "is free in the constraints");
  }
}

TEST_CASE("the caller may name the fields, the method and the Schur complement", "[composed]") {
  const Coo a = staggered(coupled_side);
  std::vector<int> fields(at(a.rows));
  for (Index i = 0; i < a.rows; ++i) fields[at(i)] = static_cast<int>(2 - 3 * i / a.rows);
  check_solved(solve_seeded(a, "-pc_auto_direct false", [&](Solver& solver) { solver.set_fields(fields); }),
               40, conjure::detail::text(a.rows / 3, " constraints, by the caller's"));
  check_solved(solve_seeded(a, "-pc_type fieldsplit -ksp_type minres"), 90, "block diagonal");
  check_solved(solve_seeded(a, "-pc_type fieldsplit -fieldsplit_0_pc_type lu"), 30, "direct solver");
  const Coo p = staggered(coupled_side, {.penalty = -1});
  check_solved(solve_seeded(a, "-pc_type fieldsplit -pc_fieldsplit_schur_precondition a11",
                            [&](Solver& solver) { solver.assemble_preconditioning_matrix(p); }),
               40, "(a11)");
}

TEST_CASE("new values reuse the split and the inner levels, and may change the Schur complement",
          "[composed]") {
  Coo a = staggered(coupled_side);
  Solver solver{conjure::Options("-pc_type fieldsplit -fieldsplit_0_pc_amg_coarse_eq_limit 20")};
  solver.assemble(a);
  const Values x = Random(4).vector<Real>(a.rows);
  check_solved(solve_for(solver, a, x), 40, "newly built");
  solver.update_values((a = staggered(coupled_side, {1.25})).values);
  const Viewed again = solve_for(solver, a, x);
  check_solved(again, 45, "fieldsplit");
  CHECK_THAT(again.view, says("kept") || says("recomputed"));
  solver.update_values((a = staggered(coupled_side, {.wind = 0.75})).values);
  check_solved(solve_for(solver, a, x), 100, "(lsc)");
}

TEST_CASE("cpr finds the pressure, and follows new values", "[composed]") {
  Coo a = reservoir(is_emulated ? 10 : 60);
  Solver solver{conjure::Options(GENERATE("-pc_type cpr", "-pc_auto_direct false"))};
  solver.assemble(a);
  const Values x = Random(5).vector<Real>(a.rows);
  check_solved(solve_for(solver, a, x), 30, "pressure as unknown 1 of a cell's 2");
  solver.update_values((a = with_scaled_rows(a)).values);
  check_solved(solve_for(solver, a, x), 35, "cpr");
}

TEST_CASE("ams solves curl-curl equations, also where nothing conducts", "[composed]") {
  const std::string flags = GENERATE("-pc_type ams", "-pc_auto_direct false");
  const EdgeSystem edges(coupled_side);
  check_solved(solve_seeded(edges.a, flags, [&](Solver& solver) { edges.give_gradient(solver); }), 15,
               "ams, on");
  const EdgeSystem singular(coupled_side, true);
  const Viewed solved =
      solve_seeded(singular.a, flags, [&](Solver& solver) { singular.give_gradient(solver); });
  CHECK(solved.converged);
  CHECK(solved.iterations <= 20);
}

TEST_CASE("multigrid joins the values of discontinuous elements at each point", "[composed]") {
  check_solved(solve_seeded(discontinuous(coupled_side), "-pc_type amg"), 25, "scalar coarsening at 0.5");
}

TEST_CASE("what those three cannot take is refused with the cause", "[composed]") {
  const Coo scalar = grid<Real>(5, 5, 1);
  CHECK_THROWS_WITH(solve_seeded(scalar, "-pc_type fieldsplit"), says("two fields"));
  CHECK_THROWS_WITH(solve_seeded(scalar, "-pc_type cpr"), says("-mat_block_size"));
  CHECK_THROWS_WITH(solve_seeded(reservoir(6), "-pc_type cpr -pc_cpr_pressure 2"), says("has 2 unknowns"));
  CHECK_THROWS_WITH(solve_seeded(scalar, "-pc_type ams"), says("-gradient") && says("-coordinates"));
  Coo hub = grid<Real>(is_emulated ? 1 : 100, 100, 1);
  for (Index j = 0; j < 2 * hub.rows / 5; ++j) {
    hub.add(hub.rows, j, 1);
    hub.add(j, hub.rows, 1);
  }
  hub.columns = ++hub.rows;
  if (!is_emulated) CHECK_THROWS_WITH(solve_seeded(hub, "-pc_type fieldsplit"), says("would be dense"));
  EdgeSystem edges(4);
  Solver solver{conjure::Options()};
  solver.assemble(edges.a);
  CHECK_THROWS_WITH(solver.set_fields(std::vector<int>(5)), says("5 rows"));
  CHECK_THROWS_WITH(solver.set_fields(std::vector<int>(24, -1)), says("negative"));
  CHECK_THROWS_WITH(solver.set_coordinates(Values(22), 2), says("22 elements") && says("24 rows"));
  CHECK_THROWS_WITH(solver.set_coordinates(Values(24, nan), 2), says("NaN"));
  CHECK_THROWS_WITH(solver.set_coordinates(Values(48), 2, std::vector<int>(24, 2)), says("component is 2"));
  edges.gradient.values[3] = -1;
  CHECK_THROWS_WITH(edges.give_gradient(solver), says("lowest order"));
  edges.gradient.column_indices[0] = 16;
  CHECK_THROWS_WITH(edges.give_gradient(solver), says("16 vertices"));
}

TEST_CASE("coordinates serve unknowns that come axis by axis, or of which single ones were removed",
          "[composed]") {
  const Index side = is_emulated ? 3 : 6;
  const Beam<Real> beam(is_emulated ? 6 : 30, side);
  const std::string flags = is_double ? "-pc_type amg" : "-pc_type amg -ksp_rtol 1e-6";
  const auto give = [&](Solver& solver) { solver.set_coordinates(beam.coordinates, 3); };
  const Index most = solve_seeded(beam.matrix, flags, give).iterations + 3;
  const Index rows = beam.matrix.rows;
  const Viewed by_axes = solve_seeded(renumbered(beam.matrix, dealt_out(rows, rows / 3)), flags, give);
  CHECK(by_axes.converged);
  CHECK(by_axes.iterations <= most);
  CHECK_THAT(by_axes.view, says("ordered by their points"));

  std::vector<Index> places;
  std::vector<int> components;
  Values points;
  for (Index i = 0; i < rows; ++i) {
    const bool on_roller = i % 3 == 2 && i / 3 % side == 0;
    places.push_back(on_roller ? -1 : std::ssize(components));
    if (on_roller) continue;
    components.push_back(static_cast<int>(i % 3));
    points.insert(points.end(), beam.coordinates.begin() + i / 3 * 3,
                  beam.coordinates.begin() + i / 3 * 3 + 3);
  }
  const Viewed rolled = solve_seeded(renumbered(beam.matrix, places), flags,
                                     [&](Solver& solver) { solver.set_coordinates(points, 3, components); });
  CHECK(rolled.converged);
  CHECK(rolled.iterations <= most);
}

}  // namespace test
