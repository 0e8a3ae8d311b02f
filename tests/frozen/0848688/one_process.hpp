// The public names for one process, in any space.
#pragma once

#include <cstdint>
#include <sstream>

#include "chain.hpp"

template <class Space>
void use_matrices(const Space& space) {
  using Csr = conjure::Csr<double, Space>;
  static_assert(conjure::ExecutionSpace<Space> && conjure::Scalar<float> &&
                conjure::Communicator<conjure::Self>);
  static_assert(conjure::SparseMatrix<Csr> && conjure::OperatorWithDiagonal<MyOperator<Csr>>);
  static_assert(conjure::Operator<Csr> && conjure::Preconditioner<MyPreconditioner<Space>, double>);

  const conjure::Coo<double> coo = chain();
  conjure::Assembly assembly(space, n, n);
  assembly.add(coo.row_indices, coo.column_indices, coo.values, 0);
  conjure::Ell ell(std::move(assembly), conjure::MatrixOptions{.compress = false});
  const conjure::Dia dia(ell);
  const Csr csr(space, coo);
  EXPECT(csr.format() == "csr" && dia.format() == "dia" && ell.format() == "ell" &&
         !dia.description().empty());
  EXPECT(dia.rows() == n && dia.columns() == n && dia.nonzeros() == 3 * n - 2);
  ell.update_values(doubled(coo.values));
  const conjure::Ell<double, Space> moved(std::move(ell));
  EXPECT(moved.entries().values == doubled(coo.values) && dia.entries().column_indices == coo.column_indices);

  const std::vector<std::int32_t> offsets{1, 3, 4};
  const std::vector<std::int64_t> columns{1, 2, 2};
  const std::vector<double> values{4, 1, 3};
  const Csr small(space, conjure::CsrArrays<double>{2, 2, offsets, columns, values, 1});
  conjure::Vector x(space, {1.0, 2.0});
  conjure::Vector y(space, 2);
  small.apply(x, y);
  small.diagonal(conjure::View(x.data(), x.size()));
  x.space().synchronize();
  EXPECT(y.to_host() == std::vector<double>{6, 6} && x.to_host() == std::vector<double>{4, 3});
  y.fill(7);
  x.assign(y);
  EXPECT(conjure::Vector(space, x.to_host()).to_host()[1] == 7 && conjure::Indices(offsets).width() == 4);
  EXPECT(is_refused([&] { small.apply(x, x); }));
}

template <class Space>
void use_methods(const Space& space) {
  const conjure::Coo<double> coo = chain();
  conjure::Csr a(space, coo);
  const conjure::Vector b(space, n, 1.0);
  conjure::Vector x(space, n);
  const auto solves = [&](auto&& method, conjure::Norm norm = conjure::Norm::unpreconditioned) {
    conjure::Index calls = 0;
    const conjure::Result result = method.solve(b, x,
                                                {.rtol = 1e-10,
                                                 .atol = 0,
                                                 .divtol = 1e6,
                                                 .max_iterations = 500,
                                                 .norm = norm,
                                                 .use_guess = false,
                                                 .history = true,
                                                 .monitor = [&](conjure::Index, double) { ++calls; }});
    return result.converged && result.message.empty() && result.relative_residual < 1e-8 &&
           result.residual_norm < 1e-7 && calls == result.iterations + 1 &&
           std::ssize(result.history) == calls && is_answer(x.to_host()) && !method.description().empty();
  };
  const std::vector<double> ones(n, 1);
  EXPECT(solves(conjure::Cg(a), conjure::Norm::natural));
  EXPECT(solves(conjure::PipeCg(a, conjure::Chebyshev(a, 3))));
  EXPECT(
      solves(conjure::Cg(a, conjure::Amg(a, {.block_size = 1, .near_null_space = {ones}, .reuse = true}))));
  EXPECT(solves(conjure::Gmres(a, conjure::BlockJacobi(a, 4), {.restart = 50, .flexible = true})));
  EXPECT(solves(conjure::Gmres(a, conjure::GmresOptions{})));
  EXPECT(solves(conjure::Gmres(a, conjure::Ilu(a, {.block_size = 2, .order = conjure::SweepOrder::colors}))));
  EXPECT(
      solves(conjure::Minres(a, conjure::Icc(a, {.order = conjure::SweepOrder::natural, .shift = false}))));
  EXPECT(solves(conjure::Cg(a, conjure::Sor(a, {.order = conjure::SweepOrder::automatic, .omega = 1.2}))));
  EXPECT(solves(conjure::BiCgStab(a, conjure::Jacobi(a), conjure::BiCgStabOptions{conjure::Side::left}),
                conjure::Norm::preconditioned));
  const MyOperator<decltype(a)> mine{a};
  conjure::Cg<MyOperator<decltype(a)>> cg(mine, MyPreconditioner<Space>{conjure::Jacobi(mine)});
  cg.update();
  EXPECT(solves(cg));
  EXPECT(is_refused([&] { cg.set_null_space({.constant = true, .vectors = {}}); }));
  const conjure::Reason reason = cg.solve(b, x, {.max_iterations = 1, .use_guess = false}).reason;
  EXPECT(reason == conjure::Reason::diverged_its &&
         conjure::to_string(reason) == std::string("DIVERGED_ITS"));

  const conjure::Dia mass(space, coo);
  conjure::Lobpcg lobpcg(a, conjure::Jacobi(a));
  conjure::Vector vectors(space, 2 * n);
  const conjure::EigenResult pairs = lobpcg.solve(vectors, {.count = 2,
                                                            .which = conjure::Which::largest,
                                                            .tolerance = 1e-7,
                                                            .max_iterations = 1000,
                                                            .use_guess = false});
  EXPECT(pairs.converged && is_eigenvalue(pairs.eigenvalues[1], n - 1) && pairs.residuals[0] < 1e-6);
  EXPECT(pairs.iterations > 0 && pairs.message.empty() && static_cast<int>(pairs.reason) > 0);
  lobpcg.set_mass(mass);
  lobpcg.update();
  EXPECT(std::abs(lobpcg.solve(x).eigenvalues[0] - 1) < 1e-8);

  conjure::Jacobi<double, Space> jacobi(a);
  a.update_values(doubled(coo.values));
  jacobi.update();
  jacobi.apply(b, x);
  EXPECT(jacobi.rows() == n && !jacobi.description().empty() && x.to_host()[0] == 0.25);
  EXPECT(conjure::rigid_body_modes(std::vector<double>{0, 0, 1, 0}, 2).size() == 3);
}

