// The members that `Csr`, `Dia`, `Bsr` and `Ell` share.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "conjure/matrix/formats/stored.hpp"

namespace conjure {

struct MatrixOptions {
  /// Look for lossless savings in the content: symmetry, repeated values, columns near the diagonal.
  bool compress = true;

  bool operator==(const MatrixOptions&) const = default;
};

namespace detail {

/// A handle on its parts, which the solvers and preconditioners of the matrix share.
template <Scalar T, ExecutionSpace Space, class Storage>
class Matrix : public IsStored {
  using Options = typename Storage::Options;

 public:
  using value_type = T;
  using storage_type = Storage;

  Matrix(const Space& space, const Coo<T>& triplets, Options options = {})
      : Matrix(space, assemble(space, triplets), options) {}

  /// Copies the arrays.
  Matrix(const Space& space, const CsrArrays<T>& arrays, Options options = {})
      : Matrix(space, assemble(space, arrays), options) {}

  /// Takes the assembly's triplets, and leaves it empty.
  explicit Matrix(Assembly<T, Space>&& assembly, Options options = {})
      : Matrix(Internals::of(assembly).space(), Internals::of(assembly).finish(), options) {}

  /// Converts from any format, in the space. The two matrices are independent afterwards.
  template <class Other>
  explicit Matrix(const Matrix<T, Space, Other>& other, Options options = {})
      : Matrix(other.space(), Internals::of(other)->sorted_rows(), options) {}

  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  Matrix(Matrix&&) noexcept = default;
  Matrix& operator=(Matrix&&) = delete;  // its solvers would go on with the old one
  ~Matrix() = default;

  const Space& space() const { return space_; }
  Index rows() const { return parts_ ? parts_->rows() : 0; }
  Index columns() const { return parts_ ? parts_->columns : 0; }
  /// Stored entries, explicit zeros included.
  Index nonzeros() const { return parts_ ? parts_->nonzeros : 0; }
  /// "csr", "dia", "bsr" or "ell".
  std::string format() const { return Storage::format(); }
  /// One line for people: the storage that was chosen, and the bytes that a product reads for each row.
  std::string description() const { return internals()->description(); }

  /// y = A x, ordered on the space's stream. Both are in the space and do not overlap.
  void apply(View<const T> x, View<T> y) const {
    const Parts& parts = *internals();
    check_vector(space_, x, parts.columns, "x");
    check_vector(space_, y, parts.rows(), "y");
    check_distinct(x, y, "x and y");
    parts.apply(x.data(), y.data(), nullptr);
  }

  /// Writes A(i, i) into d[i], in the space, and 0 where there is no such entry.
  void diagonal(View<T> d) const {
    check_vector(space_, d, internals()->rows(), "the diagonal");
    parts_->diagonal(d.data());
  }

  /// The entries on the host, row by row with ascending columns.
  Coo<T> entries() const { return internals()->entries(); }

  /// New values for the same pattern, on the host or in the space, in the order in which the first ones were
  /// given. If they are refused, the matrix stays as it was. Its solvers follow by themselves.
  void update_values(View<const T> values) { internals()->update_values(values); }

 protected:
  using Parts = StoredParts<T, Space, Storage>;

  Matrix(const Space& space, const Assembled<T>& matrix, Options options, const HeldTraps& /*held*/ = {})
      : space_(space), parts_(std::make_shared<Parts>(space, matrix, options)) {}

  explicit Matrix(std::shared_ptr<Parts> parts) : space_(parts->space()), parts_(std::move(parts)) {}

 private:
  friend Internals;

  const std::shared_ptr<Parts>& internals(const HeldTraps& /*held*/ = {}) const {
    unless_moved(parts_, "matrix");
    return parts_;
  }

  Space space_;
  std::shared_ptr<Parts> parts_;
};

}  // namespace detail
}  // namespace conjure
