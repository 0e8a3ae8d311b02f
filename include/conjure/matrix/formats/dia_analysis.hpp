// Finds a matrix's diagonals, and what their content lets DIA leave out.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "conjure/matrix/algebra/node_pattern.hpp"
#include "conjure/matrix/csr_data.hpp"
#include "conjure/matrix/formats/dia_layout.hpp"

namespace conjure::detail {

CONJURE_HD std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ hash >> 29U;
}

/// A table must be much smaller than the diagonals that it replaces.
inline Index most_row_classes(Index rows) { return rows / 8; }

/// Rows are the same if they have the same values on the same diagonals.
template <class T>
struct WholeRows {
  static constexpr bool walks_rows = true;
  CsrRows<T> csr;

  CONJURE_HD std::uint64_t hash(Index row) const {
    std::uint64_t hash = 0;
    csr.for_each_entry(row, [&](Index column, T value) {
      hash = mix(mix(hash, static_cast<std::uint64_t>(column - row)), bits(value));
    });
    return splitmix64(hash);
  }

  CONJURE_HD bool same(Index row, Index other) const {
    const Index length = csr.length(row);
    if (length != csr.length(other)) return false;
    Index theirs = csr.start(other);
    bool equal = true;
    csr.for_each_entry(row, [&](Index column, T value) {
      equal &= column - row == csr.column(theirs) - other;
      equal &= bits(value) == bits(csr.values[theirs++]);
    });
    return equal;
  }
};

template <class T>
struct NoteDiagonals {
  static constexpr bool walks_rows = true;
  CsrRows<T> csr;
  const Index* chosen_rows;  // null for all
  unsigned* seen;            // a bit for each diagonal
  int* count;
  Index capacity;
  Local* offsets;
  Index enough;  // beyond this count, the rest does not matter

  CONJURE_HD void operator()(Index item) const {
    if (peek(count) > enough) return;
    const Index row = chosen_rows != nullptr ? chosen_rows[item] : item;
    csr.for_each_entry(row, [&](Index column, T /*value*/) {
      const Index offset = column - row;
      unsigned* word = seen + (offset + csr.rows) / 32;
      const unsigned bit = 1U << (offset + csr.rows) % 32;
      if ((peek(word) & bit) != 0 || (atomic_or(word, bit) & bit) != 0) return;
      const Index place = static_cast<unsigned>(atomic_add(count, 1));
      if (place < capacity) offsets[place] = static_cast<Local>(offset);
    });
  }
};

struct DiaSurvey {
  Index count = 0;
  double plain_bytes = 0;
  double most_bytes = 0;        // beyond this, DIA is refused
  std::vector<Local> offsets;   // ascending; empty if refused
  std::optional<Classes> rows;  // where the whole matrix is a few kinds of row

  bool explodes() const { return plain_bytes > most_bytes; }
};

/// It may stop counting above `enough`.
template <class T, class Space>
CONJURE_COLD DiaSurvey survey_diagonals(const Space& space, const CsrData<T>& csr, bool compress,
                                        Index enough = std::numeric_limits<Index>::max()) {
  DiaSurvey survey;
  if (compress) survey.rows = classify(space, csr.rows, WholeRows<T>{csr.view()}, most_row_classes(csr.rows));
  const auto diagonal_bytes = static_cast<double>(greater<Index>(csr.rows, 1) * Index{sizeof(T)});
  survey.most_bytes = std::max(
      16e6, 16.0 * static_cast<double>((csr.entries() + csr.rows) * Index{sizeof(T) + sizeof(Local)}));
  const Buffer<Local> offsets(
      space, lesser(csr.entries(), static_cast<Index>(survey.most_bytes / diagonal_bytes) + 1));
  const auto seen = filled<unsigned>(space, (csr.rows + csr.columns) / 32 + 1, 0);
  int* count = static_cast<int*>(space.mailbox());
  space.fill_bytes(count, 0, sizeof(int));
  const NoteDiagonals<T> note{csr.view(),     survey.rows ? survey.rows->members.data() : nullptr,
                              seen.data(),    count,
                              offsets.size(), offsets.data(),
                              enough};
  const Index items = survey.rows ? survey.rows->count() : csr.rows;
  if (items > 65'536) space.for_each(16'384, note);  // which often settles it
  space.for_each(items, note);
  survey.count = static_cast<unsigned>(fetch(space, count));
  survey.plain_bytes = static_cast<double>(survey.count) * diagonal_bytes;
  if (!survey.explodes()) {
    survey.offsets = fetch(space, offsets.data(), survey.count);
    std::sort(survey.offsets.begin(), survey.offsets.end());
  }
  return survey;
}

/// Whether a seeded entry differs from the one across the diagonal.
template <class T>
struct Unmirrored {
  CsrRows<T> csr;

