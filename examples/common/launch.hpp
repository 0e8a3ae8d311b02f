// Whether this process is one of several that a launcher has started.
#pragma once

#include <algorithm>
#include <conjure/comm/communicator.hpp>
#include <conjure/core/error.hpp>
#include <cstdlib>
#include <iostream>

#ifdef EXAMPLES_WITH_MPI
#include <conjure/comm/mpi.hpp>
#endif

namespace example {

/// Starts MPI only under a launcher, since alone that takes longer than many a solve. Only rank 0 prints.
class Launch {
 public:
  Launch() {
    const auto names = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"};
    launched_ = std::any_of(names.begin(), names.end(),
                            [](const char* name) { return std::getenv(name) != nullptr; });
#ifdef EXAMPLES_WITH_MPI
    if (!launched_) return;
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    if (conjure::Mpi(MPI_COMM_WORLD).rank() == 0) return;
    std::cout.setstate(std::ios::badbit);
    std::cerr.setstate(std::ios::badbit);
#endif
  }

  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  Launch(Launch&&) = delete;
  Launch& operator=(Launch&&) = delete;

  ~Launch() {
    std::cout.flush();
#ifdef EXAMPLES_WITH_MPI
    if (launched_) MPI_Finalize();
#endif
  }

  bool distributed() const { return launched_; }

  /// An error on any rank is thrown on all.
  template <class Work>
  void agree(const Work& work) const {
    if (!launched_) return work();
#ifdef EXAMPLES_WITH_MPI
    conjure::Mpi(MPI_COMM_WORLD).agree(work);
#else
    conjure::detail::fail(
        "this program was built without MPI, and cannot run under a launcher; tests/run installs one");
#endif
  }

 private:
  bool launched_ = false;
};

}  // namespace example
