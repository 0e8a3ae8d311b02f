// The files that tell a solver more than its matrix: fields, coordinates and a gradient.
#pragma once

#include <cmath>
#include <conjure/io/reading/shared_files.hpp>
#include <conjure/runtime/engine/engine.hpp>
#include <functional>
#include <vector>

#include "cli/load.hpp"

namespace example {

/// Its calls are collective.
template <class T>
class StructureFiles {
 public:
  using Call = std::function<void()>;

  StructureFiles(const conjure::detail::AnyComm& comm, conjure::detail::Engine<T>& engine, Index all_rows)
      : comm_(comm),
        engine_(engine),
        own_{engine.summary().first_row, engine.summary().rows},
        all_rows_(all_rows) {}

  /// Returns the calls that pass them on.
  std::vector<Call> read(const Job& job) const {
    std::vector<Call> calls;
    if (job.fields_file)
      calls.emplace_back(
          [&engine = engine_, own = whole_numbers(*job.fields_file)] { engine.set_fields(own); });
    if (!job.coordinates_file) return calls;
    Coordinates table{*this};
    conjure::detail::stream_on_all<T>(comm_, *job.coordinates_file, FileObject::first_vector, copies, table);
    calls.push_back(job.gradient_file ? edges(*job.gradient_file, table) : nodes(job, table));
    return calls;
  }

 private:
  using FileHeader = conjure::detail::FileHeader;
  using FileObject = conjure::detail::FileObject;

  /// This rank's part of a table, row by row: that of its own rows, if there are as many elements for each.
  struct Coordinates {
    const StructureFiles& files;
    Index columns = 0;
    Index size = 0;
    Index each = 0;
    conjure::Rows part{};
    std::vector<T> values{};

    void begin(const FileHeader& header) {
      columns = header.columns;
      if (columns > 0 && header.rows > 6 * (files.all_rows_ + 1) / columns)
        fail(header.place, ": these are too many coordinates for a matrix of ", files.all_rows_, " rows");
      size = header.rows * columns;
      each = size / std::max<Index>(files.all_rows_, 1);
      part = size == each * files.all_rows_ ? conjure::Rows{each * files.own_.first, each * files.own_.count}
                                            : conjure::even_share(files.comm_, size);
      values.resize(static_cast<std::size_t>(part.count));
    }

    void add(Index row, Index column, T value) {
      const Index k = row * columns + column - part.first;
      if (k >= 0 && k < part.count) values[static_cast<std::size_t>(k)] += value;
    }
  };

  std::vector<Index> whole_numbers(const std::string& file) const {
    const std::vector<double> own =
        conjure::detail::read_local_elements<double>(comm_, file, own_.count, copies);
    comm_.agree([&] {
      for (const double each : own) {
        if (each != std::floor(each) || std::abs(each) > 1e9)
          fail(file, " has ", each, " in place of a small whole number");
      }
    });
    return {own.begin(), own.end()};
  }

  Call nodes(const Job& job, const Coordinates& table) const {
    if (job.components_file) {
      return [&engine = engine_, each = table.each, at = table.values,
              axes = whole_numbers(*job.components_file)] { engine.set_coordinates(at, each, axes); };
    }
    const bool is_vector = table.columns == 1 || table.columns == table.size;
    const Index dimension = is_vector ? job.options.integer("-mat_block_size").value_or(0) : table.columns;
    return [&engine = engine_, dimension, at = table.values] {
      engine.set_coordinates(at, dimension, std::nullopt);
    };
  }

  Call edges(const std::string& file, const Coordinates& table) const {
    conjure::detail::LocalRowsSink<T> gradient{comm_, own_};
    conjure::detail::stream_on_all<T>(comm_, file, FileObject::first, copies, gradient);
    const Index vertices = gradient.matrix.columns;
    const Index dimension = table.size / std::max<Index>(vertices, 1);
    comm_.agree([&] {
      conjure::detail::check_one_for_each_row(text("the edges in ", file).c_str(), gradient.matrix.rows,
                                              all_rows_);
      if (dimension * vertices != table.size)
        fail(file, " has ", vertices, " vertices, but there are ", table.size, " coordinates");
    });
    return [&engine = engine_, dimension, g = std::move(gradient.matrix), at = table.values] {
      engine.set_gradient({g.row_indices, g.column_indices, g.values, 0, at, dimension});
    };
  }

  conjure::detail::AnyComm comm_;
  conjure::detail::Engine<T>& engine_;
  conjure::Rows own_;
  Index all_rows_;
};

}  // namespace example
