// The ways to end the cycle.
#pragma once

#include <vector>

#include "conjure/matrix/direct/direct_solver.hpp"
#include "conjure/matrix/direct/first_rank.hpp"
#include "conjure/precond/multigrid/cycle.hpp"
#include "conjure/precond/multigrid/dense_inverse.hpp"
#include "conjure/precond/multigrid/diagonal.hpp"

namespace conjure::detail {

struct TransposedAt {
  const double* square;
  Index rows;
  CONJURE_HD double operator()(Index k) const { return square[k % rows * rows + k / rows]; }
};

template <class T, class Space>
CONJURE_COLD CoarseSolver<T> inverse_as_solver(const Space& space, Index rows,
                                               const Buffer<double>& inverse) {  // NOLINT(misc-no-recursion)
  return {[=](const T* b, T* x, Gate gate) {
            run_plain(space, Subwarps(rows, rows * rows),
                      MultiplyDense<T>{{}, inverse.data(), rows, b, x, gate});
          },
          {"", inverse.bytes(), 2 * inverse.size()},
          text("dense inverse, ", inverse.bytes(), " bytes"),
          [=] {
            return inverse_as_solver<T>(
                space, rows, tabulate<double>(space, inverse.size(), TransposedAt{inverse.data(), rows}));
          },
          [=](const T* b, T* x, int width) {
            run_plain(space, Subwarps(width * rows, width * rows * rows),
                      MultiplyDense<T>{{}, inverse.data(), rows, b, x, nullptr, width});
          }};
}

/// For a level on one rank. It raises `pivot_error` to that of its own pivots.
template <class T, class Space>
CONJURE_COLD CoarseSolver<T> dense_solver(const LevelInput<T, Space>& level, const LevelDiagonal<T>& diagonal,
                                          double entry_error, bool symmetric, double& pivot_error) {
  const Space& space = level.team.space;
  const Index rows = level.a.rows;
  const auto spread = filled<double>(space, rows * (rows + 2), 0);
  run_plain(space, Subwarps(rows, rows * rows),
            SpreadDense<T>{{},
                           level.a.plain(),
                           level.row_sums.data(),
                           diagonal.inverse.data(),
                           diagonal.rounding.data(),
                           rows,
                           spread.data()});
  const std::vector<double> all = fetch(space, spread.data(), spread.size());
  std::vector<double> square;
  std::vector<Elimination::Row> about;
  for (auto row = all.begin(); row != all.end(); row += rows + 2) {
    square.insert(square.end(), row, row + rows);
    about.push_back({row[rows], row[rows + 1]});
  }
  const Elimination elimination(std::move(square), std::move(about), entry_error);
  pivot_error = greater(pivot_error, symmetric && !elimination.definite() ? 1 : elimination.pivot_error());
  return inverse_as_solver<T>(space, rows, copy_of(space, elimination.inverse()));
}

/// For a level on one rank, which may be singular. As any level, it leaves out the fixed rows. Its `solve`
/// waits for the space.
template <class T, class Space>
CONJURE_COLD CoarseSolver<T> direct_solver(const LevelInput<T, Space>& level) {
  const FirstRank<T, Space> here(level.team);
  const auto solver = std::make_shared<DirectSolver>(true, RowNames{});
  solver->analyse(with_sorted_rows(here.matrix(level.a)));
  solver->factorise();
  const std::vector<Local> fixed = fetch(level.team.space, level.fixed.data(), level.fixed.size());
  const auto one_way = [here, solver, fixed](bool transposed) {
    const auto solve = [=](const T* b, T* x, Gate gate) {
      here.on_host(b, x, gate, [&](HostVector& v) {
        for (const Local row : fixed) v[row] = 0;
        solver->solve(v, transposed);
      });
    };
    return CoarseSolver<T>{
        solve, {"", Index{sizeof(double)} * solver->entries(), 2 * solver->entries()}, solver->description()};
  };
  CoarseSolver<T> made = one_way(false);
  made.transposed = [one_way] { return one_way(true); };
  return made;
}

template <class T, class Space>
CoarseSolver<T> smoother_as_solver(const Level<T, Space>& level) {
  const LevelCosts<T, Space> costs{level};
  return {
      {}, costs.smoothing() + -1 * costs.product(), "; coarsening stalls here, so it ends with a smoother"};
}

}  // namespace conjure::detail
