// Long copies between pageable memory and a GPU. CUDA's own go through one thread, at a fifth of the link's
// speed. Here all of the rank's threads copy through one pinned slot while the link serves the other.
#pragma once

#include <functional>

#include "conjure/space/host.hpp"

namespace conjure::detail {

struct PinnedSlots {
  static constexpr Index slot_bytes = Index{16} << 20;
  static constexpr Index least_bytes = Index{2} << 20;
  /// Pinning them takes as long as they save on this much.
  static constexpr Index repaid_by = Index{128} << 20;

  char* memory;  // of two slots
  const Host& host;
  std::function<void(void* to, const void* from, Index bytes)> enqueue;
  std::function<void()> wait;

  void upload(char* to, const char* from, Index bytes) const {
    const Index piece = piece_of(bytes);
    for (Index at = 0; at < bytes; at += piece) {
      const Index size = lesser(piece, bytes - at);
      host.copy(slot(at / piece), from + at, size);
      wait();
      enqueue(to + at, slot(at / piece), size);
    }
    wait();
  }

  void download(char* to, const char* from, Index bytes) const {
    const Index piece = piece_of(bytes);
    const auto fetch = [&](Index at) { enqueue(slot(at / piece), from + at, lesser(piece, bytes - at)); };
    fetch(0);
    for (Index at = 0; at < bytes; at += piece) {
      wait();
      if (at + piece < bytes) fetch(at + piece);
      host.copy(to + at, slot(at / piece), lesser(piece, bytes - at));
    }
  }

 private:
  static Index piece_of(Index bytes) {
    return lesser(slot_bytes, greater(least_bytes / 2, bytes / 8 & -4096));
  }
  char* slot(Index number) const { return memory + number % 2 * slot_bytes; }
};

}  // namespace conjure::detail
