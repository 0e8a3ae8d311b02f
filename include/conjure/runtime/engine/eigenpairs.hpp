// An engine is handed the eigensolvers' code with each call, so that only programs that ask for eigenpairs
// compile it.
#pragma once

#include "conjure/runtime/any_space.hpp"
#include "conjure/runtime/engine/engine.hpp"
#include "conjure/solver/eigen/near_target.hpp"

namespace conjure::detail {

template <class T, class Space>
struct EigenProblem : AnyEigenProblem {
  const System<T, Space>& system;
  const AnyMatrix<T, Space>& matrix;
  const AnyMatrix<T, Space>* mass;  // null for the identity
};

template <class T, class Space>
EigenResult run_eigensolver(const AnyEigenProblem& any, View<T> vectors, const EigenSettings& settings) {
  const auto& problem = static_cast<const EigenProblem<T, Space>&>(any);
  if (settings.target)
    return eigenpairs_near_target(problem.system, problem.matrix, problem.mass, vectors, settings);
  EigenSolver<T, Space> lobpcg(problem.system);
  if (problem.mass != nullptr) lobpcg.set_mass(*problem.mass, problem.mass->stored_relaxation());
  return lobpcg.solve(vectors, settings);
}

/// `Space` is the one that the engine was made for, which may be `AnySpace`.
template <class Space, class T>
EigenResult find_eigenpairs(Engine<T>& engine, View<T> vectors, const EigenSettings& settings) {
  if constexpr (is_any_space<Space>) {
    return engine.summary().on_gpu ? find_eigenpairs<typename Space::gpu_type>(engine, vectors, settings)
                                   : find_eigenpairs<Host>(engine, vectors, settings);
  } else {
    return engine.eigenpairs(run_eigensolver<T, Space>, vectors, settings);
  }
}

}  // namespace conjure::detail
