// Whether this process is one of several that a launcher has started. It is all that the programs know of
// MPI.
#pragma once

#include <algorithm>
#include <conjure/runtime/solver.hpp>
#include <cstdlib>
#include <iostream>

#ifdef CONJURE_COMPILED_MPI
#include <conjure/mpi.hpp>
#endif

namespace example {

/// Starts MPI only under a launcher, since alone that takes longer than many a solve. Only rank 0 prints.
class Launch {
 public:
  Launch() {
    const auto names = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"};
    launched_ = std::any_of(names.begin(), names.end(),
                            [](const char* name) { return std::getenv(name) != nullptr; });
#ifdef CONJURE_COMPILED_MPI
    if (!launched_) return;
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    comm_ = conjure::detail::AnyComm(conjure::Mpi(MPI_COMM_WORLD));
    if (comm_.rank() == 0) return;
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
#ifdef CONJURE_COMPILED_MPI
    if (launched_) MPI_Finalize();
#endif
  }

  bool distributed() const { return launched_; }

  /// One rank alone, without a launcher.
  const conjure::detail::AnyComm& comm() const { return comm_; }

  template <class T>
  conjure::detail::ChosenEngine<T> choose_engine(const conjure::Options& options) const {
    using Gpu = conjure::AnySpace::gpu_type;
    if (!launched_) return conjure::detail::choose_engine<T, Gpu>(conjure::Self(), options);
#ifdef CONJURE_COMPILED_MPI
    return conjure::detail::choose_engine<T, Gpu>(conjure::Mpi(MPI_COMM_WORLD), options);
#else
    conjure::detail::fail(
        "this program was built without MPI, and cannot run under a launcher; tests/run installs one");
#endif
  }

  /// This rank's share of the cores.
  conjure::Host host() const {
#ifdef CONJURE_COMPILED_MPI
    if (launched_) return conjure::host_share(MPI_COMM_WORLD);
#endif
    return conjure::Host();
  }

 private:
  bool launched_ = false;
  conjure::detail::AnyComm comm_;
};

}  // namespace example
