// Files for many ranks. None holds a whole matrix or vector.
#pragma once

#include <filesystem>
#include <vector>

#include "conjure/comm/mpi.hpp"
#include "conjure/io/reading/shared_files.hpp"

namespace conjure {

/// Collective. The triplets of this rank's `even_share` of the rows, with global indices and sizes.
template <Scalar T = double>
Coo<T> read_matrix(const Mpi& comm, const std::filesystem::path& path) {
  return detail::read_local_rows<T>(detail::AnyComm(comm), path, detail::RanksFiles::same_size);
}

/// Collective. This rank's part of a vector of which it owns `own_rows`.
template <Scalar T = double>
std::vector<T> read_vector(const Mpi& comm, const std::filesystem::path& path, Index own_rows) {
  return detail::read_local_elements<T>(detail::AnyComm(comm), path, own_rows, detail::RanksFiles::same_size);
}

/// Collective. Writes all ranks' parts, which are on the host, as one Matrix Market array.
template <class Array>
  requires Scalar<detail::PointeeOf<Array>>
void write_vector(const Mpi& comm, const std::filesystem::path& path, const Array& own_values) {
  detail::write_columns(detail::AnyComm(comm), path, View<const detail::PointeeOf<Array>>(own_values), 1);
}

}  // namespace conjure
