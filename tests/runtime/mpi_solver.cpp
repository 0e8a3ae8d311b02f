#include <numeric>

#include "cli/problems.hpp"
#include "support/data.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

std::string any_gathering() {
  return GENERATE(as<std::string>{}, " -solver_ranks all", " -solver_ranks 1", " -solver_ranks 2");
}

/// Solves on these ranks, and compares with one process.
void check_like_one_rank(const Mpi& comm, const Coo& a, conjure::Rows rows, const std::string& flags,
                         double slack) {
  INFO(flags << " on " << comm.size() << " ranks, " << a.rows << " rows");
  const Values b = times_ones(a);
  const Solved alone = solve(a, b, flags);
  const Coo own = rows_of(a, rows);
  MpiSolver solver(comm, with_extra(flags));
  solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
  Values x(at(rows.count));
  const Result result = solver.solve(part_of(b, rows), x);
  CHECK(result.converged);
  CHECK(static_cast<double>(std::abs(result.iterations - alone.iterations)) <=
        slack * static_cast<double>(alone.iterations));
  if (slack == 0) CHECK(largest_difference(x, part_of(alone.x, rows)) < 1e-9);

  Values all(b.size());
  std::copy(x.begin(), x.end(), all.begin() + rows.first);
  for (std::size_t i = 0; i < all.size(); i += 16)
    comm.sum(all.data() + i, static_cast<int>(std::min<std::size_t>(16, all.size() - i)));
  CHECK_THAT(relative_residual(a, b, all), WithinRel(result.relative_residual, 0.01));
}

Coo model(example::Problem::Kind kind, Index n) {
  return conjure::Csr(example::assemble<Real>(conjure::Host(1), {kind, n})).entries();
}

}  // namespace

TEST_CASE("1 to 5 ranks, gathered or not, give one rank's iterations and answer", "[long]") {
  using Kind = example::Problem::Kind;
  const int count = GENERATE(1, 2, 3, 4, 5);
  const std::string gathering = any_gathering();
  const std::vector<std::string> ways{"-mat_type auto", "-mat_type csr -ksp_norm_type natural",
                                      "-mat_type ell -pc_type none", "-ksp_type pipecg"};
  on_ranks(count, [&](const Mpi& comm) {
    int k = count;
    for (const Coo& a : {model(Kind::laplace2d, 35), model(Kind::poisson3d, 9), model(Kind::diffusion3d, 10),
                         model(Kind::mesh3d, 8)}) {
      const std::string& way = ways[at(k++ % 4)];
      check_like_one_rank(comm, a, uneven_share(comm, a.rows, k), way + gathering,
                          way.ends_with("none") ? 0.03 : 0);
    }
  });
}

TEST_CASE("the public matrices take one rank's iterations on several", "[data]") {
  int k = 0;
  for (const auto& row : manifest("matrices")) {
    if (row.at("kind") != "spd" || row.at("file") == "nos7.mtx") continue;
    const Coo a = conjure::read_matrix<Real>(data_folder() / "matrices" / row.at("file"));
    const std::string flags = ++k % 3 == 0 ? "-solver_ranks 2" : "-solver_ranks all";
    on_ranks(2 + k % 4, [&](const Mpi& comm) {
      check_like_one_rank(comm, a, conjure::even_share(comm, a.rows),
                          flags + " -ksp_norm_type unpreconditioned", 0.03);
    });
  }
}

