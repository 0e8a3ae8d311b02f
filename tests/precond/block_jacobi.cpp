#include "support/suite.hpp"

namespace test {
namespace {

/// Blocks that are far from singular, but whose largest entries lie off the diagonal.
Coo pivoting_blocks(Random& random, Index count, Index size) {
  Coo a{count * size, count * size};
  for (Index i = 0; i < a.rows; ++i) {
    const Index first = i / size * size;
    a.add(i, first + (i + 1) % size, static_cast<Real>(static_cast<double>(size) * random.weight()));
    for (Index j = first; j < first + size; ++j) {
      if (j != i && random.below(2) == 0) a.add(i, j, static_cast<Real>(random.weight() - 1.5));
    }
  }
  return tidy(a);
}

}  // namespace

TEST_CASE("block Jacobi inverts the diagonal blocks, and ignores the rest") {
  const Index size = GENERATE(1, 2, 5, 9, 32);
  Random random(static_cast<int>(size));
  const Coo blocks = pivoting_blocks(random, 200 / size, size);
  Coo a = blocks;
  for (Index i = 0; i + size < a.rows; ++i) {
    a.add(i, i + size, 3);
    a.add(i + size, i, -2);
  }
  const Values r = random.vector<Real>(a.rows);
  const Space space;
  const auto check = [&](const auto& matrix) {
    Vector z(space, a.rows, nan);
    conjure::BlockJacobi(matrix, size).apply(Vector(space, r), z);
    CHECK(relative_residual(blocks, r, z.to_host()) < 20 * epsilon);
  };
  check(Csr(space, a));
  check(Ell(space, a));
  if (size < 9) check(Dia(space, a));
}

TEST_CASE("the units of a block's rows and columns do not make it singular") {
  const Real f = 1e15F;
  const Space space;
  const Csr a(space, dense({{f, 2 * f * f}, {3 / f, 4}}));
  Vector z(space, 2);
  conjure::BlockJacobi(a, 2).apply(Vector(space, Values{3 * f, 7 / f}), z);
  check_close({z.to_host()[0], z.to_host()[1] * f}, {1, 1});
}

TEST_CASE("block Jacobi solves a block diagonal system at once, and follows new values") {
  const std::string method = GENERATE(as<std::string>{}, "gmres", "fgmres", "bcgs -ksp_pc_side left");
  Random random(1);
  Coo a = pivoting_blocks(random, 20, 3);
  const Values b = random.vector<Real>(a.rows);
  Solver solver{jacobi_cg("-pc_type pbjacobi -mat_block_size 3 -ksp_type " + method)};
  solver.assemble(a);
  Values x(b.size());
  CHECK(solver.solve(b, x).iterations == 1);
  CHECK_THAT(solver.description(), says("pbjacobi, block size 3"));
  solver.update_values(Values(a.values.size(), 0));
  CHECK_THROWS_WITH(solver.solve(b, x), says("block 0 is singular"));
  for (Real& value : a.values) value *= static_cast<Real>(random.weight());
  solver.update_values(a.values);
  CHECK(solver.solve(b, x).iterations == 1);
  CHECK(relative_residual(a, b, x) < 100 * epsilon);
}

TEST_CASE("block Jacobi refuses singular blocks and sizes that do not fit") {
  const Space space;
  const Csr a(space, dense({{1, 0, 0, 0, 0, 1},
                            {0, 1, 0, 0, 0, 0},
                            {0, 0, 1, 0, 0, 0},
                            {1, 0, 0, 1, 2, 3},
                            {0, 0, 0, 4, 5, 6},
                            {0, 0, 0, 7, 8, 9}}));
  CHECK_THROWS_WITH(conjure::BlockJacobi(a, 3), says("block 1 is singular: rows 3 to 5"));
  CHECK_THROWS_WITH(conjure::BlockJacobi(a, 4), says("6 rows, which is no multiple of the block size 4"));
  CHECK_THROWS_WITH(conjure::BlockJacobi(a, 0), says("from 1 to 32"));
  CHECK_THROWS_WITH(conjure::BlockJacobi(a, 33), says("from 1 to 32"));
}

}  // namespace test
