#include "cli/problems.hpp"
#include "support/boundaries.hpp"
#include "support/elliptic.hpp"
#include "support/grids.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

/// Solves by smoothed aggregation, then again with doubled values, and compares the iterations and the answer
/// with one process.
void check_amg_like_one_rank(const Mpi& comm, const Coo& a, conjure::Rows rows, std::string flags,
                             const std::vector<Values>& modes = {}) {
  if (flags.find("amg") != std::string::npos) flags += " -pc_amg_light never";
  INFO(flags << " on " << comm.size() << " ranks, " << a.rows << " rows");
  const Values b = Random(1).vector<Real>(a.rows);
  Solver one{jacobi_cg(flags)};
  one.assemble(a);
  one.set_near_null_space({modes.begin(), modes.end()});
  Values expected(b.size());
  const Result alone = one.solve(b, expected);

  Coo own = rows_of(a, rows);
  MpiSolver solver(comm, with_extra("-pc_amg_collect 1 " + flags));  // so that a GPU spreads small levels too
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  std::vector<Values> own_modes;
  own_modes.reserve(modes.size());
  for (const Values& mode : modes) own_modes.push_back(part_of(mode, rows));
  solver.set_near_null_space({own_modes.begin(), own_modes.end()});
  for (int step = 0; step < 2; ++step) {
    Values x(at(rows.count));
    const Result result = solver.solve(part_of(b, rows), x);
    CHECK(result.converged);
    CHECK(5 * result.iterations <= 6 * alone.iterations);
    CHECK(largest_difference(x, part_of(expected, rows)) < 1e-7 * two_norm(expected));
    for (Real& value : own.values) value *= 2;
    for (Real& value : expected) value /= 2;
    solver.update_values(own.values);
  }
}

/// With no flags but for the solver ranks, and for a seeded x. The view is to name these levels.
void check_light_levels(const Mpi& comm, const Coo& a, conjure::Rows rows, const std::string& solver_ranks,
                        const char* levels, Index most_iterations) {
  INFO(solver_ranks << " of " << comm.size() << " ranks solve " << a.rows << " rows");
  const Values exact = Random(1).vector<Real>(a.rows);
  const auto image = reference_product(a, exact);
  const Coo own = rows_of(a, rows);
  MpiSolver solver(comm, with_extra("-pc_type amg -solver_ranks " + solver_ranks));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  Values x(at(rows.count));
  const Result result = solver.solve(part_of({image.begin(), image.end()}, rows), x);
  CHECK(result.converged);
  CHECK(result.iterations <= most_iterations);
  CHECK(largest_difference(x, part_of(exact, rows)) < 1e-5);
  const std::string description = solver.description();
  if (comm.rank() == 0) CHECK_THAT(description, says(levels));
}

}  // namespace

TEST_CASE("boxes serve slabs, also with partial planes, periodic ends and fixed rows", "[long]") {
  const CellGrid grid = rough(
      GENERATE(values<CellGrid>({{{24, 22, 63}}, {{20, 24, 60}, {true, false, true}}, {{450, 1, 403}}})));
  Boundary cut;  // across the ranks' borders
  for (Index z = 0; grid.periodic[0] && z < grid.sides[2]; ++z) cut[grid.index({5, 6, z})] = 0;
  const Coo a = with_identity_rows<Real>({grid.matrix<Real>(), Values(at(grid.cells()))}, cut).a;
  check_light_levels(world(), a, conjure::even_share(world(), a.rows), "all", "amg, boxes", 14);
  check_light_levels(world(), a, conjure::even_share(world(), a.rows), "1", "amg, boxes,", 10);
}

TEST_CASE("boxes serve a Cartesian decomposition, on its ranks or gathered from them", "[long]") {
  const bool flat = GENERATE(false, true);
  const CellGrid grid = flat ? rough({{131, 1, 110}}) : rough({{45, 38, 26}, {false, true, false}});
  std::vector<Index> shares;
  const Coo a =
      renumbered(grid.matrix<Real>(), grid.places_in_boxes(flat ? Point{2, 1, 2} : Point{2, 2, 1}, shares));
  on_ranks(4, [&](const Mpi& comm) {
    const conjure::Rows rows{std::accumulate(shares.begin(), shares.begin() + comm.rank(), Index{0}),
                             shares[at(comm.rank())]};
    check_light_levels(comm, a, rows, "all", "amg, boxes", 14);
    check_light_levels(comm, a, rows, "2", "amg, boxes", 14);
    check_light_levels(comm, a, rows, "1", "amg, boxes,", 10);
  });
}

TEST_CASE("plain aggregates serve a mesh on several ranks", "[long]") {
  const Coo a =
      conjure::Csr(example::assemble<Real>(conjure::Host(1), {example::Problem::Kind::mesh3d, 32})).entries();
  check_light_levels(world(), a, uneven_share(world(), a.rows, 3), "all -pc_amg_collect 1",
                     "plain aggregates", 20);
}

