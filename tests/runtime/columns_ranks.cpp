// Several right-hand sides and transposes, on several ranks.
#include "support/ranks.hpp"
#include "support/transposes.hpp"

namespace test {

TEST_CASE("columns and transposed solves take as many iterations on several ranks as one vector does",
          "[columns]") {
  const std::string flags =
      "-ksp_type auto -pc_type amg -pc_amg_collect 1000" +
      std::string(GENERATE(" -solver_ranks all", " -solver_ranks 2", " -solver_ranks 1"));
  constexpr Index count = 5;
  for (const Coo& a : {bilinear<Real>(70, 1, 1), swirl<Real>(70, 100)}) {
    const conjure::Rows rows = uneven_share(world(), a.rows, 3);
    const Coo own = rows_of(a, rows);
    MpiSolver solver(world(), with_extra(flags));
    solver.assemble(rows.count, own.row_indices, own.column_indices, own.values);
    for (const bool turned : {false, true}) {
      Values expected;
      Values b;
      for (int k = 0; k < count; ++k) {
        const Values whole = Random(k).vector<Real>(a.rows);
        std::ranges::copy(part_of(whole, rows), std::back_inserter(expected));
        std::ranges::copy(part_of(load_for(turned ? transposed(a) : a, whole), rows), std::back_inserter(b));
      }
      Values x(at(rows.count));
      const Index alone = solver.solve({b.data(), rows.count}, x).iterations;
      x.assign(b.size(), 0);
      for (const Result& result : solver.solve_block(b, x, count, {.transpose = turned})) {
        CHECK(result.converged);
        CHECK(3 * result.iterations <= 4 * alone);
      }
      CHECK(largest_difference(x, expected) < 1e-4);
    }
  }
}

TEST_CASE("a preconditioner's transpose is exact on several ranks", "[transpose]") {
  const conjure::Options ranks =
      with_extra(std::string(GENERATE(" -solver_ranks all", " -solver_ranks 2", " -solver_ranks 1")));
  const auto check = [&](const Coo& a, Index node, const char* type) {
    INFO(type);
    const conjure::Rows nodes = uneven_share(world(), a.rows / node, 5);
    const conjure::Rows rows{node * nodes.first, node * nodes.count};
    const Coo own = rows_of(a, rows);
    conjure::Options options = ranks;
    options.set("-ksp_type", "gmres");
    options.set("-pc_type", type);
    const auto engine = conjure::detail::make_engine<Real, Space>(world(), std::nullopt, options);
    engine->assemble(conjure::detail::MatrixRole::system,
                     conjure::detail::MatrixInput<Real>::of(rows.count, own.row_indices, own.column_indices,
                                                            own.values, 0));
    CHECK(misfit_of_transpose(*engine, rows, conjure::detail::AnyComm(world())) < 1e-11);
  };
  for (const char* type : {"amg", "ilu", "chebyshev", "jacobi_sweeps", "matched"})
    check(swirl<Real>(100, 100), 1, type);
  check(reservoir(30), 2, "cpr");
  check(staggered(16, {.wind = 1}), 1, "fieldsplit");
}

}  // namespace test