TEST_CASE("time steps with a null space, in two halves, while another solver works on other ranks",
          "[long]") {
  const std::string gathering = any_gathering();
  const Mpi half = world().split(world().rank() % 2);
  Random random(world().rank() % 2);
  const Index nx = 61 + world().rank() % 2;  // so many values that they take the window several times
  const auto next = [&] {
    return banded<Real>(
        nx * 100, {1, 7, nx}, [&](Index, Index) { return random.weight(); }, [](Index) { return 0; });
  };
  const auto dealt = [&](std::size_t k) { return static_cast<int>(k / 1000) % half.size() == half.rank(); };
  MpiSolver solver(half, with_extra(gathering));
  solver.settings().history = true;
  solver.assemble(triplets_where(next(), dealt));
  const conjure::Rows rows{solver.first_row(), solver.rows()};
  const Values ones(at(rows.count), 1);
  for (const bool constant : {true, false}) {
    const Coo a = next();
    solver.update_values(triplets_where(a, dealt).values);
    solver.set_null_space(constant ? conjure::NullSpace<Real>{true}
                                   : conjure::NullSpace<Real>{false, {ones}});
    const Values b = random.vector<Real>(a.rows);
    const Values own_b = part_of(b, rows);
    Values x(own_b.size());
    solver.solve_begin(own_b, x);
    CHECK_THROWS_WITH(solver.set_up(), says("solve_end"));
    const Result result = solver.solve_end();
    CHECK(result.converged);
    CHECK(std::ssize(result.history) == result.iterations + 1);
    CHECK(largest_difference(x, part_of(solve(a, b, "-ksp_constant_null_space").x, rows)) < 1e-5);
  }
}

TEST_CASE("rows in CSR, sorted or not, give the answer of triplets, and take new values") {
  const std::string gathering = any_gathering();
  Random random(5);
  Coo a = tidy(grid<Real>(11, 9, 1, [&](Index) { return random.weight(); }));
  const Values b = random.vector<Real>(a.rows);
  const conjure::Rows rows = uneven_share(world(), a.rows, 2);
  for (const int base : {0, 1}) {
    Coo own = rows_of(a, rows);
    std::vector<int> offsets(at(rows.count + 1));
    for (const Index row : own.row_indices) ++offsets[at(row - rows.first + 1)];
    offsets[0] = base;
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    for (Index& column : own.column_indices) column += base;
    if (base == 1 && world().rank() % 2 == 0 && rows.count > 0) {
      std::swap(own.column_indices[0], own.column_indices[1]);
      std::swap(own.values[0], own.values[1]);
    }
    MpiSolver solver(world(), with_extra(gathering));
    solver.assemble(
        conjure::CsrArrays<Real>{rows.count, a.rows, offsets, own.column_indices, own.values, base});
    for (Real& value : own.values) value *= 2;
    solver.update_values(own.values);
    Values x(at(rows.count));
    CHECK(solver.solve(part_of(b, rows), x, {.rtol = 1e-12}).converged);
    for (Real& value : x) value *= 2;
    CHECK(largest_difference(x, part_of(solve(a, b, "-ksp_rtol 1e-12").x, rows)) < 1e-10);
  }
}

TEST_CASE("a preconditioning matrix on several ranks gives one rank's iterates") {
  Random random(5);
  const Coo a = grid<Real>(11, 9, 1, [&](Index) { return random.weight(); });
  const Values b = random.vector<Real>(a.rows);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  Solver alone{jacobi_cg()};
  alone.assemble(a);
  alone.assemble_preconditioning_matrix(grid<Real>(11, 9, 1));
  MpiSolver solver(world(), with_extra(any_gathering()));
  solver.assemble(rows_of(a, rows));
  solver.assemble_preconditioning_matrix(rows_of(grid<Real>(11, 9, 1), rows));
  for (int step = 0; step < 2; ++step) {
    Values x(at(rows.count));
    Values all(b.size());
    solver.solve(part_of(b, rows), x, {.max_iterations = 3});
    alone.solve(b, all, {.max_iterations = 3});
    CHECK(largest_difference(x, part_of(all, rows)) < 1e-12);
    const Coo p = grid<Real>(11, 9, 1, [&](Index) { return 100 * random.weight(); });
    alone.update_preconditioning_values(p.values);
    solver.update_preconditioning_values(rows_of(p, rows).values);
  }
}

