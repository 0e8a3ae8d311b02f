#include "support/callers_code.hpp"

namespace test {

TEST_CASE("a solver takes time steps from the caller's arrays") {
  Solver solver{jacobi_cg("-mat_type " + any_format())};
  const std::vector<int> rows{2, 1, 1, 2, 1};
  const std::vector<int> columns{2, 1, 2, 1, 1};
  solver.assemble(2, rows, columns, Values{2, 1, -1, -1, 1}, 1);
  Values x(2);
  CHECK(solver.solve(Values{1, 1}, x).converged);
  check_close(x, {1, 1});

  solver.update_values(Vector(solver.space(), Values{5, 2, -1, -1, 1}));
  Vector in_space(solver.space(), x);
  CHECK(solver.solve(Values{1, 9}, in_space).converged);
  check_close(in_space.to_host(), {1, 2});
  solver.apply(in_space, x);
  check_close(x, {1, 9});

  solver.assemble(tridiagonal());
  x.assign(3, 0);
  CHECK(solver.solve(Values{1, 0, 1}, x).converged);
  CHECK(solver.nonzeros() == 7);
}

TEST_CASE("a solver prints PETSc's lines, and only when asked") {
  const auto printed = [](const std::string& flags) {
    std::ostringstream out;
    Solver solver{jacobi_cg(flags)};
    solver.set_output(out);
    solver.assemble(dense({{2}}));
    Values x(1);
    solver.solve(Values{3}, x);
    return out.str();
  };
  CHECK(printed("-foo 3").empty());
  CHECK(printed("-ksp_monitor") ==
        "  0 KSP Residual norm 3.000000000000e+00\n  1 KSP Residual norm 0.000000000000e+00\n");
  CHECK(printed("-ksp_converged_reason -ksp_max_it 0") ==
        "  Linear solve did not converge due to DIVERGED_ITS iterations 0\n");
  CHECK(printed("-options_left -foo 3") == "Option left: name:-foo value: 3 source: command line\n");
  CHECK_THAT(printed("-options_left -ksp_rtoll 3"), says("did you mean -ksp_rtol?"));
  CHECK_THAT(printed("-ksp_view -mat_type ell"), says("type: ell") && says("bytes a row"));
}

TEST_CASE("a solver takes the caller's operator and preconditioner") {
  const Space space;
  const Csr matrix(space, tridiagonal());
  const OwnOperator own{matrix};
  const Values b{1, 0, 1};
  Values x(3);
  Solver solver(space, jacobi_cg());
  solver.set_operator(own);
  CHECK_THROWS_WITH(solver.solve(b, x), says("-pc_type none"));
  int updates = 0;
  solver.set_preconditioner(OwnJacobi{conjure::Jacobi(matrix), &updates});
  CHECK(solver.solve(b, x).converged);
  check_close(x, {1, 1, 1});
  solver.update();
  CHECK(solver.solve(b, x).iterations == 0);
  CHECK(updates == 1);
}

TEST_CASE("the caller's preconditioner follows values that change before the first solve") {
  Coo a = tridiagonal();
  Csr matrix(Space(), a);
  Solver solver(matrix.space(), jacobi_cg());
  solver.set_operator(matrix);
  int updates = 0;
  solver.set_preconditioner(OwnJacobi{conjure::Jacobi(matrix), &updates});
  matrix.update_values(a.values);
  solver.set_up();
  CHECK(updates == 1);
}

TEST_CASE("settings that a solve is given hold for it alone") {
  Solver solver{jacobi_cg("-ksp_max_it 1 -pc_type none")};
  solver.assemble(tridiagonal());
  Values x(3);
  CHECK(solver.solve(Values{1, 2, 3}, x, {.rtol = 1e-4}).iterations == 3);
  x.assign(3, 0);
  CHECK(solver.solve(Values{1, 2, 3}, x).reason == Reason::diverged_its);
}

TEST_CASE("every row of the tables solves, and -ksp_view shows it") {
  const Coo a = grid<Real>(9, 8, 1);
  for (const auto& method : conjure::detail::Methods::kinds()) {
    for (const auto& preconditioner : general_preconditioners()) {
      INFO(method.name << " with " << preconditioner.name);
      Solver solver{
          jacobi_cg(conjure::detail::text("-ksp_type ", method.name, " -pc_type ", preconditioner.name))};
      solver.assemble(a);
      const Values b = Random(2).vector<Real>(a.rows);
      Values x(b.size());
      CHECK(solver.solve(b, x, {.rtol = 1e-4}).converged);
      CHECK(relative_residual(a, b, x) < 1.01e-4);
      CHECK_THAT(solver.description(), says(std::string("KSP Object:\n  type: ") + method.name) &&
                                           says(preconditioner.chooses ? "Chosen by"
                                                                       : std::string("PC Object:\n  type: ") +
                                                                             preconditioner.name));
    }
  }
}

TEST_CASE("PETSc's names for multigrid choose ours") {
  Solver solver{jacobi_cg(GENERATE(as<std::string>{}, "-pc_type gamg", "-pc_type HYPRE"))};
  solver.assemble(tridiagonal());
  solver.set_up();
  CHECK_THAT(solver.description(), says("type: amg"));
}

TEST_CASE("misuse of a solver is named, and loses nothing") {
  CHECK_THROWS_WITH(Solver(conjure::Options("-mat_type aij")), says("auto, csr, dia, bsr, ell"));
  CHECK_THROWS_WITH(Solver(conjure::Options("-ksp_rtol -1")), says("-ksp_rtol must be at least 0"));
  Solver solver{jacobi_cg()};
  Values x{1, 2, 3};
  CHECK_THROWS_WITH(solver.solve(Values{1, 0, 1}, x), says("no matrix"));
  CHECK_THROWS_WITH(solver.update_values(x), says("assembled matrix"));
  solver.assemble(tridiagonal());
  CHECK_THROWS(solver.assemble(Coo{2, 3}));
  CHECK_THROWS(solver.solve(Values{1, nan, 1}, x));
  CHECK_THROWS_WITH(solver.solve(x, x), says("overlap"));
  CHECK(x == Values{1, 2, 3});
  CHECK(solver.solve(Values{1, 0, 1}, x).converged);
}

}  // namespace test
