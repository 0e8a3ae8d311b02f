#pragma once

#include <unistd.h>

#include <cinttypes>
#include <cstdio>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail {

/// A number from a file of the kernel's, by a format of scanf.
CONJURE_COLD inline Index read_number(const char* path, const char* format, Index otherwise) {
  Index number = otherwise;
  if (std::FILE* file = std::fopen(path, "r")) {
    if (std::fscanf(file, format, &number) != 1) number = otherwise;
    std::fclose(file);
  }
  return number;
}

inline Index installed_host_bytes() { return Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

/// What `ulimit -v` leaves this process.
inline Index addressable_bytes() {
  const rlim_t limit = address_limit();
  if (limit == RLIM_INFINITY) return Index{1} << 60;
  const Index mapped = read_number("/proc/self/statm", "%" SCNd64, 0) * sysconf(_SC_PAGESIZE);
  return greater<Index>(static_cast<Index>(limit) - mapped, 0);
}

/// The kernel's estimate, which knows nothing of pages that are not touched yet, within a container's limit.
inline Index available_host_bytes() {
  const Index kilobytes =
      read_number("/proc/meminfo", "%*s %*d kB %*s %*d kB MemAvailable: %" SCNd64, Index{1} << 50);
  const Index allowed = read_number("/sys/fs/cgroup/memory.max", "%" SCNd64, Index{1} << 60);
  return lesser(lesser(kilobytes * 1024, allowed), addressable_bytes());
}

/// False for a device pointer, without CUDA: the kernel reports an address that it cannot read.
inline bool is_host_memory(const void* pointer) {
  int ends[2] = {};
  if (pipe(ends) != 0) return true;
  const bool readable = write(ends[1], pointer, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return readable;
}

}  // namespace conjure::detail
