// The steps of a finite-volume code on several ranks, gathered or not.
#include "support/faces.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

/// A rank's cells, the faces between them, and the entries in other ranks' columns.
struct RankMesh {
  Coo all;
  Coo own{all.rows, all.columns};
  Values diagonal{}, upper{}, lower{}, coupled{};

  RankMesh(const Faces& mesh, conjure::Rows rows) : all(mesh.triplets()) {
    const auto owns = [&](Index i) { return i >= rows.first && i < rows.first + rows.count; };
    const std::size_t faces = mesh.owners.size();
    for (Values* part : {&diagonal, &upper, &lower, &coupled}) {
      for (std::size_t k = 0; k < all.values.size(); ++k) {
        const Values* place = !owns(all.column_indices[k]) ? &coupled
                              : k < at(all.rows)           ? &diagonal
                              : k < at(all.rows) + faces   ? &upper
                                                           : &lower;
        if (place != part || !owns(all.row_indices[k])) continue;
        own.add(all.row_indices[k], all.column_indices[k], all.values[k]);
        part->push_back(all.values[k]);
      }
    }
  }
};

}  // namespace

TEST_CASE("fields on a sliding mesh share its pattern, and take values in parts") {
  const std::string gathering =
      GENERATE(as<std::string>{}, " -solver_ranks all", " -solver_ranks 1", " -solver_ranks 2");
  INFO(gathering);
  constexpr Index n = 24;
  on_ranks(4, [&](const Mpi& comm) {
    const conjure::Rows rows = uneven_share(comm, n * n, 3);
    const std::string test = " -ksp_norm_type one -ksp_rtol 1e-3" + gathering;
    MpiSolver pressure(comm, with_extra("-pc_type amg" + test));
    MpiSolver momentum(comm, with_extra("-pc_type auto" + test));
    const auto check_solves = [&](MpiSolver& solver, const Coo& a) {
      const Values b = seeded_load(a);
      Values x(at(rows.count));
      const Result result = solver.solve(part_of(b, rows), x);
      CHECK(result.converged);
      Values whole(b.size());
      std::copy(x.begin(), x.end(), whole.begin() + rows.first);
      for (std::size_t i = 0; i < whole.size(); i += 16) comm.sum(whole.data() + i, 16);
      const auto product = reference_product(a, whole);
      long double left = 0;
      for (std::size_t i = 0; i < b.size(); ++i) left += std::abs(b[i] - product[i]);
      CHECK_THAT(result.residual_norm, WithinRel(static_cast<double>(left), 1e-6));
      CHECK(result.residual_norm <= 1e-3 * result.initial_residual_norm);
    };
    for (int slid = 0; slid < 2; ++slid) {
      const RankMesh p(sliding_mesh(n, slid, 1, 0, 0.999), rows);
      const RankMesh u(sliding_mesh(n, slid, 2, 3, 0.9), rows);
      pressure.assemble(rows.count, p.own.row_indices, p.own.column_indices, p.own.values);
      momentum.assemble_like(pressure, u.own.values);
      check_solves(pressure, p.all);
      check_solves(momentum, u.all);
      if (comm.rank() == 0 && slid > 0) CHECK_THAT(pressure.description(), !says("newly built"));

      const RankMesh next_p(sliding_mesh(n, slid, 3, 0, 0.999), rows);
      const RankMesh next_u(sliding_mesh(n, slid, 4, 2, 0.9), rows);
      pressure.update_values_in_parts({next_p.diagonal, next_p.upper, next_p.upper, next_p.coupled});
      momentum.update_values_in_parts({next_u.diagonal, next_u.upper, next_u.lower, next_u.coupled});
      check_solves(pressure, next_p.all);
      check_solves(momentum, next_u.all);
    }
    MpiSolver elsewhere(comm, with_extra(gathering.ends_with("1") ? "-solver_ranks all" : "-solver_ranks 1"));
    CHECK_THROWS_WITH(elsewhere.assemble_like(pressure, Values()), says("of which the same solve"));
  });
}

}  // namespace test
