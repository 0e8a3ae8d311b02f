// A job's matrix as sorted rows, for one process. It is the only part of the programs that names a space.
#pragma once

#include <conjure/io/read.hpp>
#include <conjure/runtime/solver.hpp>
#include <optional>

#include "cli/job.hpp"
#include "cli/problems.hpp"

namespace example {

/// `memory` is that of a `Space`.
template <class T, class Space>
conjure::detail::Assembled<T> load(const Job& job, const conjure::detail::AnyMemory& memory) {
  namespace detail = conjure::detail;
  const Space& space = memory.as<Space>();
  std::optional<detail::Timed> timed(std::in_place, space,
                                     detail::Operation{job.matrix_file ? "MatLoad" : "MatGenerate"});
  if (job.matrix_file) {
    const conjure::Coo<T> triplets = conjure::read_matrix<T>(*job.matrix_file);
    if (job.products == 0) detail::check_square(triplets.rows, triplets.columns);
    timed.emplace(space, detail::Operation{"MatAssembly"});
    return detail::assemble(space, triplets);
  }
  auto assembly = job.triplets_on_host ? assemble<T>(space, job.problem, conjure::Host())
                                       : assemble<T>(space, job.problem);
  timed.emplace(space, detail::Operation{"MatAssembly"});
  return detail::Internals::of(assembly).finish();
}

#ifdef CONJURE_COMPILED_CUDA
extern template conjure::detail::Assembled<double> load<double, conjure::Cuda>(
    const Job&, const conjure::detail::AnyMemory&);
extern template conjure::detail::Assembled<float> load<float, conjure::Cuda>(
    const Job&, const conjure::detail::AnyMemory&);
#endif

}  // namespace example