  CONJURE_HD bool operator()(Index item) const {
    const auto k = static_cast<Index>(uniform(static_cast<std::uint64_t>(item)) *
                                      static_cast<double>(csr.start(csr.rows)));
    const Index row = csr.row_of(k);
    const Index other = first_from(csr, csr.column(k), row);
    return other == csr.start(csr.column(k) + 1) || csr.column(other) != row ||
           csr.values[other] != csr.values[k];
  }
};

template <class T, class Space>
bool may_mirror(const Space& space, const CsrData<T>& csr) {
  constexpr Index sample = 32;
  return csr.rows == csr.columns && count_where(space, sample, Unmirrored<T>{csr.view()}) < sample / 4;
}

/// Writes rows out in full, with padding: entry k of item i goes to out[i * item_step + k * diagonal_step].
template <class T>
struct SpreadRow {
  static constexpr bool walks_rows = true;
  CsrRows<T> csr;
  const Index* chosen_rows;  // null for all
  const Local* offsets;
  Index count;
  T* out;
  Index item_step;
  Index diagonal_step;

  CONJURE_HD void operator()(Index item) const {
    const Index row = chosen_rows != nullptr ? chosen_rows[item] : item;
    const Index end = csr.start(row + 1);
    Index entry = csr.start(row);
    for (Index k = 0; k < count; ++k) {
      const bool present = entry < end && csr.column(entry) - row == offsets[k];
      out[item * item_step + k * diagonal_step] = present ? as_entry(csr.values[entry++]) : padding<T>();
    }
  }
};

/// Diagonals in full, one after the other.
template <class T>
struct PlainDiagonals {
  const T* values;
  Index pitch;
  Index rows;

  CONJURE_HD T operator()(Index k, Index row) const { return values[k * pitch + row]; }
};

struct DiagonalContent {
  static constexpr int few = 16;
  Index distinct[few];  // the values' bits, or -1
  Index partner;        // the diagonal at -offset if this one is below the main one, or -1
  Local offset;
  unsigned varied;      // has more than `few` values
  unsigned asymmetric;  // differs from its partner

  int values() const {
    return varied != 0 ? few + 1 : static_cast<int>(few - std::count(distinct, distinct + few, -1));
  }
  bool mirrors() const { return partner >= 0 && asymmetric == 0; }
};

/// The same, looked up in sorted rows.
template <class T>
struct DiagonalsOfRows {
  CsrRows<T> csr;
  const Local* offsets;
  Index rows;

  CONJURE_HD T operator()(Index k, Index row) const {
    const Index at = first_from(csr, row, row + offsets[k]);
    return at < csr.start(row + 1) && csr.column(at) == row + offsets[k] ? as_entry(csr.values[at])
                                                                         : padding<T>();
  }
};

template <class T, class Diagonals>
struct InspectRow {
  Diagonals plain;
  DiagonalContent* content;
  Index count;
  Index stride;

  CONJURE_HD void operator()(Index item) const {
    const auto drawn =
        static_cast<Index>(stride > 1 ? splitmix64(static_cast<std::uint64_t>(item)) >> 33U : 0);
    const Index row = stride > 1 ? lesser(item * stride + drawn % stride, plain.rows - 1) : item;
    for (Index k = 0; k < count; ++k) {
      DiagonalContent& found = content[k];
      const auto word = bits(plain(k, row));
      if (found.partner >= 0 && peek(&found.asymmetric) == 0) {
        const Index column = row + found.offset;
        if (word != bits(column >= 0 ? plain(found.partner, column) : padding<T>()))
          atomic_or(&found.asymmetric, 1);
      }
      if (peek(&found.varied) == 0 && !insert(found, static_cast<Index>(word))) atomic_or(&found.varied, 1);
    }
  }

  CONJURE_HD static bool insert(DiagonalContent& found, Index word) {
    for (Index& slot : found.distinct) {
      Index held = peek(&slot);
      if (held == -1) held = atomic_replace(&slot, -1, word);
      if (held == -1 || held == word) return true;
    }
    return false;
  }
};

/// Of all rows, or of a few hundred.
template <class T, class Diagonals, class Space>
CONJURE_COLD std::vector<DiagonalContent> inspect_diagonals(const Space& space, Diagonals plain,
                                                            const std::vector<Local>& offsets, bool square,
                                                            bool all_rows) {
  std::vector<DiagonalContent> content;
  for (const Local offset : offsets) {
    const auto partner = std::lower_bound(offsets.begin(), offsets.end(), -offset);
    const bool paired = square && offset < 0 && partner != offsets.end() && *partner == -offset;
    content.push_back({{}, paired ? partner - offsets.begin() : -1, offset, 0, 0});
    std::fill_n(content.back().distinct, DiagonalContent::few, -1);
  }
  const auto in_space = copy_of(space, content);
  // A few rows go first, so that the rest seldom need an atomic.
  const auto inspect = [&](Index stride) {
    space.for_each(divide_up(plain.rows, stride),
                   InspectRow<T, Diagonals>{plain, in_space.data(), in_space.size(), stride});
  };
  inspect(plain.rows / 256 + 1);
  if (all_rows) inspect(1);
  return fetch(space, in_space.data(), in_space.size());
}