TEST_CASE("the caller's operator and preconditioner work where no rank is gathered") {
  const Coo a = grid<Real>(5, 6, 1);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  const Coo own = rows_of(a, rows);
  const Space space;
  const conjure::Distributed<Csr> matrix(space, world(), rows.count, own.row_indices, own.column_indices,
                                         own.values);
  conjure::Solver solver(MPI_COMM_WORLD, space, with_extra("-solver_ranks all"));
  solver.set_operator(matrix);
  solver.set_preconditioner(conjure::Chebyshev(matrix));
  const Values ones(at(rows.count), 1);
  Values x(ones.size());
  CHECK(solver.solve(ones, x).converged);
  CHECK(largest_difference(x, ones) < 1e-7);
  CHECK(solver.first_row() == rows.first);
  const Csr local(space, tridiagonal());
  CHECK_THROWS_WITH(solver.set_operator(local), says("spread over its ranks"));

  MpiSolver gathered(world(), with_extra("-solver_ranks 1"));
  CHECK_THROWS_WITH(gathered.set_operator(matrix), says("-solver_ranks all"));
  static_assert(std::same_as<decltype(conjure::Solver(MPI_COMM_WORLD, conjure::Options())),
                             conjure::Solver<double, conjure::Host, Mpi>>);
}

TEST_CASE("a rank that is gathered goes on while its solver works") {
  on_ranks(2, [](const Mpi& comm) {
    MpiSolver solver(comm, with_extra("-solver_ranks 1"));
    solver.assemble(comm.rank() == 0 ? tridiagonal() : Coo{3, 3});
    // The solve cannot end until the other rank, back from solve_begin, has said so.
    solver.settings().monitor = [&](Index iteration, double /*norm*/) {
      if (iteration == 0) comm.all_gather(0);
    };
    const Values b(at(solver.rows()), 1);
    Values x(b.size());
    solver.solve_begin(b, x);
    if (!solver.is_solver_rank()) comm.all_gather(0);
    CHECK(solver.solve_end().converged);
    CHECK(solver.solver_ranks() == (comm.node().size() == 2 ? 1 : 2));
  });
}

TEST_CASE("long vectors reach the solver rank in rounds, from uneven shares and after an error", "[long]") {
  on_ranks(3, [&](const Mpi& comm) {
    const Index counts[] = {300'000, 0, 900'000};
    const Index count = counts[comm.rank()];
    const Index first = comm.rank() == 0 ? 0 : counts[0];
    std::vector<Index> rows(at(count));
    std::iota(rows.begin(), rows.end(), first);
    Values b(rows.begin(), rows.end());
    MpiSolver solver(comm, with_extra("-solver_ranks 1 -ksp_type cg -pc_type jacobi"));
    solver.assemble(count, rows, rows, Values(b.size(), 2));
    Values x(b.size(), 1);
    Values wrong(b.size() + (comm.rank() == 1 ? 1 : 0));
    CHECK_THROWS_WITH(solver.solve(b, wrong), says("rank 1: x has 1 elements"));
    Values y(b.size());
    for (const bool in_halves : {false, true}) {
      if (in_halves) solver.solve_begin(b, x);
      CHECK((in_halves ? solver.solve_end() : solver.solve(b, x)).converged);
      solver.apply(x, y);
      for (std::size_t i = 0; i < y.size(); ++i) y[i] = std::abs(y[i] - b[i]) + std::abs(2 * x[i] - b[i]);
      CHECK(two_norm(y) <= 1e-12 * two_norm(b));
      for (Real& value : b) value = 7 - value;
    }
  });
}

TEST_CASE("a monitor that cancels a solve reaches the gathered ranks") {
  MpiSolver solver(world(), with_extra("-solver_ranks 1"));
  solver.assemble(rows_of(grid<Real>(5, 6, 1), conjure::even_share(world(), 30)));
  solver.settings().monitor = [](Index /*iteration*/, double /*norm*/) {
    throw std::logic_error("cancelled");
  };
  Values x(at(solver.rows()));
  CHECK_THROWS_WITH(solver.solve(Values(x.size(), 1), x), says("cancelled"));
}

