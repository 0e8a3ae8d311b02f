#pragma once

#include <memory>
#include <string>

#include "conjure/comm/mpi/mpi_team.hpp"
#include "conjure/matrix/distributed/parts.hpp"

namespace conjure {

/// A square matrix whose rows are spread over the ranks of a communicator, each of which stores its own
/// square block as an `Own`: `Csr`, `Dia`, `Bsr` or `Ell`. Ranks own consecutive rows, in the order of their
/// numbers, and may own none. The constructors, `apply` and `update_values` are collective, and bad input on
/// any rank throws on all.
template <detail::StoredMatrix Own>
class Distributed : public detail::IsDistributed {
  using T = detail::ValueOf<Own>;
  using Space = detail::SpaceOf<Own>;
  using Input = detail::MatrixInput<T>;
  using Parts = detail::DistributedParts<T, Space, typename Own::storage_type>;

 public:
  using value_type = T;

  /// From triplets with global indices that count from `base`. Any rank may add to any row.
  Distributed(const Space& space, const Mpi& comm, Index own_rows, Indices row_indices,
              Indices column_indices, View<const T> values, int base = 0, MatrixOptions options = {},
              Halo halo = Halo::automatic)
      : Distributed(Input::of(own_rows, row_indices, column_indices, values, base), space, comm, options,
                    halo) {}

  /// From this rank's rows, with global column indices.
  Distributed(const Space& space, const Mpi& comm, const CsrArrays<T>& own_rows, MatrixOptions options = {},
              Halo halo = Halo::automatic)
      : Distributed(Input::of(own_rows), space, comm, options, halo) {}

  Distributed(const Distributed&) = delete;
  Distributed& operator=(const Distributed&) = delete;
  Distributed(Distributed&&) noexcept = default;
  Distributed& operator=(Distributed&&) = delete;  // its solvers would go on with the old one
  ~Distributed() = default;

  const Space& space() const { return space_; }
  const Mpi& comm() const { return comm_; }
  /// Of this rank.
  Index rows() const { return internals()->team.rows; }
  Index first_row() const { return internals()->team.first_row; }
  Index global_rows() const { return internals()->team.global_rows; }
  /// Of all ranks.
  Index nonzeros() const { return internals()->nonzeros; }
  /// Of this rank's own block.
  std::string format() const { return internals()->format(); }
  /// One line for people, on this rank's part.
  std::string description() const { return internals()->description(); }

  /// y = A x, for this rank's parts of both.
  void apply(View<const T> x, View<T> y) const {
    comm_.agree([&] {
      detail::check_vector(space_, x, rows(), "x");
      detail::check_vector(space_, y, rows(), "y");
      detail::check_distinct(x, y, "x and y");
    });
    parts_->apply(x.data(), y.data(), nullptr);
  }

  void diagonal(View<T> d) const {
    detail::check_vector(space_, d, rows(), "the diagonal");
    parts_->diagonal(d.data());
  }

  /// New values in the order in which this rank gave the first ones. They take the same ways: no new sort or
  /// plan.
  void update_values(View<const T> values) { internals()->update_values(values); }

 private:
  friend detail::Internals;

  Distributed(const Input& given, const Space& space, const Mpi& comm, MatrixOptions options, Halo halo,
              const detail::HeldTraps& /*held*/ = {})
      : space_(space),
        comm_(comm),
        parts_(std::make_shared<Parts>(space, detail::network_of(space, comm, halo), given, options)) {}

  const std::shared_ptr<Parts>& internals(const detail::HeldTraps& /*held*/ = {}) const {
    detail::unless_moved(parts_, "matrix");
    return parts_;
  }

  Space space_;
  Mpi comm_;
  std::shared_ptr<Parts> parts_;
};

}  // namespace conjure
