// A job's triplets on each rank, and for one process its matrix as sorted rows. It is the only part of the
// programs that names a space.
#pragma once

#include <conjure/io/reading/shared_files.hpp>
#include <conjure/runtime/solver.hpp>
#include <optional>

#include "cli/job.hpp"
#include "cli/problems.hpp"

namespace example {

inline constexpr auto copies = conjure::detail::RanksFiles::same_entries;

/// Triplets with global indices, and the size of the whole matrix.
template <class T>
struct TripletBatch {
  Index rows;
  Index columns;
  conjure::Indices row_indices;
  conjure::Indices column_indices;
  conjure::View<const T> values;
};

/// The line of the profile for `produce`.
inline conjure::detail::Operation production(const Job& job) {
  return {job.matrix_file ? "MatLoad" : "MatGenerate"};
}

/// Collective. Hands this rank's triplets to `take`: those of a file at once, and those of a model problem as
/// `generate` makes them in `source`.
template <class T, class Source, class Take>
void produce(const Job& job, const conjure::detail::AnyComm& comm, const Source& source, Index batch_rows,
             const Take& take) {
  if (job.matrix_file) {
    const conjure::Coo<T> read = conjure::detail::read_local_rows<T>(comm, *job.matrix_file, copies);
    return take(TripletBatch<T>{read.rows, read.columns, read.row_indices, read.column_indices, read.values});
  }
  const Index rows = job.problem.rows();
  generate<T>(comm, source, job.problem, job.share(comm, rows), batch_rows, [&](const Triplets<T>& made) {
    take(TripletBatch<T>{rows, rows, made.rows, made.columns, made.values});
  });
}

/// `memory` is that of a `Space`.
template <class T, class Space>
conjure::detail::Assembled<T> load(const Job& job, const conjure::detail::AnyMemory& memory) {
  namespace detail = conjure::detail;
  const Space& space = memory.as<Space>();
  std::optional<detail::Timed> timed(std::in_place, space, production(job));
  if (!job.matrix_file) check_room<T>(space, job.problem);
  std::optional<detail::Assembler<T, Space>> assembler;
  const auto add = [&](const TripletBatch<T>& batch) {
    if (job.products == 0) detail::check_square(batch.rows, batch.columns);
    if (!assembler) assembler.emplace(space, batch.rows, batch.columns);
    const detail::Timed adding(space, {"MatSetValues"});
    assembler->add(batch.row_indices, batch.column_indices, batch.values, 0);
  };
  if (job.triplets_on_host) {
    produce<T>(job, {}, conjure::Host(), job.problem.batch_rows(), add);
  } else {
    produce<T>(job, {}, space, job.problem.batch_rows(), add);
  }
  timed.emplace(space, detail::Operation{"MatAssembly"});
  return assembler->finish();
}

#ifdef CONJURE_COMPILED_CUDA
extern template conjure::detail::Assembled<double> load<double, conjure::Cuda>(
    const Job&, const conjure::detail::AnyMemory&);
extern template conjure::detail::Assembled<float> load<float, conjure::Cuda>(
    const Job&, const conjure::detail::AnyMemory&);
#endif

}  // namespace example