/// Writes out the main diagonal and those above it, the highest first. It sums the entries below that differ
/// from their mirror image, and the surplus of entries above.
template <class T>
struct SpreadUpperHalf {
  static constexpr int sums = 2;
  DiagonalsOfRows<T> all;
  int count;  // of their offsets, which are symmetric
  T* out;
  Index pitch;

  CONJURE_HD static Nothing read(Index /*row*/) { return {}; }

  CONJURE_HD Sums<2> write(Index row, Nothing /*loaded*/) const {
    int unmirrored = 0;
    int surplus = 0;
    int k = 0;
    const auto put = [&](T value) {
      if (2 * k >= count - 1) out[(count - 1 - k) * pitch + row] = value;
    };
    all.csr.for_each_entry(row, [&](Index column, T value) {
      for (; all.offsets[k] < column - row; ++k) put(padding<T>());
      put(as_entry(value));
      if (column < row) unmirrored += bits(mirror_image(k, row, column)) != bits(as_entry(value)) ? 1 : 0;
      surplus += column > row ? 1 : column < row ? -1 : 0;
      ++k;
    });
    for (; k < count; ++k) put(padding<T>());
    return {{static_cast<double>(unmirrored), static_cast<double>(surplus)}};
  }

 private:
  /// In a row that is full from there on, it lies k places from the end.
  CONJURE_HD T mirror_image(int k, Index row, Index column) const {
    const Index guess = all.csr.start(column + 1) - 1 - k;
    if (guess >= all.csr.start(column) && all.csr.column(guess) == row)
      return as_entry(all.csr.values[guess]);
    return all(count - 1 - k, column);
  }
};

template <class T>
struct Launch<ElementsBy<1>, KeepTotals<SpreadUpperHalf<T>>> : LaunchWith<stencil_registers, one_wave> {};

/// Rows are the same if they have the same values on the chosen diagonals. As a function, it gives their
/// table.
template <class T>
struct PartialRows {
  PlainDiagonals<T> plain;
  const Local* chosen;
  Index count;
  const Index* members = nullptr;

  CONJURE_HD T operator()(Index cell) const { return plain(chosen[cell % count], members[cell / count]); }

  CONJURE_HD std::uint64_t hash(Index row) const {
    std::uint64_t hash = 0;
    for (Index k = 0; k < count; ++k) hash = mix(hash, bits(plain(chosen[k], row)));
    return splitmix64(hash);
  }

  CONJURE_HD bool same(Index row, Index other) const {
    bool equal = true;
    for (Index k = 0; k < count; ++k) equal &= bits(plain(chosen[k], row)) == bits(plain(chosen[k], other));
    return equal;
  }
};

template <class T>
struct DiagonalGroups {
  Index stride = 256;
  int triples = 0;
  std::vector<Diagonal<T>> grouped;
};

template <class T>
CONJURE_COLD DiagonalGroups<T> group_by_stride(const std::vector<Diagonal<T>>& ascending, Index stride) {
  DiagonalGroups<T> groups{stride, 0, {}};
  std::vector<Diagonal<T>> rest;
  std::vector<bool> taken(ascending.size());
  const auto free_at = [&](Index offset) {
    const auto k =
        static_cast<std::size_t>(std::partition_point(ascending.begin(), ascending.end(),
                                                      [&](Diagonal<T> d) { return d.offset < offset; }) -
                                 ascending.begin());
    return k < ascending.size() && ascending[k].offset == offset && !taken[k] ? k : 0;
  };
  for (std::size_t k = 0; k < ascending.size(); ++k) {
    if (taken[k]) continue;
    const std::size_t second = free_at(ascending[k].offset + stride);
    const std::size_t third = free_at(ascending[k].offset + 2 * stride);
    if (second == 0 || third == 0) {
      rest.push_back(ascending[k]);
      continue;
    }
    groups.grouped.insert(groups.grouped.end(), {ascending[k], ascending[second], ascending[third]});
    taken[second] = taken[third] = true;
    ++groups.triples;
  }
  groups.grouped.insert(groups.grouped.end(), rest.begin(), rest.end());
  return groups;
}

/// The stride with the most triples, among the offsets that span a warp and leave the GPU enough threads.
template <class T>
DiagonalGroups<T> group_diagonals(const std::vector<Diagonal<T>>& ascending, Index rows) {
  DiagonalGroups<T> best = group_by_stride(ascending, warp_lanes);
  int tries = 256;
  for (const Diagonal<T>& d : ascending) {
    if (d.offset < warp_lanes || d.offset > rows / 16 || tries-- <= 0) continue;
    DiagonalGroups<T> groups = group_by_stride(ascending, d.offset);
    if (groups.triples > best.triples) best = std::move(groups);
  }
  return best;
}

}  // namespace conjure::detail
