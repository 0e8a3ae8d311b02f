// A model problem's triplets, made in any space.
#pragma once

#include <algorithm>
#include <conjure/comm/collective/any_comm.hpp>
#include <conjure/matrix/assembly.hpp>

#include "cli/problem.hpp"

namespace example {

struct CountEntries {
  Problem problem;
  Index first_row;

  CONJURE_HD Index operator()(Index r) const { return problem.row_length(first_row + r); }
};

template <class T>
struct WriteEntries {
  Problem problem;
  Index first_row;
  const Index* offsets;
  std::int32_t* rows;
  std::int32_t* columns;
  T* values;

  CONJURE_HD void operator()(Index r) const {
    Index k = offsets[r];
    problem.for_each_entry(first_row + r, [&](Index column, double value) {
      rows[k] = static_cast<std::int32_t>(first_row + r);
      columns[k] = static_cast<std::int32_t>(column);
      values[k++] = static_cast<T>(value);
    });
  }
};

template <class T>
struct Triplets {
  conjure::detail::Buffer<std::int32_t> rows;
  conjure::detail::Buffer<std::int32_t> columns;
  conjure::detail::Buffer<T> values;
};

/// The triplets of `count` rows, made in the space.
template <class T, class Space>
Triplets<T> triplets(const Space& space, const Problem& problem, Index first_row, Index count) {
  const auto offsets = conjure::detail::offsets_of(space, count, CountEntries{problem, first_row});
  const Index entries = conjure::detail::last_of(space, offsets);
  const Triplets<T> made{{space, entries}, {space, entries}, {space, entries}};
  space.for_each(count, WriteEntries<T>{problem, first_row, offsets.data(), made.rows.data(),
                                        made.columns.data(), made.values.data()});
  return made;
}

/// Collective. Makes the triplets of these rows in the space, `batch_rows` at a time, and hands each batch to
/// `take`. Without rows there is one empty batch.
template <class T, class Space, class Take>
void generate(const conjure::detail::AnyComm& comm, const Space& space, const Problem& problem,
              conjure::Rows rows, Index batch_rows, const Take& take) {
  for (Index done = 0; done == 0 || done < rows.count; done += batch_rows) {
    Triplets<T> made;
    comm.agree([&] {
      made = triplets<T>(space, problem, rows.first + done, std::min(batch_rows, rows.count - done));
    });
    take(made);
  }
}

/// What surely will not fit is refused now, and not when memory has filled up.
template <class T, class Space>
void check_room(const Space& space, const Problem& problem) {
  space.allocate(problem.rows() * (problem.longest_row() / 2 + 1) * Index{8 + sizeof(T)});
}

/// The whole problem, made and assembled in the space a batch at a time.
template <class T, class Space>
conjure::Assembly<T, Space> assemble(const Space& space, const Problem& problem) {
  problem.check();
  check_room<T>(space, problem);
  conjure::Assembly<T, Space> assembly(space, problem.rows(), problem.rows());
  generate<T>({}, space, problem, {0, problem.rows()}, problem.batch_rows(), [&](const Triplets<T>& made) {
    const conjure::detail::Timed timed(space, {"MatSetValues"});
    assembly.add(made.rows, made.columns, made.values);
  });
  return assembly;
}

}  // namespace example
