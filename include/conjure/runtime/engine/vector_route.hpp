// The one way by which the caller's vectors enter an engine and leave it. Whatever differs between the
// caller's form of a vector and the solver's belongs here: today that is only where it lies.
#pragma once

#include <vector>

#include "conjure/matrix/csr_data.hpp"
#include "conjure/profile/recording/record.hpp"
#include "conjure/space/memory/buffer.hpp"

namespace conjure::detail {

template <class T, class Space>
class VectorRoute {
 public:
  explicit VectorRoute(const Space& space) : space_(space) {}

  /// The vector itself if the space holds it, and otherwise its stand-in there, which is kept for the next
  /// call. A vector of the wrong size passes, for the solver to refuse.
  template <class U>
  View<U> enter(View<U> vector, Index size, bool with_content = true) {
    if (vector.size() != size || vector.data() == nullptr || space_.holds(vector.data())) return vector;
    if (stand_in_.size() != size) stand_in_ = {space_, size};
    if (with_content) {
      const Timed timed(space_, {upload_line, stand_in_.bytes()});
      space_.upload(stand_in_.data(), vector.data(), stand_in_.bytes());
    }
    return {stand_in_.data(), size};
  }

  /// `entered` is what `enter` returned for the vector.
  void leave(View<T> entered, View<T> vector) const {
    if (entered.data() == vector.data()) return;
    const Timed timed(space_, {download_line, stand_in_.bytes()});
    space_.download(vector.data(), entered.data(), stand_in_.bytes());
  }

  /// Copies, for vectors that the solver keeps.
  std::vector<Buffer<T>> keep(const std::vector<View<const T>>& vectors) const {
    std::vector<Buffer<T>> copies;
    copies.reserve(vectors.size());
    for (const View<const T>& v : vectors) copies.push_back(copy_of(space_, v.data(), v.size()));
    return copies;
  }

  /// Copies, of arrays that may lie in either place.
  std::vector<T> on_host(View<const T> v) const {
    return fetch(space_, reachable(space_, v.data(), v.size()).data(), v.size());
  }

  CONJURE_COLD std::vector<Index> on_host(Indices given) const {
    const auto reached = IndexBuffer::reach(space_, given, 0, given.size());
    return fetch(space_, tabulate<Index>(space_, given.size(), Stepped{reached.view()}).data(), given.size());
  }

 private:
  Space space_;
  Buffer<T> stand_in_;
};

}  // namespace conjure::detail