template <class Space>
void use_solver(const Space& space) {
  const conjure::Coo<double> coo = chain();
  const std::vector<double> b(n, 1);
  std::vector<double> x(n);
  std::ostringstream out;
  conjure::Solver solver(space, conjure::Options("-mat_type ell -ksp_converged_reason -log_view"));
  solver.set_output(out);
  solver.settings().rtol = 1e-10;
  const double divtol = solver.settings().divtol;
  EXPECT(divtol == 1e4);
  solver.assemble(n, coo.row_indices, coo.column_indices, coo.values);
  solver.set_near_null_space({b});
  solver.set_null_space({});
  solver.set_up();
  EXPECT(solver.solve(b, x).converged && is_answer(x));
  EXPECT(out.str().starts_with("  Linear solve converged due to CONVERGED_"));
  EXPECT(solver.rows() == n && solver.nonzeros() == 3 * n - 2 && solver.format() == "ell");
  solver.update_values(doubled(coo.values));
  EXPECT(solver.solve(b, x).converged && is_answer(x, 0.5) && !solver.description().empty());
  std::vector<double> y(n);
  solver.apply(x, y);
  EXPECT(std::abs(y[3] - 1) < 1e-8);

  const conjure::Profile profile = solver.profile();
  const conjure::Profile::Line& line = profile.lines.at(0);
  EXPECT(line.stage == "assembly" && !line.name.empty() && line.calls > 0 &&
         line.least_seconds <= line.most_seconds);
  EXPECT(line.mean_seconds >= line.wait_seconds && line.bytes >= 0 && line.flops >= 0 &&
         line.reductions == 0);
  EXPECT(line.messages == 0 && line.message_bytes == 0 && line.to_device_copies <= line.to_device_bytes);
  EXPECT(line.to_host_copies <= line.to_host_bytes && profile.bandwidth >= 0 && profile.condition > 100);
  for (const auto& found : profile.diagnoses) EXPECT(!found.name.empty() && found.evidence != found.remedy);
  const conjure::MemoryUse& memory = profile.memory;
  EXPECT(memory.rank == 0 && memory.device >= -1 && memory.peak_bytes >= memory.parts.at(0).bytes_at_peak);
  EXPECT(!memory.parts[0].purpose.empty() && memory.parts[0].most_bytes > 0);
  const conjure::MemoryEstimate need = solver.estimate_memory(coo, 1000, 3000);
  EXPECT(need.fits() && need.peak_bytes < need.available_bytes);

  const conjure::Dia dia(space, coo);
  solver.assemble(dia);
  EXPECT(is_eigenvalue(solver.eigenpairs(y).eigenvalues[0], 1));
  solver.assemble_mass(coo.row_indices, coo.column_indices, doubled(coo.values));
  EXPECT(std::abs(solver.eigenpairs(y, {.count = 1}).eigenvalues[0] - 0.5) < 1e-8);
  solver.set_mass(dia);
  conjure::Assembly assembly(space, n, n);
  assembly.add(coo.row_indices, coo.column_indices, coo.values);
  solver.assemble(std::move(assembly));
  solver.set_operator(dia);
  solver.set_preconditioner(MyPreconditioner<Space>{conjure::Jacobi(dia)});
  solver.update();
  EXPECT(solver.solve(b, x).converged && is_answer(x) && solver.format() == "operator" &&
         solver.nonzeros() == 0);

  conjure::Solver<float, Space> single;
  single.assemble(conjure::Coo<float>{1, 1, {0}, {0}, {2}});
  conjure::Solver<float, Space, conjure::Self> moved(std::move(single));
  conjure::Vector<float, Space> half(moved.space(), 1);
  EXPECT(moved.solve(std::vector<float>{1}, half).converged && half.to_host()[0] == 0.5F);
}

template <class Space>
void use_second_matrix(const Space& space) {
  const conjure::Coo<double> coo = chain();
  const std::vector<double> b(n, 1);
  std::vector<double> x(n);
  conjure::Solver solver(space, conjure::Options("-pc_type amg -pc_amg_reuse"));
  const auto solves = [&] {
    return solver.solve(b, x, {.rtol = 1e-10, .use_guess = false}).converged && is_answer(x);
  };
  solver.assemble(coo);
  solver.assemble_preconditioning_matrix(coo);
  EXPECT(solves());
  solver.assemble_preconditioning_matrix(coo.row_indices, coo.column_indices, coo.values, 0);
  solver.update_preconditioning_values(doubled(coo.values));
  EXPECT(solves());
  const conjure::Csr p(space, coo);
  solver.set_preconditioning_matrix(p);
  EXPECT(solves());
}
