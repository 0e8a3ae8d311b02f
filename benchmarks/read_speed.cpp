// Prints how fast one core reads Matrix Market text from the page cache, at best in three runs.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>

#include "conjure/io/read.hpp"
#include "conjure/io/write.hpp"

namespace {

using conjure::Index;

/// A band of five entries a row.
template <class Value>
conjure::Coo<> band(Index rows, Value value) {
  conjure::Coo<> matrix{rows, rows};
  for (Index k = 0; k < 5 * rows; ++k) matrix.add(k / 5, (k / 5 + k % 5) % rows, value(k));
  return matrix;
}

void measure(const char* name, const conjure::Coo<>& matrix, const std::filesystem::path& path) {
  conjure::write_matrix(path, matrix);
  const double megabytes = static_cast<double>(std::filesystem::file_size(path)) / 1e6;
  double best = 0;
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const conjure::Coo<> read = conjure::read_matrix(path);
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (read.values != matrix.values) throw conjure::Error("the values read differ from those written");
    best = std::max(best, megabytes / seconds.count());
  }
  std::printf("%-16s %4.0f MB at %4.0f MB/s\n", name, megabytes, best);
}

}  // namespace

int main() {
  const auto path =
      std::filesystem::temp_directory_path() / ("conjure-read-speed-" + std::to_string(getpid()) + ".mtx");
  const auto random = [](Index k) { return conjure::detail::uniform(static_cast<std::uint64_t>(k)); };
  const auto stencil = [](Index k) { return k % 5 == 0 ? 4.0 : -1.0; };
  int status = 0;
  try {
    measure("17-digit values", band(1'200'000, random), path);
    measure("small integers", band(2'300'000, stencil), path);
  } catch (const conjure::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 2;
  }
  std::filesystem::remove(path);
  return status;
}
