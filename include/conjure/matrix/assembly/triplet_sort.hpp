// Sorts triplets piece by piece, so that the sort's scratch memory is bounded and repeated entries are summed
// before the next piece arrives. A triplet's key is its row and column in one word.
#pragma once

#include <algorithm>
#include <vector>

#include "conjure/matrix/assembly/value_plan.hpp"
#include "conjure/matrix/csr_data.hpp"

namespace conjure::detail {

using Key = std::uint64_t;

struct KeyFormat {
  int column_bits;
  int all_bits;

  KeyFormat(Index rows, Index columns)
      : column_bits(bits_of(columns)), all_bits(column_bits + bits_of(rows)) {}

  CONJURE_HD Key key(Index row, Index column) const {
    return static_cast<Key>(row) << column_bits | static_cast<Key>(column);
  }
  CONJURE_HD Index row(Key key) const { return static_cast<Index>(key >> column_bits); }
  CONJURE_HD Index column(Key key) const { return static_cast<Index>(key & ((Key{1} << column_bits) - 1)); }
};

/// Entries with strictly ascending keys, and how their values were gathered. Never empty.
template <class T>
struct Piece {
  Buffer<Key> keys;
  Buffer<T> values;
  Gather gather;
};

struct StartsRun {
  const Key* keys;
  CONJURE_HD bool operator()(Index i) const { return i == 0 || keys[i] != keys[i - 1]; }
};

struct NoteRun {
  const Key* keys;
  const Index* run_of;
  Index size;
  Key* run_keys;
  std::uint32_t* starts;

  CONJURE_HD void operator()(Index i) const {
    if (i < size && run_of[i + 1] == run_of[i]) return;
    starts[run_of[i]] = static_cast<std::uint32_t>(i);
    if (i < size) run_keys[run_of[i]] = keys[i];
  }
};

/// Makes a piece of the triplets that `slices` name, given joined. It sorts `keys` in place.
template <class T, class Space>
CONJURE_COLD Piece<T> make_piece(const Space& space, KeyFormat format, Key* keys, const T* values,
                                 const std::vector<Slice>& slices) {
  Piece<T> piece;
  Gather& gather = piece.gather;
  gather.slices = slices;
  for (const Slice& slice : slices) gather.inputs += slice.count;
  const Index n = gather.outputs = gather.inputs;
  if (count_where(space, n - 1, Falls<const Key*>{keys}) > 0) {
    gather.order = tabulate<std::uint32_t>(space, n, Itself{});
    space.sort(keys, gather.order.data(), n, format.all_bits);
  }
  if (count_where(space, n - 1, Falls<const Key*>{keys, true}) > 0) {
    const auto run_of = offsets_of(space, n, StartsRun{keys});
    gather.outputs = last_of(space, run_of);
    gather.starts = {space, gather.outputs + 1};
    piece.keys = {space, gather.outputs};
    space.for_each(n + 1, NoteRun{keys, run_of.data(), n, piece.keys.data(), gather.starts.data()});
  } else {
    piece.keys = copy_of(space, keys, n);
  }
  piece.values = {space, gather.outputs};
  gather.reduce(space, values, piece.values.data());
  return piece;
}

template <class T, class Space>
bool ascend(const Space& space, const std::vector<Piece<T>>& pieces) {
  for (std::size_t p = 1; p < pieces.size(); ++p) {
    if (fetch(space, pieces[p].keys.data()) <= last_of(space, pieces[p - 1].keys)) return false;
  }
  return true;
}

struct KeysBelow {
  const Key* keys;
  Index size;
  const Key* bounds;

