// MPI's calls as the library uses them: never blocking on a busy loop, in chunks whose counts fit an int.
#pragma once

#include <mpi.h>

#include <chrono>
#include <string>
#include <thread>
#include <vector>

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

enum class Patience : std::uint8_t {
  eager,  // for a message that is on its way: yields the core only to somebody who wants it
  idle,   // for another rank's work: sleeps, and is at most 2% or half a millisecond late
};

template <class Done>
void wait_until(Patience patience, const Done& done) {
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
class Requests {
 public:
  Requests() = default;
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;
  Requests(Requests&&) = delete;
  Requests& operator=(Requests&&) = delete;

  ~Requests() {
    if (!persistent_ || !mpi_is_running()) return;
    for (MPI_Request& request : all_) MPI_Request_free(&request);
  }

  MPI_Request* next() { return &all_.emplace_back(MPI_REQUEST_NULL); }

  void send(MPI_Comm comm, int rank, const void* data, Index bytes) {
    post(MPI_Isend, comm, rank, 0, static_cast<const char*>(data), bytes);
  }
  void receive(MPI_Comm comm, int rank, void* data, Index bytes) {
    post(MPI_Irecv, comm, rank, 0, static_cast<char*>(data), bytes);
  }

  /// Persistent requests are posted by each `start`.
  void always_send(MPI_Comm comm, int rank, int tag, const void* data, Index bytes) {
    persistent_ = true;
    post(MPI_Send_init, comm, rank, tag, static_cast<const char*>(data), bytes);
  }

  void always_receive(MPI_Comm comm, int rank, int tag, void* data, Index bytes) {
    persistent_ = true;
    post(MPI_Recv_init, comm, rank, tag, static_cast<char*>(data), bytes);
  }

  void start() {
    for (MPI_Request& request : all_)
      check_mpi(MPI_Start(&request));  // MPI_Startall may reorder a message's chunks
  }

  void wait(Patience patience = Patience::eager) {
    for (MPI_Request& request : all_) {
      wait_until(patience, [&] {
        int done = 0;
        check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        return done != 0;
      });
    }
    if (!persistent_) all_.clear();
  }

  /// False if they have not completed in that time.
  bool wait_for(std::chrono::seconds limit) noexcept {
    const auto end = std::chrono::steady_clock::now() + limit;
    int done = 0;
    wait_until(Patience::idle, [&] {
      MPI_Testall(static_cast<int>(all_.size()), all_.data(), &done, MPI_STATUSES_IGNORE);
      return done != 0 || std::chrono::steady_clock::now() > end;
    });
    return done != 0;
  }

 private:
  template <class Call, class Byte>
  void post(Call call, MPI_Comm comm, int rank, int tag, Byte* data, Index bytes) {
    constexpr Index chunk = Index{1} << 30;
    for (Index at = 0; at == 0 || at < bytes; at += chunk) {
      check_mpi(
          call(data + at, static_cast<int>(lesser(chunk, bytes - at)), MPI_BYTE, rank, tag, comm, next()));
    }
  }

  std::vector<MPI_Request> all_;
  bool persistent_ = false;
};

}  // namespace conjure::detail
