#pragma once

#include <filesystem>
#include <new>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/reading/host_sinks.hpp"
#include "conjure/io/reading/stream_file.hpp"
#include "conjure/matrix/coo.hpp"

namespace conjure {
namespace detail {

template <Scalar T, class Sink>
auto read_whole(const std::filesystem::path& path, FileObject object) {
  try {
    Sink sink;
    stream_file<T>(path, object, sink);
    return sink.finish();
  } catch (const std::bad_alloc&) {
    fail(path.string(), ": its entries do not fit in host memory", address_limit_note());
  }
}

}  // namespace detail

/// Reads Matrix Market, PETSc binary, hypre's IJ print-outs or lines "i j value", told apart by content.
/// Symmetry is expanded to both triangles; repeated entries and explicit zeros stay. A vector comes as one
/// column.
template <Scalar T = double>
Coo<T> read_matrix(const std::filesystem::path& path) {
  return detail::read_whole<T, detail::CooSink<T>>(path, detail::FileObject::first);
}

/// Reads a file of one row or one column, or the first vector of a file of PETSc's or AmgX's, which after a
/// matrix is usually its right-hand side. Repeated entries add up.
template <Scalar T = double>
std::vector<T> read_vector(const std::filesystem::path& path) {
  return detail::read_whole<T, detail::VectorSink<T>>(path, detail::FileObject::first_vector);
}

}  // namespace conjure
