// How values in the caller's order become values in CSR order, so that new values need no new sort.
#pragma once

#include <algorithm>
#include <vector>

#include "conjure/matrix/assembly/value_parts.hpp"
#include "conjure/space/loops/algorithms.hpp"

namespace conjure::detail {

/// A few arrays in the space, as if they were joined.
template <class T>
struct FewParts {
  static constexpr int most = 4;
  const T* data[most] = {};
  std::uint32_t first[most] = {0, ~0U, ~0U, ~0U};

  CONJURE_HD T operator[](Index k) const {
    const int part = (k >= first[1] ? 1 : 0) + (k >= first[2] ? 1 : 0) + (k >= first[3] ? 1 : 0);
    return data[part][k - first[part]];
  }
};

template <class T, class Input>
struct SumRun {
  Input in;
  const std::uint32_t* order;
  const std::uint32_t* starts;

  CONJURE_HD T operator()(Index entry) const {
    if (starts == nullptr) return in[order != nullptr ? order[entry] : entry];
    double sum = 0;
    for (Index k = starts[entry]; k < starts[entry + 1]; ++k) sum += in[order != nullptr ? order[k] : k];
    return static_cast<T>(sum);
  }
};

/// Joins slices of an array, sorts the result, and adds up each run of repeated entries.
struct Gather {
  std::vector<Slice> slices;
  Buffer<std::uint32_t> order;   // empty where the input is sorted
  Buffer<std::uint32_t> starts;  // empty where nothing repeats
  Index inputs = 0;
  Index outputs = 0;

  bool changes_nothing() const { return order.empty() && starts.empty(); }

  /// From the joined slices.
  template <class T, class Space, class Input>
  void reduce(const Space& space, const Input& in, T* out) const {
    space.for_each(outputs, Tabulate<SumRun<T, Input>, T>{{in, order.data(), starts.data()}, out});
  }
};

struct ValuePlan {
  /// The outputs of one level's gathers, end to end, are the input of the next level.
  using Level = std::vector<Gather>;

  Index inputs = 0;
  std::vector<Level> levels;

  bool is_one_gather() const {
    return levels.size() == 1 && levels[0].size() == 1 && levels[0][0].slices.size() == 1;
  }

  /// The values, on the host or in the space, in CSR order. They are borrowed if they are in order already.
  template <class T, class Space>
  Buffer<T> apply(const Space& space, const ValueParts<T>& values) const {
    // A CPU would take as long to join the parts as to sort them.
    if constexpr (!Space::is_gpu) {
      if (const auto count = std::ssize(values.parts());
          count > 1 && count <= FewParts<T>::most && is_one_gather()) {
        FewParts<T> parts;
        for (std::uint32_t k = 0, first = 0; const View<const T>&part : values.parts()) {
          parts.data[k] = part.data();
          parts.first[k++] = std::exchange(first, first + static_cast<std::uint32_t>(part.size()));
        }
        const Buffer<T> ordered(space, levels.front().front().outputs);
        levels.front().front().reduce(space, parts, ordered.data());
        return ordered;
      }
    }
    Buffer<T> current = values.joined(space);
    for (const Level& level : levels) {
      Index outputs = 0;
      Index most_joined = 0;
      for (const Gather& gather : level) {
        outputs += gather.outputs;
        if (gather.slices.size() > 1) most_joined = std::max(most_joined, gather.inputs);
      }
      const Buffer<T> next(space, outputs);
      const Buffer<T> joined(space, most_joined);
      T* out = next.data();
      for (const Gather& gather : level) {
        const T* in = current.data() + gather.slices.front().first;
        if (gather.slices.size() > 1) {
          T* to = joined.data();
          for (const Slice& slice : gather.slices) {
            space.copy(to, current.data() + slice.first, slice.count * Index{sizeof(T)});
            to += slice.count;
          }
          in = joined.data();
        }
        gather.reduce(space, in, out);
        out += gather.outputs;
      }
      current = next;
    }
    return current;
  }
};

}  // namespace conjure::detail
