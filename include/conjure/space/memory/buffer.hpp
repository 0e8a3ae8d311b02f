#pragma once

#include <memory>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/space/execution_space.hpp"
#include "conjure/space/view.hpp"

namespace conjure::detail {

/// The untyped part of a buffer.
class Memory {
 public:
  Memory() = default;
  CONJURE_OUT_OF_LINE Memory(const Memory&) = default;
  CONJURE_OUT_OF_LINE Memory& operator=(const Memory&) = default;
  Memory(Memory&&) noexcept = default;
  CONJURE_OUT_OF_LINE Memory& operator=(Memory&&) noexcept = default;
  CONJURE_OUT_OF_LINE ~Memory() = default;

  template <class Space>
  CONJURE_OUT_OF_LINE Memory(const Space& space, Index bytes) : block_(space.allocate(bytes)) {}
  explicit Memory(const void* borrowed) : block_(std::shared_ptr<void>(), const_cast<void*>(borrowed)) {}

  void* get() const { return block_.get(); }
  bool owns() const { return block_.use_count() > 0; }

 private:
  std::shared_ptr<void> block_;
};

template <class Space>
concept Allocates = requires(const Space& space) { space.allocate(Index{}); };

/// Uninitialised memory in a space. Copies share it.
template <class T>
class Buffer {
 public:
  Buffer() = default;

  template <Allocates Space>
  Buffer(const Space& space, Index size) : memory_(space, size * Index{sizeof(T)}), size_(size) {}

  /// Refers to the caller's array, which the library then only reads.
  static Buffer borrow(const T* data, Index size) { return Buffer(Memory(data), size); }

  T* data() const { return static_cast<T*>(memory_.get()); }
  Index size() const { return size_; }
  Index bytes() const { return size_ * Index{sizeof(T)}; }
  bool empty() const { return size_ == 0; }
  bool borrowed() const { return size_ > 0 && !memory_.owns(); }

 private:
  Buffer(Memory&& memory, Index size) : memory_(std::move(memory)), size_(size) {}

  Memory memory_;
  Index size_ = 0;
};

template <class T, class Space>
Buffer<T> filled(const Space& space, Index size, int byte) {
  Buffer<T> buffer(space, size);
  space.fill_bytes(buffer.data(), byte, buffer.bytes());
  return buffer;
}

/// Copies into the space from an array that may be there or on the host.
template <class T, class Space>
void copy_in(const Space& space, T* to, const T* from, Index size) {
  if (size == 0 || to == from) return;
  if (space.holds(from)) {
    space.copy(to, from, size * Index{sizeof(T)});
  } else {
    space.upload(to, from, size * Index{sizeof(T)});
  }
}

template <class T, class Space>
Buffer<T> copy_of(const Space& space, const T* from, Index size) {
  Buffer<T> buffer(space, size);
  copy_in(space, buffer.data(), from, size);
  return buffer;
}

template <class T, class Space>
Buffer<T> copy_of(const Space& space, const std::vector<T>& from) {
  return copy_of(space, from.data(), static_cast<Index>(from.size()));
}

/// The array itself where the space can read it, and otherwise a copy.
template <class T, class Space>
Buffer<T> reachable(const Space& space, const T* from, Index size) {
  return size > 0 && space.holds(from) ? Buffer<T>::borrow(from, size) : copy_of(space, from, size);
}

template <class T, class Space>
Buffer<T> owned(const Space& space, const Buffer<T>& buffer) {
  return buffer.borrowed() ? copy_of(space, buffer.data(), buffer.size()) : buffer;
}

template <class T, class Space>
T fetch(const Space& space, const T* from) {
  T value{};
  space.download(&value, from, sizeof value);
  return value;
}

template <class T, class Space>
std::vector<T> fetch(const Space& space, const T* from, Index size) {
  std::vector<T> values(static_cast<std::size_t>(size));
  space.download(values.data(), from, size * Index{sizeof(T)});
  return values;
}

/// Refuses a vector of the wrong length, or one that the space cannot reach.
template <class T, class Space>
void check_vector(const Space& space, View<T> vector, Index size, const char* name) {
  if (vector.size() != size) fail(name, " has ", vector.size(), " elements, but the matrix needs ", size);
  if (size > 0 && (vector.data() == nullptr || !space.holds(vector.data()))) {
    fail(name, " is not in the memory of the matrix's space (", space.description(),
         "); copy it into a conjure::Vector");
  }
}

template <class T>
void check_distinct(View<const T> in, View<T> out, const char* names) {
  const std::less<const T*> before;
  if (before(in.data(), out.data() + out.size()) && before(out.data(), in.data() + in.size())) {
    fail(names, " overlap in memory");
  }
}

}  // namespace conjure::detail
