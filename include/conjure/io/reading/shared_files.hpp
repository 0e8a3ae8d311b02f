// Files for any number of ranks. Each rank streams the file and keeps its own rows, so none holds the whole.
// They are collective.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "conjure/comm/collective/terms.hpp"
#include "conjure/io/read.hpp"
#include "conjure/io/write.hpp"

namespace conjure::detail {

template <class T>
struct LocalRowsSink {
  const AnyComm& comm;
  std::optional<Rows> given{};  // or an even share
  Rows owned{};
  Coo<T> matrix{};

  void begin(const FileHeader& header) {
    owned = given.value_or(even_share(comm, header.rows));
    matrix = {header.rows, header.columns};
  }

  void add(Index row, Index column, T value) {
    if (row >= owned.first && row - owned.first < owned.count) matrix.add(row, column, value);
  }
};

/// With `several`, a matrix of that many rows passes too.
inline void check_vector_header(const std::string& file, const FileHeader& header, Index length,
                                bool several = false) {
  if (several && header.rows == length && header.columns > 0) return;
  if (lesser(header.rows, header.columns) > 1)
    fail(header.place, ": expected a vector, found a matrix of ", header.rows, " by ", header.columns);
  if (header.rows * header.columns != length) {
    fail(file, " has ", header.rows * header.columns, " elements, but the matrix has ", length,
         " rows, and needs a vector of length ", length);
  }
}

template <class T>
struct LocalElementsSink {
  std::string file;
  Rows owned;
  Index length;
  bool several = false;  // columns may come, and then lie one after the other
  Index columns = 1;
  std::vector<T> values{};

  void begin(const FileHeader& header) {
    check_vector_header(file, header, length, several);
    columns = header.rows == length ? header.columns : 1;
    if (columns > 1 && columns > (Index{1} << 33) / greater<Index>(length, 1))
      fail(file, " has ", columns, " columns of ", length, " rows; at most 2^33 elements are read");
    values.resize(static_cast<std::size_t>(columns * owned.count));
  }

  void add(Index row, Index column, T value) {
    const Index i = (columns > 1 ? row : row + column) - owned.first;
    if (i < 0 || i >= owned.count) return;
    T& sum = values[static_cast<std::size_t>(columns > 1 ? column * owned.count + i : i)];
    sum += value;
    if (is_finite(sum)) return;
    fail(file, ": the sum of the entries at index ", row + column + 1, " overflows ", precision_name<T>());
  }
};

/// Each rank may have a file of its own with only its rows, or they must be copies.
enum class RanksFiles : std::uint8_t { same_size, same_entries };

/// Passes a file on, and sums it up for the other ranks.
template <class T, class Sink>
struct SummarySink {
  Sink& sink;
  std::string shape{};
  std::uint64_t checksum = 0;

  void begin(const FileHeader& header) {
    shape = text(header.rows, " by ", header.columns);
    sink.begin(header);
  }

  void add(Index row, Index column, T value) {
    if (value != 0)
      checksum += splitmix64(splitmix64(static_cast<std::uint64_t>(row << 32U ^ column)) + bits(value));
    sink.add(row, column, value);
  }
};

template <class T, class Sink>
void stream_on_all(const AnyComm& comm, const std::filesystem::path& path, FileObject object,
                   RanksFiles files, Sink& sink) {
  comm.agree([&] {
    std::error_code ignored;  // the reader names what is wrong with any other path
    if (comm.size() > 1 && std::filesystem::is_other(path, ignored))
      fail(path.string(), ": several ranks cannot read one pipe");
    SummarySink<T, Sink> summary{sink};
    stream_file<T>(path, object, summary);
    const char* what = object == FileObject::first ? "the matrix" : "a vector";
    Terms terms;
    if (object == FileObject::first) terms.add("the size of the matrix that they read", summary.shape);
    if (files == RanksFiles::same_entries)
      terms.add(text("the checksum of ", what, " that they read"), summary.checksum);
    terms.check(comm);
  });
}

/// The triplets of this rank's `even_share` of the rows, with global indices and sizes.
template <class T>
Coo<T> read_local_rows(const AnyComm& comm, const std::filesystem::path& path, RanksFiles files) {
  if (comm.size() == 1) return read_matrix<T>(path);
  LocalRowsSink<T> sink{comm};
  stream_on_all<T>(comm, path, FileObject::first, files, sink);
  return std::move(sink.matrix);
}

template <class T>
LocalElementsSink<T> read_local_columns(const AnyComm& comm, const std::filesystem::path& path,
                                        Index local_rows, RanksFiles files, bool several) {
  const Partition partition(comm, local_rows);
  LocalElementsSink<T> sink{path.string(), partition.of(comm.rank()), partition.total(), several};
  stream_on_all<T>(comm, path, FileObject::first_vector, files, sink);
  return sink;
}

template <class T>
std::vector<T> read_local_elements(const AnyComm& comm, const std::filesystem::path& path, Index local_rows,
                                   RanksFiles files) {
  return read_local_columns<T>(comm, path, local_rows, files, false).values;
}

/// Writes vectors as the columns of one Matrix Market array. Each rank has its rows of one after the other,
/// on the host.
template <class T>
CONJURE_COLD void write_columns(const AnyComm& comm, const std::filesystem::path& path, View<const T> local,
                                Index columns) {
  const Partition partition(comm, local.size() / columns);
  const Rows rows = partition.of(comm.rank());
  std::optional<OutputFile> file;
  comm.agree([&] {
    if (const std::string cause = why_unwritable(local); !cause.empty())
      fail(path.string(), ": cannot be written: on rank ", comm.rank(), ", ", cause);
    if (comm.rank() == 0) write_array_header(file.emplace(path), partition.total(), columns);
  });
  constexpr Index piece = 1 << 20;  // rows that rank 0 holds at a time
  for (Index k = 0; k < columns; ++k) {
    for (Index at = 0; at < partition.total(); at += piece) {
      const auto place = [&](Index row) {
        return reinterpret_cast<const char*>(local.data() + k * rows.count +
                                             std::clamp<Index>(row - rows.first, 0, rows.count));
      };
      const std::string bytes = comm.gather({place(at), place(at + piece)});
      comm.agree([&] {
        std::vector<T> values(bytes.size() / sizeof(T));
        bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
        if (file) write_elements(*file, View<const T>(values));
      });
    }
  }
  comm.agree([&] {
    if (file) file->commit();
  });
}

}  // namespace conjure::detail
