// New values as the caller holds them: in several arrays, which follow each other in the order of the
// assembled values. An array may stand in more than one place, as the triangle of a symmetric matrix does,
// and still travels once.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

/// A stretch of an array.
struct Slice {
  Index first;
  Index count;
};

template <class T>
class ValueParts {
 public:
  ValueParts(View<const T> whole) : ValueParts(std::vector{whole}) {}  // implicit

  explicit ValueParts(const std::vector<View<const T>>& parts) {
    for (const View<const T>& part : parts) {
      if (part.size() < 0) fail("a part of the values cannot have ", part.size(), " elements");
      if (part.size() > 0) parts_.push_back(part);
      size_ += part.size();
    }
  }

  Index size() const { return size_; }
  /// Without the empty ones.
  const std::vector<View<const T>>& parts() const { return parts_; }

  /// The arrays without repeats, and where each part lies once those are joined.
  std::pair<ValueParts, std::vector<Slice>> distinct() const {
    std::vector<View<const T>> arrays;
    std::vector<Slice> places;
    Index next = 0;
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const std::size_t first = first_like(k);
      places.push_back(first < k ? places[first] : Slice{next, parts_[k].size()});
      if (first < k) continue;
      arrays.push_back(parts_[k]);
      next += parts_[k].size();
    }
    return {ValueParts(arrays), places};
  }

  /// On the host, copies some of the joined values.
  void copy(Slice wanted, T* to) const {
    for (Index start = 0; const View<const T>& part : parts_) {
      const Index first = greater(wanted.first, start);
      const Index last = lesser(wanted.first + wanted.count, start + part.size());
      if (first < last) std::copy_n(part.data() + (first - start), last - first, to + (first - wanted.first));
      start += part.size();
    }
  }

  /// As one array in the space, which is borrowed if they lie so.
  template <class Space>
  Buffer<T> joined(const Space& space) const {
    const auto apart = [](View<const T> a, View<const T> b) { return a.data() + a.size() != b.data(); };
    if (parts_.size() == 1 ||
        (size_ > 0 && space.holds(parts_.front().data()) && space.holds(parts_.back().data()) &&
         std::ranges::adjacent_find(parts_, apart) == parts_.end()))
      return reachable(space, parts_.front().data(), size_);
    const Buffer<T> all(space, size_);
    std::vector<T*> places{all.data()};
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const std::size_t first = first_like(k);
      copy_in(space, places[k], first < k ? places[first] : parts_[k].data(), parts_[k].size());
      places.push_back(places[k] + parts_[k].size());
    }
    return all;
  }

 private:
  std::size_t first_like(std::size_t k) const {
    std::size_t first = 0;
    while (parts_[first].data() != parts_[k].data() || parts_[first].size() != parts_[k].size()) ++first;
    return first;
  }

  std::vector<View<const T>> parts_;
  Index size_ = 0;
};

}  // namespace conjure::detail
