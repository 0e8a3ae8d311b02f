// What follows the entries in an AmgX system file.
#pragma once

#include <vector>

#include "conjure/io/matrix_market/parser.hpp"

namespace conjure::detail {

template <Scalar T>
class AmgxTail {
 public:
  /// The parser has passed the entries. AmgX writes a vector's length before it, and reads files without.
  CONJURE_COLD explicit AmgxTail(MatrixMarketParser& parser)
      : rows_(parser.header().rows), size_(parser.header().amgx.block_size), numbers_(parser.read_rest<T>()) {
    const AmgxParts& parts = parser.header().amgx;
    constexpr Index largest_block = 1024;
    if (rows_ != parser.header().columns || rows_ > max_local_size || size_ < 1 || size_ > largest_block ||
        rows_ % size_ != 0)
      parser.lines().refuse("an AmgX system must be square, with whole blocks of ", size_, " rows");
    const Index vectors = (parts.right_hand_side ? 1 : 0) + (parts.solution ? 1 : 0);
    diagonal_ = parts.diagonal ? rows_ * size_ : 0;
    const Index plain = diagonal_ + vectors * rows_;
    bool with_lengths = std::ssize(numbers_) == plain + vectors;
    for (Index k = 0; with_lengths && k < vectors; ++k)
      with_lengths = numbers_.data()[diagonal_ + k * (rows_ + 1)] == static_cast<T>(rows_);
    if (!with_lengths && std::ssize(numbers_) != plain)
      parser.lines().refuse("AmgX's header declares ", plain, " numbers after the entries, but there are ",
                            numbers_.size());
    first_vector_ = diagonal_ + (with_lengths ? 1 : 0);
  }

  void add_diagonal(auto& sink) const {
    for (Index k = 0; k < diagonal_; ++k)
      sink.add(k / size_, k / (size_ * size_) * size_ + k % size_, numbers_.data()[k]);
  }

  void add_first_vector(auto& sink) const {
    for (Index i = 0; i < rows_; ++i) sink.add(i, 0, numbers_.data()[first_vector_ + i]);
  }

 private:
  Index rows_;
  Index size_;
  std::vector<T> numbers_;
  Index diagonal_ = 0;  // its numbers
  Index first_vector_ = 0;
};

}  // namespace conjure::detail
