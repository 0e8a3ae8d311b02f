// What a dry run knows of a job's matrix, which it never holds whole.
#pragma once

#include <conjure/comm/collective/any_comm.hpp>
#include <conjure/io/reading/stream_file.hpp>
#include <conjure/profile/recording/scale_model.hpp>
#include <conjure/space/host.hpp>

#include "cli/job.hpp"
#include "cli/problems.hpp"

namespace example {

template <class T>
struct Sample {
  conjure::Coo<T> block;
  Index rows = 0;  // of the whole matrix
  Index columns = 0;
  Index local_rows = 0;
  Index local_entries = 0;
};

/// Counts the entries of a rank's rows, and keeps a block of the size that a solver rank would have, or less.
template <class T>
struct SampleSink {
  SampleSink(const conjure::detail::AnyComm& ranks, int solvers, const Job& asked)
      : comm(ranks), solver_ranks(solvers), job(asked) {}

  const conjure::detail::AnyComm& comm;
  int solver_ranks;
  const Job& job;
  Sample<T> sample{};
  conjure::Rows owned{};
  conjure::detail::LeadingBlock<T> block{0, 0, 0};

  void begin(const conjure::detail::FileHeader& header) {
    owned = job.share(comm, header.rows);
    sample = {{}, header.rows, header.columns, owned.count};
    const Index size =
        std::min(header.rows - owned.first, conjure::detail::divide_up(header.rows, solver_ranks));
    block = {owned.first, size, header.rows == header.columns ? size : header.columns};
  }

  void add(Index row, Index column, T value) {
    if (row >= owned.first && row - owned.first < owned.count) ++sample.local_entries;
    block.add(row, column, value);
  }
};

/// Exact for few rows, and otherwise from those at random places.
inline Index count_entries(const Problem& problem, conjure::Rows rows) {
  const Index looks = std::min<Index>(rows.count, 100'000);
  const auto count = static_cast<double>(rows.count);
  double sum = 0;
  for (Index k = 0; k < looks; ++k) {
    const auto random = static_cast<Index>(count * uniform(static_cast<std::uint64_t>(k)));
    sum += static_cast<double>(problem.row_length(rows.first + (looks == rows.count ? k : random)));
  }
  return looks == 0 ? 0 : std::llround(sum * count / static_cast<double>(looks));
}

/// The same problem on a grid of at most so many rows.
inline Problem coarser(Problem problem, Index most_rows) {
  while (problem.rows() > most_rows && std::max(problem.n, problem.m) > 2) {
    Index& side = problem.m > problem.n ? problem.m : problem.n;
    side -= problem.kind == Problem::Kind::mesh3d ? side / 2 : side / 64 + 1;
    if (problem.kind != Problem::Kind::laplace2d) problem.m = problem.n;
  }
  return problem;
}

template <class T>
CONJURE_COLD Sample<T> sample_of(const Job& job, const conjure::detail::AnyComm& comm, int solver_ranks) {
  namespace detail = conjure::detail;
  if (job.matrix_file) {
    SampleSink<T> sink{comm, solver_ranks, job};
    detail::stream_file<T>(*job.matrix_file, detail::FileObject::first, sink);
    sink.sample.block = sink.block.finish();
    return std::move(sink.sample);
  }
  job.problem.check();
  const Index rows = job.problem.rows();
  const conjure::Rows owned = job.share(comm, rows);
  const Problem small = coarser(
      job.problem, std::min(rows / solver_ranks, detail::sample_entries() / job.problem.longest_row()));
  Sample<T> sample{{small.rows(), small.rows()}, rows, rows, owned.count, count_entries(job.problem, owned)};
  const Triplets<T> made = triplets<T>(conjure::Host(1), small, 0, small.rows());
  sample.block.row_indices.assign(made.rows.data(), made.rows.data() + made.rows.size());
  sample.block.column_indices.assign(made.columns.data(), made.columns.data() + made.columns.size());
  sample.block.values.assign(made.values.data(), made.values.data() + made.values.size());
  return sample;
}

/// On the host, the program's own copy of the input takes from what is available too.
inline void set_aside(std::vector<conjure::MemoryEstimate>& ranks, Index input_bytes) {
  for (conjure::MemoryEstimate& estimate : ranks) {
    if (estimate.device < 0)
      estimate.available_bytes -= std::min(estimate.available_bytes, input_bytes / std::ssize(ranks));
  }
}

}  // namespace example
