// A dry run is a scale model. The real assembly and set-up run on a sample, with pieces and batches that are
// smaller alike, and each byte that they allocate stands for as many as the system has entries, or rows, for
// one of the sample's. So it knows nothing of any format, method or preconditioner.
#pragma once

#include <cmath>
#include <functional>

#include "conjure/core/support/host_memory.hpp"
#include "conjure/matrix/assembly.hpp"
#include "conjure/profile/recording/record.hpp"

namespace conjure::detail {

/// The most entries of a sample. Its model takes up to some 200 bytes for each.
inline Index sample_entries() {
  return greater<Index>(1 << 12, lesser<Index>(1 << 22, addressable_bytes() / 400));
}

/// Keeps the triplets of a block on the diagonal, in their order. The block shrinks when they are too many.
template <class T>
class LeadingBlock {
 public:
  LeadingBlock(Index first, Index rows, Index columns) : first_(first), block_{rows, columns} {}

  void add(Index row, Index column, T value) {
    row -= first_;
    column -= first_;
    if (row < 0 || column < 0 || row >= block_.rows || column >= block_.columns) return;
    block_.add(row, column, value);
    while (std::ssize(block_.values) > most_ && greater(block_.rows, block_.columns) > 1) shrink();
  }

  Coo<T> finish() { return std::move(block_); }

 private:
  CONJURE_COLD void shrink() {
    const Index size = greater(block_.rows, block_.columns) * 3 / 4;
    block_.rows = lesser(block_.rows, size);
    block_.columns = lesser(block_.columns, size);
    std::size_t kept = 0;
    for (std::size_t k = 0; k < block_.values.size(); ++k) {
      if (block_.row_indices[k] >= size || block_.column_indices[k] >= size) continue;
      block_.row_indices[kept] = block_.row_indices[k];
      block_.column_indices[kept] = block_.column_indices[k];
      block_.values[kept++] = block_.values[k];
    }
    block_.row_indices.resize(kept);
    block_.column_indices.resize(kept);
    block_.values.resize(kept);
  }

  Index first_;
  Coo<T> block_;
  Index most_ = sample_entries();
};

/// The `LeadingBlock` of so many rows and columns from `first`.
template <class T>
CONJURE_COLD Coo<T> diagonal_block(const Coo<T>& triplets, Index first, Index size) {
  LeadingBlock<T> block(first, size, size);
  for (std::size_t k = 0; k < triplets.values.size(); ++k)
    block.add(triplets.row_indices[k], triplets.column_indices[k], triplets.values[k]);
  return block.finish();
}

/// The square block that starts at the first row with a triplet, and ends with the last or before.
template <class T>
CONJURE_COLD Coo<T> leading_block(const Coo<T>& triplets) {
  check_square(triplets.rows, triplets.columns);
  check_triplet_counts(triplets.row_indices, triplets.column_indices, std::ssize(triplets.values), 0);
  Index first = triplets.rows;
  Index end = 0;
  for (std::size_t k = 0; k < triplets.values.size(); ++k) {
    const Index row = triplets.row_indices[k];
    const Index column = triplets.column_indices[k];
    if (lesser(row, column) < 0 || greater(row, column) >= triplets.rows)
      fail("triplet ", k, " of the sample (row ", row, ", column ", column, ") is out of range");
    first = lesser(first, row);
    end = greater(end, row + 1);
  }
  return diagonal_block(triplets, first, greater<Index>(end - first, 0));
}

/// The sample without the rows and columns of a node that it ends within, if there is one.
template <class T>
CONJURE_COLD Coo<T> cut_to_nodes(Coo<T> sample, Index block_size) {
  const Index size = sample.rows / block_size * block_size;
  if (size == sample.rows || size == 0) return sample;
  return diagonal_block(sample, 0, size);
}

/// The real system's size, and how its triplets reach the assembly.
struct PlannedInput {
  Index rows = 0;
  Index entries = 0;
  Index batch = Index{1} << 25;  // triplets at a time
  Index index_bytes = sizeof(Index);
  bool made_in_space = false;  // batch by batch; otherwise they are on the host
  bool gathered = false;       // all in the space at once, with 32-bit indices, until the matrix is built
  bool among_ranks = false;    // whether there are other solver ranks
  bool solves = true;          // or only multiplies
  bool vectors = true;         // whether b and x, or their stand-ins, count

  /// In the space, for each triplet of the batch that is being added.
  Index batch_bytes(Index value_bytes, bool space_is_host) const {
    const bool uploads = !space_is_host && !gathered && !made_in_space;
    const Index split = among_ranks ? 16 + (uploads ? 2 : 1) * value_bytes : 0;
    return split + (uploads || made_in_space ? 2 * index_bytes : 0) + (made_in_space ? value_bytes : 0);
  }
};

/// `build` makes the matrix, and `use` allocates all that follows. The record has the memory and the space.
template <class T, class Space>
CONJURE_COLD Record scale_model(const Space& space, const Coo<T>& sample, const PlannedInput& planned,
                                const std::function<void(Assembler<T, Space>&)>& build,
                                const std::function<void()>& use) {
  const Index entries = std::ssize(sample.values);
  if (planned.rows < 0 || planned.entries < 0)
    fail("a system cannot have ", planned.rows, " rows and ", planned.entries, " triplets");
  if (entries == 0 && planned.entries > 0) fail("the sample has no triplet in its block on the diagonal");
  check_shape(planned.rows, planned.rows);
  const auto ratio = [](Index real, Index model) {
    return static_cast<double>(greater<Index>(real, 1)) / static_cast<double>(greater<Index>(model, 1));
  };
  const double by_entries = ratio(planned.entries, entries);
  const auto scaled = [&](Index count) {
    return static_cast<Index>(std::ceil(static_cast<double>(count) / by_entries));
  };

  Record record;
  record.processor = space.processor();
  record.capacity = space.capacity();
  record.memory.among_ranks = planned.among_ranks;
  Ledger& ledger = space.ledger();
  const BookedAs measuring(ledger, Purpose::measuring);
  const auto rows = reachable(space, sample.row_indices.data(), entries);
  const auto columns = reachable(space, sample.column_indices.data(), entries);
  const auto values = reachable(space, sample.values.data(), entries);
  for (std::size_t p = 0; p < MemoryWatch::watched; ++p) {
    const auto purpose = static_cast<Purpose>(p);
    const bool vectors =
        purpose == Purpose::caller || purpose == Purpose::method || purpose == Purpose::staging;
    record.memory.weight[p] = vectors ? ratio(planned.rows, sample.rows) : by_entries;
    record.memory.before[p] = ledger.held(purpose);
  }
  const ActivityScope watched(ledger, {Purpose::measuring, ledger.recorder(), &record.memory});
  {
    const BookedAs assembling(ledger, Purpose::assembly);
    const Memory held(space, planned.gathered ? entries * Index{8 + sizeof(T)} : 0);
    Assembler<T, Space> assembler(space, sample.rows, sample.columns,
                                  scaled(Assembler<T, Space>::default_piece_size));
    const Index batch = scaled(planned.batch);
    for (Index first = 0; first < entries; first += batch) {
      const Index count = lesser(batch, entries - first);
      const Memory passing(space, count * planned.batch_bytes(sizeof(T), space.holds(&planned)));
      assembler.add({rows.data() + first, count}, {columns.data() + first, count},
                    {values.data() + first, count}, 0);
    }
    build(assembler);
  }
  const BookedAs callers(ledger, Purpose::caller);
  use();
  return record;
}

}  // namespace conjure::detail
