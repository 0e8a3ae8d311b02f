// What callers do with the objects themselves: move them, share them, and give them their own types.
#include <cstdint>

#include "support/callers_code.hpp"

namespace test {

// NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
TEST_CASE("an object that has been moved from says so, and a space or options stay usable") {
  Space space;
  const Space other_space = std::move(space);
  conjure::Options options("-ksp_max_it 7");
  const conjure::Options other_options = std::move(options);
  Solver solver(space, options);
  const Solver other_solver = std::move(solver);
  CHECK_THROWS_WITH(solver.assemble(tridiagonal()), says("moved from"));
  CHECK_THROWS_WITH(solver.rows(), says("moved from"));
  solver = Solver(space, options);
  CHECK(solver.settings().max_iterations == 7);

  Csr a(space, tridiagonal());
  const Csr other_a(std::move(a));
  CHECK(a.rows() == 0);
  CHECK_THROWS_WITH(a.entries(), says("moved from"));
  CHECK_THROWS_WITH(solver.assemble(a), says("moved from"));
  CHECK_THROWS_WITH(conjure::Cg(a), says("moved from"));

  conjure::Jacobi m(other_a);
  conjure::Cg cg(other_a, std::move(m));
  CHECK_THROWS_WITH(m.update(), says("moved from"));
  auto other_cg = std::move(cg);
  Vector b(space, 3, 1);
  const Vector other_b = std::move(b);
  Vector x(space, 3);
  CHECK_THROWS_WITH(cg.solve(other_b, x), says("moved from"));
  CHECK_THROWS_WITH(other_cg.solve(b, x), says("b has 0"));
  CHECK(other_cg.solve(other_b, x).converged);
}
// NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move)

TEST_CASE("indices may be unsigned") {
  Solver solver{jacobi_cg()};
  solver.assemble(2, std::vector<unsigned>{0, 1}, std::vector<std::size_t>{0, 1}, Values{2, 4});
  Values x(2);
  CHECK(solver.solve(Values{2, 8}, x).converged);
  check_close(x, {1, 2});
  CHECK_THROWS_WITH(solver.assemble(2, std::vector<unsigned>{~0U}, std::vector<unsigned>{0}, Values{1}),
                    says("out of range"));
  solver.assemble(conjure::CsrArrays<Real>{1, 1, std::vector<std::uint64_t>{0, 1},
                                           std::vector<std::uint32_t>{0}, Values{2}, 0});
  CHECK(solver.nonzeros() == 1);
}

struct WithTypes : OwnOperatorWithDiagonal {
  using storage_type = int;
};

TEST_CASE("the names of an operator's member types are its own") {
  const Csr matrix(Space(), tridiagonal());
  const WithTypes a{{{matrix}}};
  Vector x(a.space(), 3);
  CHECK(conjure::Cg(a, conjure::Jacobi(a)).solve(Vector(a.space(), Values{1, 0, 1}), x).converged);
  check_close(x.to_host(), {1, 1, 1});
}

}  // namespace test