TEST_CASE("multigrid and Chebyshev take about one rank's iterations on several", "[long]") {
  using Kind = example::Problem::Kind;
  const int count = GENERATE(2, 5);
  const example::Problem problem = GENERATE(values<example::Problem>(
      {{Kind::laplace2d, 140}, {Kind::diffusion3d, 28}, {Kind::mesh3d, 16}, {Kind::laplace2d, 9}}));
  const Coo a = conjure::Csr(example::assemble<Real>(conjure::Host(1), problem)).entries();
  on_ranks(count, [&](const Mpi& comm) {
    const conjure::Rows rows = uneven_share(comm, a.rows, static_cast<int>(problem.n));
    check_amg_like_one_rank(comm, a, rows,
                            count == 2 ? "-pc_type amg -solver_ranks 1" : "-pc_type amg -solver_ranks all");
    if (count == 2) return;
    check_amg_like_one_rank(comm, a, conjure::even_share(comm, a.rows), "-pc_type amg -solver_ranks 3");
    check_amg_like_one_rank(comm, a, rows,
                            "-pc_type amg -solver_ranks all -pc_amg_collect 100000 -pc_amg_precision double");
    if (a.rows < 5000) check_amg_like_one_rank(comm, a, rows, "-pc_type chebyshev -solver_ranks all");
  });
}

TEST_CASE("a coarse level whose shares have become thin moves to fewer ranks", "[long]") {
  const Coo a = grid<Real>(3000, Index{2} * world().size(), 0.01);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  check_amg_like_one_rank(world(), a, rows, "-pc_type amg -solver_ranks all");
  MpiSolver solver(world(), with_extra("-pc_type amg -solver_ranks all -pc_amg_collect 1"));
  solver.assemble(rows_of(a, rows));
  solver.set_up();
  const std::string description = solver.description();
  const std::string on_all = conjure::detail::text("on ", world().size(), " ranks");
  if (world().rank() != 0) return;
  CHECK_THAT(description, says("in single precision") && says(on_all) && !says("stalls"));
  CHECK(description.find(on_all) == description.rfind(on_all));
}

TEST_CASE("a rank may have rows that need no coarse level, and no others", "[long]") {
  Coo a = grid<Real>(80, 80, 0.01);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  for (Index i = a.rows - a.rows / world().size(); i < a.rows; ++i) a.add(i, i, 1000);
  check_amg_like_one_rank(world(), a, rows, "-pc_type amg -solver_ranks all");
}

TEST_CASE("new values keep the coarse levels of a matrix that has moved to one rank", "[long]") {
  Coo own = rows_of(grid<Real>(60, 60, 0.01), conjure::even_share(world(), 3600));
  MpiSolver solver(world(),
                   with_extra("-pc_type amg -solver_ranks all -pc_amg_collect 100000 -pc_amg_update keep"));
  solver.assemble(own);
  for (int step = 0; step < 2; ++step) {
    Values x(at(solver.rows()));
    CHECK(solver.solve(Values(x.size(), 1), x).iterations < 30);
    CHECK_THAT(solver.description(), says(step == 0 ? "newly built" : "coarse levels kept"));
    for (Real& value : own.values) value *= static_cast<Real>(1.05);
    solver.update_values(own.values);
  }
}

TEST_CASE("multigrid takes rigid motions and a null space on several ranks") {
  const std::string flags = GENERATE("-pc_type amg -solver_ranks all", "-pc_type amg -solver_ranks 2");
  const Beam<Real> beam(40, 5);
  const conjure::Rows nodes = conjure::even_share(world(), beam.matrix.rows / 3);
  check_amg_like_one_rank(world(), beam.matrix, {3 * nodes.first, 3 * nodes.count},
                          flags + " -mat_block_size 3", conjure::rigid_body_modes(beam.coordinates, 3));
  const conjure::Rows all_or_none{world().rank() == 0 ? 0 : beam.matrix.rows,
                                  world().rank() == 0 ? beam.matrix.rows : 0};
  check_amg_like_one_rank(world(), beam.matrix, all_or_none, flags + " -mat_block_size 3",
                          conjure::rigid_body_modes(beam.coordinates, 3));
  const Coo neumann = grid<Real>(60, 70, 0);
  check_amg_like_one_rank(world(), neumann, uneven_share(world(), neumann.rows, 3),
                          flags + " -ksp_constant_null_space");
}

TEST_CASE("multigrid is not singular when a matrix with a zero on its diagonal moves to one rank", "[long]") {
  const Index n = GENERATE(20, 300);
  Coo a = grid<Real>(n, 1, 1);
  a.rows = a.columns = n + 1;
  a.add(n, 5, 1);
  a.add(5, n, 1);
  on_ranks(3, [&](const Mpi& comm) {
    check_amg_like_one_rank(comm, a, conjure::even_share(comm, a.rows),
                            "-pc_type amg -ksp_type gmres -ksp_pc_side left -solver_ranks all");
  });
}

TEST_CASE("a rank whose rows split a node makes multigrid fail on all") {
  const Coo a = grid<Real>(10, 10, 1);
  on_ranks(2, [&](const Mpi& comm) {
    const conjure::Rows rows = comm.rank() == 0 ? conjure::Rows{0, 49} : conjure::Rows{49, 51};
    const Coo own = rows_of(a, rows);
    MpiSolver solver(comm, with_extra("-pc_type amg -mat_block_size 2 -solver_ranks all"));
    solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
    CHECK_THROWS_WITH(solver.set_up(), says("49 rows from row 0 are no multiple of the block size 2"));
  });
}

}  // namespace test
