#include "support/elliptic.hpp"
#include "support/flows.hpp"
#include "support/suite.hpp"

namespace test {
namespace {

using conjure::SweepOrder;
using Line = std::vector<long double>;
using Table = std::vector<Line>;

/// The entries for which keep(row, column) holds.
template <class Keep>
Table table_of(const Coo& a, const Keep& keep) {
  Table table(at(a.rows), Line(at(a.rows)));
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    if (keep(a.row_indices[k], a.column_indices[k]))
      table[at(a.row_indices[k])][at(a.column_indices[k])] += a.values[k];
  }
  return table;
}

Table table_of(const Coo& a) {
  return table_of(a, [](Index, Index) { return true; });
}

/// Gaussian elimination that leaves every zero as it is, unless it `fills`.
Line eliminate_and_solve(Table a, Line x, bool fills) {
  const std::size_t n = x.size();
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t k = 0; k < i; ++k) {
      if (a[i][k] == 0) continue;
      const long double factor = a[i][k] / a[k][k];
      for (std::size_t j = k + 1; j < n; ++j) a[i][j] -= fills || a[i][j] != 0 ? factor * a[k][j] : 0;
      x[i] -= factor * x[k];
    }
  }
  for (std::size_t i = n; i-- > 0;) {
    for (std::size_t j = i + 1; j < n; ++j) x[i] -= a[i][j] * x[j];
    x[i] /= a[i][i];
  }
  return x;
}

/// Whole blocks in a pattern that is not symmetric, with a dominant diagonal.
Coo linked_blocks(Random& random, Index nodes, Index size) {
  Coo a{nodes * size, nodes * size};
  for (Index link = 0; link < 4 * nodes; ++link) {
    const Index other = link % 4 == 0 ? link / 4 : random.below(nodes);
    for (Index k = 0; k < size * size; ++k)
      a.add(link / 4 * size + k / size, other * size + k % size, static_cast<Real>(-random.weight()));
  }
  for (Index i = 0; i < a.rows; ++i) a.add(i, i, static_cast<Real>(9 * size));
  return tidy(a);
}

template <class M>
Values applied(M& m, const Values& r, const Space& space) {
  Vector z(space, std::ssize(r), nan);
  m.apply(Vector(space, r), z);
  return z.to_host();
}

}  // namespace

TEST_CASE("ILU in the matrix's order is the textbook's, by scalars and blocks, also after new values") {
  const Index size = GENERATE(1, 2, 5, 9);
  Random random(static_cast<int>(size));
  Coo a = linked_blocks(random, 120 / size, size);
  const Values r = random.vector<Real>(a.rows);
  const Space space;
  Csr matrix(space, a);
  conjure::Ilu ilu(matrix, {size, SweepOrder::natural});
  for (int round = 0; round < 2; ++round) {
    CHECK(relative_distance(applied(ilu, r, space),
                            eliminate_and_solve(table_of(a), {r.begin(), r.end()}, false)) < 20 * epsilon);
    for (Real& value : a.values) value *= static_cast<Real>(0.75 + random.weight() / 4);
    matrix.update_values(a.values);
    ilu.update();
  }
}

TEST_CASE("ILU by colours agrees with the matrix wherever that has an entry") {
  const Index size = GENERATE(1, 3);
  Random random(static_cast<int>(size));
  const Coo a = linked_blocks(random, 30 / size, size);
  const Space space;
  const Csr matrix(space, a);
  conjure::Ilu ilu(matrix, {size, SweepOrder::colors});
  CHECK_THAT(ilu.description(), says("colours"));
  Table transposed_inverse;
  for (Index j = 0; j < a.rows; ++j) {
    Values unit(at(a.rows));
    unit[at(j)] = 1;
    const Values column = applied(ilu, unit, space);
    transposed_inverse.emplace_back(column.begin(), column.end());
  }
  Values found;
  for (std::size_t k = 0; k < a.values.size(); ++k) {
    Line unit(at(a.rows));
    unit[at(a.row_indices[k])] = 1;
    found.push_back(
        static_cast<Real>(eliminate_and_solve(transposed_inverse, unit, true)[at(a.column_indices[k])]));
  }
  CHECK(relative_distance(found, a.values) < 20 * epsilon);
}

