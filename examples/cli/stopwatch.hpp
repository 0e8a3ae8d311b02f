#pragma once

#include <chrono>

namespace example {

/// The seconds that `work` takes, with everything that it queues in the space.
template <class Space, class Work>
double seconds(const Space& space, const Work& work) {
  space.synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  space.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace example