  CONJURE_HD Index operator()(Index b) const {
    return bisect(0, size, [&](Index i) { return keys[i] >= bounds[b]; });
  }
};

/// Keys that cut the pieces' entries into ranges of about `range_size`, from a regular sample. The last is
/// beyond all.
template <class T, class Space>
CONJURE_COLD std::vector<Key> range_bounds(const Space& space, const std::vector<Piece<T>>& pieces,
                                           Index range_size) {
  const Index step = divide_up(range_size, 4 * static_cast<Index>(pieces.size()) + 64);
  std::vector<Key> sample;
  for (const Piece<T>& piece : pieces) {
    const auto some = tabulate<Key>(space, divide_up(piece.keys.size(), step), Stepped{piece.keys, step});
    for (const Key key : fetch(space, some.data(), some.size())) sample.push_back(key);
  }
  std::sort(sample.begin(), sample.end());
  std::vector<Key> bounds;
  const auto every = static_cast<std::size_t>(range_size / step);
  for (std::size_t i = every; i < sample.size(); i += every) bounds.push_back(sample[i]);
  bounds.push_back(~Key{0});
  return bounds;
}

/// Turns pieces that overlap into pieces that ascend, one range of keys at a time, and frees each when it is
/// used up.
template <class T, class Space>
CONJURE_COLD std::vector<Piece<T>> merge_pieces(const Space& space, KeyFormat format,
                                                std::vector<Piece<T>> pieces, Index range_size) {
  const auto bounds = copy_of(space, range_bounds(space, pieces, range_size));
  std::vector<std::vector<Index>> ends;
  for (const Piece<T>& piece : pieces) {
    const auto cut =
        tabulate<Index>(space, bounds.size(), KeysBelow{piece.keys.data(), piece.keys.size(), bounds.data()});
    ends.push_back(fetch(space, cut.data(), cut.size()));
  }
  std::vector<Piece<T>> merged;
  for (std::size_t range = 0; range < static_cast<std::size_t>(bounds.size()); ++range) {
    const auto first = [&](std::size_t p) { return range == 0 ? 0 : ends[p][range - 1]; };
    Index size = 0;
    for (std::size_t p = 0; p < pieces.size(); ++p) size += ends[p][range] - first(p);
    if (size == 0) continue;
    const Buffer<Key> keys(space, size);
    const Buffer<T> values(space, size);
    std::vector<Slice> slices;
    Index filled = 0;
    Index piece_start = 0;
    for (std::size_t p = 0; p < pieces.size(); piece_start += pieces[p++].gather.outputs) {
      const Index count = ends[p][range] - first(p);
      if (count == 0) continue;
      copy_in(space, keys.data() + filled, pieces[p].keys.data() + first(p), count);
      copy_in(space, values.data() + filled, pieces[p].values.data() + first(p), count);
      slices.push_back({piece_start + first(p), count});
      filled += count;
      if (ends[p][range] == pieces[p].keys.size()) pieces[p] = {{}, {}, pieces[p].gather};
    }
    merged.push_back(make_piece(space, format, keys.data(), values.data(), slices));
  }
  return merged;
}

struct SplitKey {
  const Key* keys;
  KeyFormat format;
  Local* columns;

  CONJURE_HD void operator()(Index i) const { columns[i] = static_cast<Local>(format.column(keys[i])); }
};

struct RowStart {
  const Key* keys;
  Index size;
  KeyFormat format;
  Index first_row;
  Index first_entry;

  CONJURE_HD Index operator()(Index r) const {
    return first_entry + bisect(0, size, [&](Index i) { return format.row(keys[i]) >= first_row + r; });
  }
};

/// Joins ascending pieces. Their keys are freed before the values are copied, which lowers the peak.
template <class T, class Space>
CONJURE_COLD CsrData<T> join_pieces(const Space& space, KeyFormat format, std::vector<Piece<T>> pieces,
                                    Index rows, Index columns) {
  Index entries = 0;
  for (const Piece<T>& piece : pieces) entries += piece.keys.size();
  CsrData<T> csr{rows, columns, {{}, filled<Index>(space, rows + 1, 0)}, Buffer<Local>(space, entries), {}};
  Index at = 0;
  Index row = 0;
  for (Piece<T>& piece : pieces) {
    const Index size = piece.keys.size();
    const Index end_row = (at + size == entries ? rows : format.row(last_of(space, piece.keys))) + 1;
    space.for_each(size, SplitKey{piece.keys.data(), format, csr.column.data() + at});
    space.for_each(end_row - row, Tabulate<RowStart, Index>{{piece.keys.data(), size, format, row, at},
                                                            csr.offsets.wide.data() + row});
    piece.keys = {};
    at += size;
    row = end_row;
  }
  csr.value = pieces.size() == 1 ? pieces.front().values : Buffer<T>(space, entries);
  at = 0;
  for (const Piece<T>& piece : pieces) {
    copy_in(space, csr.value.data() + at, piece.values.data(), piece.values.size());
    at += piece.values.size();
  }
  return csr;
}

}  // namespace conjure::detail
