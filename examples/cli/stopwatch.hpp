#pragma once

#include <chrono>

namespace example {

/// The seconds from the end of one call of `meet` to the end of another, with the work between them.
template <class Meet, class Work>
double seconds_between(const Meet& meet, const Work& work) {
  meet();
  const auto start = std::chrono::steady_clock::now();
  work();
  meet();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The seconds that `work` takes, with everything that it queues in the space.
template <class Space, class Work>
double seconds(const Space& space, const Work& work) {
  return seconds_between([&] { space.synchronize(); }, work);
}

/// The seconds from when all ranks are ready to when all are done. Each waits for its space, unless that is
/// null.
template <class Comm, class Space, class Work>
double seconds_on_all(const Comm& comm, const Space* space, const Work& work) {
  const auto meet = [&] {
    if (space != nullptr) space->synchronize();
    comm.agree([] {});
  };
  return seconds_between(meet, work);
}

/// For work that has ended when it returns.
template <class Comm, class Work>
double seconds_on_all(const Comm& comm, const Work& work) {
  return seconds_between([&] { comm.agree([] {}); }, work);
}

}  // namespace example
