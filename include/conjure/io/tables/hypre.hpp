// What HYPRE_IJMatrixPrint and HYPRE_IJVectorPrint write: a file for each rank, from NAME.00000 on. Its first
// line has the rank's first and last row, and for a matrix those of its columns.
#pragma once

#include <filesystem>
#include <iomanip>
#include <optional>
#include <string>

#include "conjure/io/reading/underflow.hpp"
#include "conjure/io/tables/table.hpp"

namespace conjure::detail {

CONJURE_COLD inline std::string hypre_part(const std::string& name, Index rank) {
  return text(name, ".", std::setw(5), std::setfill('0'), rank);
}

/// The table stands on its first row, and does so again afterwards.
CONJURE_COLD inline bool is_hypre(InputFile& file, std::optional<TableReader>& table) {
  const Index width = table->width();
  if ((width != 2 && width != 4) || !table->has_only_integers() ||
      table->rest().find_first_of(",;") != std::string_view::npos)
    return false;
  const Index first = table->index(0, "row");
  const bool is_empty = first > 0 && table->index(1, "row") == first - 1;
  const bool fits = table->next_row()
                        ? table->width() == width / 2 + 1 && (width == 4 || table->cell(0) == text(first))
                        : is_empty && file.name().ends_with(".00000");
  table.emplace(file);
  return fits;
}

template <Scalar T, EntrySink<T> Sink>
void stream_hypre(InputFile& first_file, const TableReader& first_table, Sink& sink) {
  const std::string& name = first_file.name();
  const bool is_matrix = first_table.width() == 4;
  const Index base = first_table.index(0, "row");
  if (base != 0 && base != 1)
    first_table.refuse("hypre's rows start at ", base, " here: give the file that ends in .00000");
  const std::string packed = name.ends_with(".gz") ? ".gz" : "";
  const std::string stem = name.ends_with(".00000" + packed) ? name.substr(0, name.rfind(".00000")) : "";
  const auto each_part = [&](const auto& visit) {
    visit(TableReader(first_file));
    for (Index rank = 1; !stem.empty() && std::filesystem::exists(hypre_part(stem, rank) + packed); ++rank) {
      InputFile file(hypre_part(stem, rank) + packed);
      visit(TableReader(file));
    }
  };

  FileHeader header{0, 1, 0, first_table.place()};
  each_part([&](const TableReader& table) {
    table.require_width(is_matrix ? 4 : 2, "the bounds of a rank's part");
    const Index last = table.index(1, "row");
    if (table.index(0, "row") != header.rows + base || last < header.rows + base - 1 || last > Index{1} << 53)
      table.refuse("this part does not start at row ", header.rows + base, ": is it left from another run?");
    header.rows = last + 1 - base;
    if (is_matrix) header.columns = lesser(table.index(3, "column"), Index{1} << 53) + 1 - base;
  });
  sink.begin(header);

  UnderflowWatch<T> underflow(name, header.rows, header.columns, !is_matrix);
  each_part([&](TableReader&& table) {
    const Index first = table.index(0, "row");
    const Index last = table.index(1, "row");
    Index row = first - 1;
    while (table.next_row()) {
      table.require_width(is_matrix ? 3 : 2, is_matrix ? "\"row column value\"" : "\"row value\"");
      row = table.index(0, "row");
      const Index column = is_matrix ? table.index(1, "column") : base;
      if (row < first || row > last || row - base >= header.rows)
        table.refuse("the row ", row, " is outside ", first, " to ", last);
      if (column < base || column - base >= header.columns)
        table.refuse("the column ", column, " is outside ", base, " to ", header.columns - 1 + base,
                     ": is a rank's file missing?");
      const T value = table.value<T>(table.cell(table.width() - 1));
      underflow.note(row - base, column - base, value, table.has_underflowed());
      sink.add(row - base, column - base, value);
    }
    if (!is_matrix && row != last) table.refuse("the file is truncated: it ends before row ", last);
  });
  underflow.finish();
}

}  // namespace conjure::detail
