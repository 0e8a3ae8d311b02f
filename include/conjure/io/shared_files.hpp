// Files for any number of ranks. Each rank streams the file and keeps its own rows, so none holds the whole.
// All of this is collective.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "conjure/comm/any_comm.hpp"
#include "conjure/io/read.hpp"
#include "conjure/io/write.hpp"

namespace conjure::detail {

template <class T>
struct OwnRowsSink {
  const AnyComm& comm;
  Rows own{};
  Coo<T> matrix{};

  void begin(const FileHeader& header) {
    own = even_share(comm, header.rows);
    matrix = {header.rows, header.columns};
  }

  void add(Index row, Index column, T value) {
    if (row >= own.first && row - own.first < own.count) matrix.add(row, column, value);
  }
};

template <class T>
struct OwnElementsSink {
  std::string file;
  Rows own;
  Index length;
  std::vector<T> values{};

  void begin(const FileHeader& header) {
    if (lesser(header.rows, header.columns) > 1)
      fail(header.place, ": expected a vector, found a matrix of ", header.rows, " by ", header.columns);
    if (header.rows * header.columns != length) {
      fail(file, " has ", header.rows * header.columns, " elements, but the matrix has ", length,
           " rows, and needs a vector of length ", length);
    }
    values.resize(static_cast<std::size_t>(own.count));
  }

  void add(Index row, Index column, T value) {
    const Index i = row + column - own.first;
    if (i < 0 || i >= own.count) return;
    T& sum = values[static_cast<std::size_t>(i)];
    sum += value;
    if (is_finite(sum)) return;
    fail(file, ": the sum of the entries at index ", row + column + 1, " overflows ", precision_name<T>());
  }
};

template <class T, class Sink>
void stream_on_all(const AnyComm& comm, const std::filesystem::path& path, FileObject object, Sink& sink) {
  comm.agree([&] {
    std::error_code ignored;  // the reader names what is wrong with any other path
    if (comm.size() > 1 && std::filesystem::is_other(path, ignored))
      fail(path.string(), ": several ranks cannot read one pipe");
    stream_file<T>(path, object, sink);
  });
}

/// The triplets of this rank's `even_share` of the rows, with global indices and sizes.
template <class T>
Coo<T> read_own_rows(const AnyComm& comm, const std::filesystem::path& path) {
  if (comm.size() == 1) return read_matrix<T>(path);
  OwnRowsSink<T> sink{comm};
  stream_on_all<T>(comm, path, FileObject::first, sink);
  return std::move(sink.matrix);
}

template <class T>
std::vector<T> read_own_elements(const AnyComm& comm, const std::filesystem::path& path, Index own_rows) {
  const Partition partition(comm, own_rows);
  OwnElementsSink<T> sink{path.string(), partition.of(comm.rank()), partition.total()};
  stream_on_all<T>(comm, path, FileObject::first_vector, sink);
  return std::move(sink.values);
}

/// Writes vectors as the columns of one Matrix Market array. Each rank has its rows of one after the other,
/// on the host.
template <class T>
CONJURE_COLD void write_columns(const AnyComm& comm, const std::filesystem::path& path, View<const T> own,
                                Index columns) {
  const Partition partition(comm, own.size() / columns);
  const Rows rows = partition.of(comm.rank());
  std::optional<OutputFile> file;
  comm.agree([&] {
    if (const std::string cause = why_unwritable(own); !cause.empty())
      fail(path.string(), ": cannot be written: on rank ", comm.rank(), ", ", cause);
    if (comm.rank() == 0) write_array_header(file.emplace(path), partition.total(), columns);
  });
  constexpr Index piece = 1 << 20;  // rows that rank 0 holds at a time
  for (Index k = 0; k < columns; ++k) {
    for (Index at = 0; at < partition.total(); at += piece) {
      const auto place = [&](Index row) {
        return reinterpret_cast<const char*>(own.data() + k * rows.count +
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