TEST_CASE("ranks of one solver need not be neighbours") {
  using conjure::detail::RankPlace;
  const conjure::detail::Partition partition(world(), 10);
  std::vector<RankPlace> places(at(world().size()));
  for (int r = 0; RankPlace & place : places) place = {0, 0, r++ % 2, 1};
  const conjure::detail::Renumbering renumber(partition, places);
  const int r = world().rank();
  CHECK(renumber(10 * r + 3) == 10 * (r / 2 + r % 2 * ((world().size() + 1) / 2)) + 3);
  CHECK(renumber.names()(renumber(10 * r + 3)) == 10 * r + 3);
}

TEST_CASE("bad input on one rank is the same error on all, and loses nothing") {
  MpiSolver solver(world(), with_extra(any_gathering()));
  const bool last = world().rank() == world().size() - 1;
  const std::string culprit = "rank " + std::to_string(world().size() - 1);
  const Coo a = grid<Real>(5, 6, 1);
  const conjure::Rows rows = conjure::even_share(world(), a.rows);
  const Coo good = rows_of(a, rows);
  solver.assemble(good);

  Coo bad = good;
  if (last) bad.add(30, 0, 1);
  CHECK_THROWS_WITH(solver.assemble(bad), says(culprit) && says("(row 30, column 0) is out of range"));
  CHECK_THROWS_WITH(solver.update_values(bad.values), says(culprit) && says("update_values got"));
  bad = good;
  if (last) bad.values.back() = nan;
  CHECK_THROWS_WITH(solver.assemble(bad), says("(row 29, column 29) has the value nan"));
  CHECK_THROWS_WITH(solver.update_values(bad.values), says(culprit) && says("is nan"));
  CHECK_THROWS_WITH(solver.assemble(last ? -1 : 1, {}, {}, {}), says(culprit + " cannot own -1 rows"));
  Values b(at(rows.count), 1);
  Values x(b.size());
  CHECK_THROWS_WITH(solver.solve(Values(b.size() + (last ? 1 : 0)), x), says(culprit + ": b has"));
  if (last) b.back() = infinity;
  CHECK_THROWS_WITH(solver.solve(b, x), says("element 29 of b is inf"));
  b.assign(b.size(), 1);
  CHECK(solver.solve(b, x).converged);
  CHECK(largest_difference(x, b) < 1e-7);

  CHECK_THROWS_WITH(MpiSolver(world(), conjure::Options(last ? "-solver_ranks 0" : "")),
                    says("auto, all and a number"));
  CHECK_THROWS_WITH(MpiSolver(world(), conjure::Options("-device_map 0,,1")), says("like 0,0,1,1"));
  CHECK_THROWS_WITH(conjure::read_matrix<Real>(world(), last ? "no such file" : "/dev/null/neither"),
                    says(world().size() > 1 ? "neither" : "no such"));
}

TEST_CASE("-ksp_view names the first zero on the diagonal of any rank, and the places") {
  MpiSolver solver(world(), with_extra("-solver_ranks all"));
  Coo a{world().size(), world().size()};
  a.add(world().rank(), world().rank(), world().rank() == world().size() - 1 ? 0 : 1);
  solver.assemble(a);
  solver.set_up();
  CHECK_THAT(solver.description(), says("first in row " + std::to_string(world().size() - 1)) &&
                                       says("rank 0: node 0") && says("transport"));
}

TEST_CASE("threads times ranks do not exceed the cores") {
  const int threads = conjure::host_share(world()).threads();
  CHECK((threads == 1 || std::getenv("OMP_NUM_THREADS") != nullptr ||
         long{threads} * world().node().size() <= sysconf(_SC_NPROCESSORS_ONLN)));
}

TEST_CASE("a solver may outlive MPI_Finalize") {
  MpiSolver& solver = session.survivor.emplace(world(), with_extra("-solver_ranks 2"));
  solver.assemble(rows_of(grid<Real>(5, 6, 1), conjure::even_share(world(), 30)));
  solver.set_up();
  CHECK(solver.nonzeros() == 128);  // the check is that the program then exits with 0
}

}  // namespace test
