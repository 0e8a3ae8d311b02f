#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "conjure/core/types.hpp"

namespace conjure {
namespace detail {

template <class Pointer>
auto* raw_pointer(Pointer pointer) {
  if constexpr (std::is_pointer_v<Pointer>) {
    return pointer;
  } else {
    return pointer.get();  // thrust::device_ptr
  }
}

template <class Array>
concept ContiguousArray = requires(Array& array) {
  { array.size() } -> std::convertible_to<Index>;
  requires std::is_pointer_v<decltype(array.data())> || requires { array.data().get(); };
};

template <class Array, class T>
concept ArrayOf = ContiguousArray<Array> && requires(Array& array) {
  { raw_pointer(array.data()) } -> std::convertible_to<T*>;
};

}  // namespace detail

/// An array that somebody else owns, on the host or on a device. It converts from anything with `data()` and
/// `size()`: `Vector`, `std::vector`, `std::span`, `thrust::device_vector`.
template <class T>
  requires std::is_trivially_copyable_v<T>
class View {
 public:
  View() = default;
  CONJURE_HD View(T* data, Index size) : data_(data), size_(size) {}

  template <detail::ArrayOf<T> Array>
    requires(!std::same_as<std::remove_cvref_t<Array>, View>)
  View(Array&& array) : data_(detail::raw_pointer(array.data())), size_(static_cast<Index>(array.size())) {}

  CONJURE_HD T* data() const { return data_; }
  CONJURE_HD Index size() const { return size_; }
  CONJURE_HD T& operator[](Index i) const { return data_[i]; }

 private:
  T* data_ = nullptr;
  Index size_ = 0;
};

/// A read-only view of indices of 32 or 64 bits, signed or not.
class Indices {
 public:
  Indices() = default;

  template <std::integral I>
    requires(sizeof(I) == 4 || sizeof(I) == 8)
  Indices(const I* data, Index size)
      : data_(data), size_(size), width_(sizeof(I)), unsigned_(std::is_unsigned_v<I>) {}

  template <detail::ContiguousArray Array>
    requires(!std::same_as<Array, Indices>)
  Indices(const Array& array)
      : Indices(detail::raw_pointer(array.data()), static_cast<Index>(array.size())) {}

  const void* data() const { return data_; }
  CONJURE_HD Index size() const { return size_; }
  /// Bytes an index.
  int width() const { return width_; }
  bool is_unsigned() const { return unsigned_; }

  CONJURE_HD Index operator[](Index i) const {
    if (width_ == 8) return static_cast<const std::int64_t*>(data_)[i];
    const std::int32_t narrow = static_cast<const std::int32_t*>(data_)[i];
    return unsigned_ ? Index{static_cast<std::uint32_t>(narrow)} : narrow;
  }

 private:
  const void* data_ = nullptr;
  Index size_ = 0;
  int width_ = 4;
  bool unsigned_ = false;
};

}  // namespace conjure
