// What the ranks of a node share: cores and memory.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>

#include "conjure/comm/mpi.hpp"
#include "conjure/comm/placement/launcher.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

/// Collective over the node.
inline int threads_for_rank(const Mpi& node) {
  const cpu_set_t allowed = allowed_cores();
  cpu_set_t all = allowed;
  struct Cores {
    cpu_set_t set;  // nvcc 13 fails on a vector of this unnamed struct
  };
  for (Cores& other : node.all_gather(Cores{allowed})) CPU_OR(&all, &all, &other.set);
  const int ranks = greater(node.size(), job_on_node().ranks);  // the rest of the job needs cores too
  const int share =
      lesser(CPU_COUNT(&all) / node.size(), static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) / ranks);
  return std::getenv("OMP_NUM_THREADS") != nullptr ? 0 : greater(1, lesser(CPU_COUNT(&allowed), share));
}

/// Memory that several ranks map. Unlike an MPI window, it is freed by each on its own, even after
/// MPI_Finalize, and a lack of space is an error now and not a crash later.
class SharedMemory {
 public:
  SharedMemory() = default;

  /// Creates it. Others can open it by its name until `forget_name`.
  explicit SharedMemory(Index bytes)
      : name_(text("/conjure-", getpid(), "-", std::chrono::steady_clock::now().time_since_epoch().count())) {
    map(bytes, O_RDWR | O_CREAT | O_EXCL);
  }

  SharedMemory(const std::string& name, Index bytes) : name_(name) { map(bytes, O_RDWR); }

  const std::string& name() const { return name_; }
  void forget_name() const { shm_unlink(name_.c_str()); }
  char* data() const { return memory_.get(); }

 private:
  void map(Index bytes, int flags) {
    const int file = shm_open(name_.c_str(), flags, 0600);
    int error = file < 0 ? errno : 0;
    if (error == 0 && (flags & O_CREAT) != 0) error = posix_fallocate(file, 0, bytes);
    const auto size = static_cast<std::size_t>(bytes);
    void* address = error == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : nullptr;
    if (address == MAP_FAILED) error = errno;
    if (file >= 0) close(file);
    if (error != 0) {
      forget_name();
      fail("gathering needs ", bytes, " bytes of shared memory in /dev/shm: ", std::strerror(error),
           "; -solver_ranks all needs none");
    }
    memory_ = {static_cast<char*>(address), [size](char* mapped) { munmap(mapped, size); }};
  }

  std::string name_;
  std::shared_ptr<char> memory_;
};

}  // namespace detail

/// A Host with this rank's share of its node's cores, or with OMP_NUM_THREADS if that is set. Collective.
inline Host host_share(const Mpi& comm) { return Host(detail::threads_for_rank(comm.node())); }

}  // namespace conjure
