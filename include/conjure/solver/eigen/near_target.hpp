// Brings an eigenproblem with a target to the first solver rank's host, and its pairs back.
#pragma once

#include "conjure/matrix/direct/first_rank.hpp"
#include "conjure/solver/eigen/eigen_solver.hpp"
#include "conjure/solver/eigen/shift_invert.hpp"

namespace conjure::detail {

/// Collective. The first rank's, on all.
CONJURE_COLD inline EigenResult shared_result(const AnyComm& comm, EigenResult result, int count) {
  for (std::vector<double>* numbers : {&result.eigenvalues, &result.residuals}) {
    numbers->resize(static_cast<std::size_t>(count));
    comm.sum(numbers->data(), count);
  }
  result.iterations = comm.total(result.iterations);
  result.reason = static_cast<Reason>(comm.total(comm.rank() == 0 ? static_cast<int>(result.reason) : 0));
  result.converged = static_cast<int>(result.reason) > 0;
  if (!result.converged) {
    result.message = text(
        result.reason == Reason::diverged_its ? "the iteration limit was reached" : "progress has stopped",
        ": the largest residual is ", std::ranges::max(result.residuals));
  }
  return result;
}

/// Collective. The system has A's null space, and B is null for the identity.
template <class T, class Space>
CONJURE_COLD EigenResult eigenpairs_near_target(const System<T, Space>& system, const AnyMatrix<T, Space>& a,
                                                const AnyMatrix<T, Space>* b, View<T> vectors,
                                                const EigenSettings& settings) {
  const Team<Space>& team = system.team;
  check_eigenproblem(system, b != nullptr, vectors, settings);
  if (a.entries() == nullptr || (b != nullptr && b->entries() == nullptr))
    fail("a target needs stored matrices, which the direct solver factorises");
  EigenResult result;
  team.comm.agree([&] {
    const FirstRank<T, Space> first(team);
    HostCsr whole_a = first.matrix(a);
    HostCsr whole_b = b != nullptr ? first.matrix(*b) : diagonal_matrix({first.rows(), 1});
    ShiftInvert::Vectors whole;
    for (Index k = 0; settings.use_guess && k < settings.count; ++k)
      whole.push_back(first.collect(vectors.data() + k * team.rows));
    ShiftInvert::Vectors nulls;
    if (system.null_space.has_constant()) nulls.emplace_back(first.rows(), 1);
    for (const Buffer<T>& null_vector : system.null_space.basis())
      nulls.push_back(first.collect(null_vector.data()));
    first.run([&] {
      const Timed timed(team.space, {"EPSShiftInvert"});
      result = ShiftInvert(std::move(whole_a), std::move(whole_b), settings, eigen_tolerance<T>(settings),
                           std::same_as<T, float>, team.callers_rows)
                   .run(whole, nulls);
    });
    whole.resize(static_cast<std::size_t>(settings.count));
    for (Index k = 0; k < settings.count; ++k) first.spread(whole[k], vectors.data() + k * team.rows);
    team.space.synchronize();
  });
  return shared_result(team.comm, std::move(result), static_cast<int>(settings.count));
}

}  // namespace conjure::detail
