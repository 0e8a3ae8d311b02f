// MPI's calls as the library uses them: never blocking on a busy loop, in chunks whose counts fit an int.
#pragma once

#include <mpi.h>

#include <chrono>
#include <thread>
#include <vector>

#include "conjure/comm/transports/transport.hpp"
#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"

namespace conjure::detail {

inline void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  char words[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, words, &length);
  fail("MPI failed: ", words);
}

/// After MPI_Finalize, handles are simply dropped.
inline bool mpi_is_running() {
  int started = 0;
  int finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

/// MPI moves messages only while it is called, and other ranks may be waiting for some of this one's.
inline void keep_mpi_going() {
  int is_main = 0;
  int arrived = 0;
  if (mpi_is_running()) MPI_Is_thread_main(&is_main);
  if (is_main != 0) MPI_Iprobe(0, 0, MPI_COMM_SELF, &arrived, MPI_STATUS_IGNORE);
}

enum class Patience : std::uint8_t {
  eager,  // for a message that is on its way: yields the core only to somebody who wants it
  idle,   // for another rank's work: sleeps, and is at most 2% or half a millisecond late
};

void wait_until(Patience patience, const auto& done) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (!done()) {
    const nanoseconds waited = steady_clock::now() - start;
    if (patience == Patience::idle && waited > 200us) {
      std::this_thread::sleep_for(std::min<nanoseconds>(waited / 50, 500us));
    } else if (waited > 10us) {
      std::this_thread::yield();
    }
  }
}

/// Requests that complete together. The buffers must outlive them.
class Requests : Immovable {
 public:
  MPI_Request* next() { return &all_.emplace_back(MPI_REQUEST_NULL); }

  void send(MPI_Comm comm, int rank, const void* data, Index bytes) {
    post(MPI_Isend, comm, rank, static_cast<const char*>(data), bytes);
  }
  void receive(MPI_Comm comm, int rank, void* data, Index bytes) {
    post(MPI_Irecv, comm, rank, static_cast<char*>(data), bytes);
  }

  /// Both directions, from and to memory that MPI can reach.
  void exchange(MPI_Comm comm, const Parcel& parcel) {
    for (const Link& from : parcel.routes.receives)
      receive(comm, from.rank, parcel.target(from), parcel.bytes(from));
    for (const Link& to : parcel.routes.sends) send(comm, to.rank, parcel.source(to), parcel.bytes(to));
  }

  /// Whether all have completed.
  bool test() {
    for (int done = 1; !all_.empty(); all_.pop_back()) {
      check_mpi(MPI_Test(&all_.back(), &done, MPI_STATUS_IGNORE));
      if (done == 0) return false;
    }
    return true;
  }

  void wait(Patience patience = Patience::eager) {
    wait_until(patience, [&] { return test(); });
  }

 private:
  template <class Call, class Byte>
  void post(Call call, MPI_Comm comm, int rank, Byte* data, Index bytes) {
    constexpr Index chunk = Index{1} << 30;
    for (Index at = 0; at == 0 || at < bytes; at += chunk) {
      check_mpi(
          call(data + at, static_cast<int>(lesser(chunk, bytes - at)), MPI_BYTE, rank, 0, comm, next()));
    }
  }

  std::vector<MPI_Request> all_;
};

}  // namespace conjure::detail