TEST_CASE("SOR is a forward and a backward sweep from zero") {
  const Index size = GENERATE(1, 4);
  const double omega = GENERATE(1.0, 1.25);
  Random random(3);
  const Coo a = linked_blocks(random, 80 / size, size);
  const Values r = random.vector<Real>(a.rows);
  Line expected(r.size());
  for (const Index direction : {1, -1}) {
    Coo part = a;
    Line residual = reference_product(a, expected);
    for (std::size_t i = 0; i < r.size(); ++i) residual[i] = r[i] - residual[i];
    for (std::size_t k = 0; k < a.values.size(); ++k) {
      if (a.row_indices[k] / size == a.column_indices[k] / size) part.values[k] /= static_cast<Real>(omega);
    }
    const Line step = eliminate_and_solve(
        table_of(part, [&](Index i, Index j) { return direction * (i / size - j / size) >= 0; }), residual,
        true);
    for (std::size_t i = 0; i < r.size(); ++i) expected[i] += step[i];
  }
  const Space space;
  const Ell matrix(space, a);
  conjure::Sor sor(matrix, {size, SweepOrder::natural, true, omega});
  CHECK(relative_distance(applied(sor, r, space), expected) < 20 * epsilon);
  CHECK_THROWS_WITH(conjure::Sor(matrix, {.omega = 2}), says("between 0 and 2"));
  CHECK_THROWS_WITH(conjure::Sor(matrix, {.block_size = 7}), says("no multiple of the block size 7"));
}

TEST_CASE("ICC is ILU where that is definite, and otherwise shifts until it is") {
  Random random(1);
  const Coo a = multiple_of(grid<Real>(11, 9, 0.1, [&](Index) { return random.weight(); }), GENERATE(1, -1));
  const Values r = random.vector<Real>(a.rows);
  const Space space;
  const Dia matrix(space, a);
  conjure::Icc icc(matrix, {.order = SweepOrder::natural});
  CHECK(relative_distance(applied(icc, r, space),
                          eliminate_and_solve(table_of(a), {r.begin(), r.end()}, false)) < 50 * epsilon);

  // Kershaw's matrix is definite, but its last pivot is negative.
  const Coo hard = dense({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}});
  const std::string flags = "-pc_type icc -pc_factor_mat_ordering_type natural";
  CHECK(solve(hard, {1, 2, 3, 4}, flags).converged);
  CHECK_THROWS_WITH(solve(hard, {1, 2, 3, 4}, flags + " -pc_factor_shift_type none"),
                    says("wrong sign in row 3"));
}

TEST_CASE("a zero pivot is shifted, or named") {
  const Coo a = GENERATE(dense({{2, 1, 0}, {2, 1, 1}, {0, 1, 1}}), dense({{1, 0, 0}, {0, 0, 1}, {0, 1, 0}}));
  const std::string flags = "-ksp_type gmres -pc_type ilu -pc_factor_mat_ordering_type natural";
  Solver solver{jacobi_cg(flags)};
  solver.assemble(a);
  Values x(3);
  CHECK(solver.solve(times_ones(a), x).converged);
  check_close(x, {1, 1, 1}, 1e4 * epsilon);
  CHECK_THAT(solver.description(), says("a zero pivot in row 1"));
  CHECK_THROWS_WITH(solve(a, x, flags + " -pc_factor_shift_type none"), says("a zero pivot in row 1"));
}

TEST_CASE("sweeps in either order save iterations, and serve multigrid as smoothers") {
  const Index side = is_emulated ? 14 : 90;
  const Coo a = grid<Real>(side, side, 0.02);
  const Values b = seeded_load(a);
  const Index jacobi = solve(a, b).iterations;
  const std::string kind = GENERATE(as<std::string>{}, "ilu", "icc", "sor");
  const std::string flags = "-pc_type " + kind + " -pc_factor_mat_ordering_type ";
  for (const std::string order : {"natural", "colors"}) {
    const Solved solved = solve(a, b, flags + order);
    INFO(flags << order);
    CHECK(solved.converged);
    CHECK(3 * solved.iterations < 2 * jacobi);
  }
  const Solved smoothed = solve(a, b, "-pc_type amg -pc_amg_smoother " + kind);
  CHECK(smoothed.converged);
  CHECK(smoothed.iterations <= 16);
}

}  // namespace test
