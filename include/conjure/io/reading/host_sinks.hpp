// Sinks that keep a whole file in host memory.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/reading/sink.hpp"
#include "conjure/matrix/coo.hpp"

namespace conjure::detail {

template <Scalar T>
class CooSink {
 public:
  void begin(const FileHeader& header) {
    matrix_.rows = header.rows;
    matrix_.columns = header.columns;
    const auto capacity = static_cast<std::size_t>(header.capacity);
    matrix_.row_indices.reserve(capacity);
    matrix_.column_indices.reserve(capacity);
    matrix_.values.reserve(capacity);
  }

  void add(Index row, Index column, T value) { matrix_.add(row, column, value); }

  Coo<T> finish() { return std::move(matrix_); }

 private:
  Coo<T> matrix_;
};

/// Memory follows the entries that arrive; the declared length counts only once the file has proved sound.
template <Scalar T>
class VectorSink {
 public:
  /// The file's size does not bound the zeros that a coordinate file leaves out, so this does.
  static constexpr Index max_omitted = Index{1} << 28;

  void begin(const FileHeader& header) {
    place_ = header.place;
    if (header.rows != 1 && header.columns != 1) {
      fail(place_, ": expected a vector, found a matrix of ", header.rows, " by ", header.columns);
    }
    length_ = header.rows * header.columns;
    if (length_ > max_local_size) {
      fail(place_, ": a vector of length ", length_, " exceeds the limit of ", max_local_size);
    }
    values_.reserve(static_cast<std::size_t>(lesser(length_, header.capacity)));
  }

  void add(Index row, Index column, T value) {
    const auto position = static_cast<std::size_t>(row + column);
    if (position == values_.size()) {
      values_.push_back(value);
    } else {
      out_of_order_.emplace_back(position, value);
    }
  }

  std::vector<T> finish() {
    const auto stored = static_cast<Index>(values_.size() + out_of_order_.size());
    if (length_ - stored > max_omitted) {
      fail(place_, ": a vector of length ", length_, " with ", stored, " entries exceeds the limit of ",
           max_omitted, " omitted zeros: check its size, or store it as an array");
    }
    values_.resize(static_cast<std::size_t>(length_));
    for (const auto& [position, value] : out_of_order_) {
      values_[position] += value;
      if (!is_finite(values_[position])) {
        fail(place_, ": the sum of the entries at index ", position + 1, " overflows ", precision_name<T>());
      }
    }
    return std::move(values_);
  }

 private:
  std::string place_;
  Index length_ = 0;
  std::vector<T> values_;
  std::vector<std::pair<std::size_t, T>> out_of_order_;
};

}  // namespace conjure::detail
