#include "support/suite.hpp"

namespace test {

TEST_CASE("Jacobi divides by the diagonal, however few values it has") {
  const Index kinds = GENERATE(1, 3, 300, 4001);
  const Coo a =
      banded<Real>(4001, {}, [](Index, Index) { return 0; }, [&](Index i) { return 3 + i % kinds; });
  const Space space;
  const Csr matrix(space, a);
  Vector z(space, a.rows, nan);
  conjure::Jacobi(matrix).apply(Vector(space, a.values), z);
  CHECK((z.to_host() == Values(4001, 1)));
}

TEST_CASE("Jacobi takes a zero or absent diagonal entry as 1, and -ksp_view names the first") {
  Coo a = dense({{2, 0, 0}, {0, 0, 1}, {0, 1, 0}});
  if (GENERATE(false, true)) a.add(1, 1, 0);
  std::ostringstream printed;
  Solver solver{jacobi_cg("-ksp_view -mat_type " + any_format())};
  solver.set_output(printed);
  solver.assemble(a);
  Values x(3);
  CHECK(solver.solve(Values{2, 1, 1}, x).iterations == 1);
  check_close(x, {1, 1, 1});
  CHECK_THAT(printed.str(), says("treated as 1, first in row 1"));
}

}  // namespace test
