// A vector as a column or a line of numbers, and a matrix as lines "i j value". Neither states its size, so a
// first pass finds that.
#pragma once

#include "conjure/io/reading/underflow.hpp"
#include "conjure/io/tables/table.hpp"

namespace conjure::detail {

/// The table stands on its first row, like the next.
template <Scalar T, EntrySink<T> Sink>
void stream_plain_vector(InputFile& file, TableReader& survey, Sink& sink) {
  FileHeader header{survey.width(), 1, 0, survey.place()};
  for (const Index width = survey.width(); survey.next_row(); ++header.rows) {
    if (width > 1)
      fail(header.place,
           ": expected a vector as one column or one line of numbers with decimal points, found a table of ",
           width, " columns (leave out an index column; several vectors need a Matrix Market array)");
    survey.require_width(1, "one number, with a decimal point");
  }
  header.capacity = header.rows;
  sink.begin(header);
  UnderflowWatch<T> underflow(file.name(), header.rows, 1, true);
  TableReader table(file);
  for (Index row = 0; table.width() > 0; table.next_row()) {
    for (Index k = 0; k < table.width() && row < header.rows; ++k, ++row) {
      const T value = table.value<T>(table.cell(k));
      underflow.note(row, 0, value, table.has_underflowed());
      sink.add(row, 0, value);
    }
  }
  underflow.finish();
}

/// What the indices of some triplets span. They count from 0 if one of them is, and otherwise from 1.
struct TripletSpan {
  Index base = 1;
  Index largest[2] = {};

  void add(Index k, Index index) {
    base = lesser(base, index);
    largest[k] = greater(largest[k], index);
  }

  Index size(Index k) const { return largest[k] + 1 - base; }
};

inline Index triplet_index(const TableReader& table, Index k) {
  constexpr Index most_rows = Index{1} << 53;
  table.require_width(3, "a matrix as lines \"row column value\"");
  const Index index = table.index(k, k == 0 ? "row" : "column");
  if (index < 0 || index > most_rows) table.refuse("the index ", index, " is outside 0 to ", most_rows);
  return index;
}

/// Counts the entries into the header. A first line that may be no entry is refused.
CONJURE_COLD inline TripletSpan survey_triplets(TableReader& table, FileHeader& header) {
  const Index first[] = {triplet_index(table, 0), triplet_index(table, 1)};
  const auto first_value = table.value<double>(table.cell(2));
  const bool is_plain = table.has_only_integers();
  if (table.rest().starts_with("0,1,2") && table.cell(2) == "2")
    table.refuse(
        "this looks like the heading that pandas writes: delete it, or if it is an entry, move it down");
  TripletSpan span;
  for (; table.next_row(); ++header.capacity) {
    for (const Index k : {0, 1}) span.add(k, triplet_index(table, k));
  }
  const auto others = static_cast<double>(header.capacity++);
  if (others > 0 && first[0] >= span.size(0) && first[1] >= span.size(1) &&
      (is_plain ? first_value >= others : first_value == others)) {
    fail(header.place, ": this looks like the size line of Matrix Market: put a banner such as ",
         "\"%%MatrixMarket matrix coordinate real general\" before it, or if it is an entry, move it down");
  }
  for (const Index k : {0, 1}) span.add(k, first[k]);
  return span;
}

/// The matrix is square.
template <Scalar T, EntrySink<T> Sink>
void stream_triplets(InputFile& file, TableReader& survey, Sink& sink) {
  FileHeader header{.place = survey.place()};
  const TripletSpan span = survey_triplets(survey, header);
  header.rows = header.columns = greater(span.size(0), span.size(1));
  sink.begin(header);
  UnderflowWatch<T> underflow(file.name(), header.rows, header.columns, false);
  for (TableReader table(file); table.width() > 0; table.next_row()) {
    const Index row = triplet_index(table, 0) - span.base;
    const Index column = triplet_index(table, 1) - span.base;
    if (lesser(row, column) < 0 || greater(row, column) >= header.rows)
      table.refuse("the file has changed while it was read");
    const T value = table.value<T>(table.cell(2));
    underflow.note(row, column, value, table.has_underflowed());
    sink.add(row, column, value);
  }
  underflow.finish();
}

}  // namespace conjure::detail
