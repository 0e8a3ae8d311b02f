#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "conjure/space/host.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure {
namespace detail {

template <class T>
struct Fill {
  T* out;
  T value;

  CONJURE_HD void operator()(Index i) const { out[i] = value; }
};

template <class Array>
using ElementOf = std::remove_cvref_t<decltype(*raw_pointer(std::declval<Array&>().data()))>;

}  // namespace detail

/// A vector that owns its memory in a space.
template <Scalar T = double, ExecutionSpace Space = Host>
class Vector {
 public:
  using value_type = T;
  using space_type = Space;

  Vector(const Space& space, Index size, std::type_identity_t<T> value = 0) : space_(space) {
    if (size < 0 || size > detail::max_local_size) {
      detail::fail("a vector cannot have ", size, " elements; the limit on one rank is ",
                   detail::max_local_size);
    }
    buffer_ = detail::Buffer<T>(space, size);
    fill(value);
  }

  /// A copy of an array on the host or in the space.
  Vector(const Space& space, View<const T> values)
      : space_(space), buffer_(detail::copy_of(space, values.data(), values.size())) {}

  Vector(const Space& space, std::initializer_list<T> values)
      : Vector(space, View<const T>(values.begin(), static_cast<Index>(values.size()))) {}

  Vector(const Vector&) = delete;
  Vector& operator=(const Vector&) = delete;
  // NOLINTNEXTLINE(performance-move-constructor-init): what is left behind keeps a usable space
  Vector(Vector&& other) noexcept : space_(other.space_), buffer_(std::exchange(other.buffer_, {})) {}
  Vector& operator=(Vector&& other) noexcept {
    space_ = other.space_;
    buffer_ = std::exchange(other.buffer_, {});
    return *this;
  }
  ~Vector() = default;

  const Space& space() const { return space_; }
  Index size() const { return buffer_.size(); }
  T* data() { return buffer_.data(); }
  const T* data() const { return buffer_.data(); }

  void fill(T value) { space_.for_each(size(), detail::Fill<T>{data(), value}); }

  /// Overwrites the elements with those of an array on the host or in the space.
  void assign(View<const T> values) {
    if (values.size() != size())
      detail::fail("cannot assign ", values.size(), " elements to a vector of ", size());
    detail::copy_in(space_, data(), values.data(), size());
  }

  std::vector<T> to_host() const { return detail::fetch(space_, data(), size()); }

 private:
  Space space_;
  detail::Buffer<T> buffer_;
};

template <ExecutionSpace Space, detail::ContiguousArray Array>
Vector(const Space&, const Array&) -> Vector<detail::ElementOf<Array>, Space>;

template <ExecutionSpace Space, Scalar T>
Vector(const Space&, Index, T) -> Vector<T, Space>;

}  // namespace conjure
