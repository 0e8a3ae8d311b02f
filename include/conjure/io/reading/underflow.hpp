#pragma once

#include <string>
#include <utility>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/io/reading/sink.hpp"

namespace conjure::detail {

/// A number that is too small for T becomes zero, which is harmless beside larger ones. This refuses a file
/// in which it is not: where a matrix's diagonal entry is lost, or all of a vector.
template <Scalar T>
class UnderflowWatch {
 public:
  UnderflowWatch(std::string file, Index rows, Index columns, bool holds_vectors)
      : file_(std::move(file)), is_one_(rows == 1 || columns == 1), is_matrix_(!holds_vectors && !is_one_) {}

  /// `lost` says that the file's number is not zero, though the value is.
  void note(Index row, Index column, T value, bool lost) {
    if (lost && is_matrix_ && row == column) refuse(text("the diagonal entry of row ", row + 1));
    if (is_matrix_ || (value == 0 && !lost)) return;
    const auto k = static_cast<std::size_t>(is_one_ ? 0 : column);
    if (k >= columns_.size()) columns_.resize(k + 1);
    columns_[k] = greater(columns_[k], lost ? Seen::lost : Seen::kept);
  }

  void finish() const {
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      if (columns_[k] == Seen::lost) refuse(is_one_ ? "all of the vector" : text("all of column ", k + 1));
    }
  }

 private:
  /// The best that a column has: zeros, a number that was lost, or one that was not.
  enum class Seen : std::uint8_t { zeros, lost, kept };

  [[noreturn]] void refuse(const std::string& what) const {
    fail(file_, ": ", what, " underflows to zero in ", precision_name<T>(), "; give it in other units",
         sizeof(T) == 4 ? ", or use double precision" : "");
  }

  std::string file_;
  bool is_one_;  // vector
  bool is_matrix_;
  std::vector<Seen> columns_;
};

}  // namespace conjure::detail
