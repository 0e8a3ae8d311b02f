#include "conjure/io/write.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "conjure/io/read.hpp"
#include "io/files.hpp"
#include "support/catch.hpp"

namespace {

namespace fs = std::filesystem;
using conjure::Coo;
using conjure::FileFormat;
using test::content_of;
using test::says;

const std::string one_as_text = "%%MatrixMarket matrix array real general\n1 1\n1\n";

void write_one(const fs::path& path) { conjure::write_vector(path, std::array{1.0}); }

/// Makes writes fail part-way, as a full disk does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit old_{};
};

}  // namespace

TEST_CASE("Text has 17 significant digits, from any host array", "[io]") {
  const test::Scratch scratch;
  conjure::write_matrix(scratch / "A", Coo<>{2, 3, {1}, {2}, {0.1}});
  CHECK(content_of(scratch / "A") ==
        "%%MatrixMarket matrix coordinate real general\n2 3 1\n2 3 0.10000000000000001\n");

  std::vector<float> one{1};
  conjure::write_vector(scratch / "span", std::span(one));
  conjure::write_vector(scratch / "view", conjure::View<float>(one));
  CHECK(content_of(scratch / "span") == one_as_text);
  CHECK(content_of(scratch / "view") == one_as_text);
}

TEST_CASE("A PETSc matrix is written sorted, with repeats summed and zeros kept", "[io]") {
  const test::Scratch scratch;
  conjure::write_matrix(scratch / "A", Coo<>{4, 2, {2, 0, 2, 0}, {1, 1, 1, 0}, {1, 0, 2, 5}},
                        FileFormat::petsc32);
  const auto matrix = conjure::read_matrix(scratch / "A");
  CHECK(matrix.row_indices == std::vector<conjure::Index>{0, 0, 2});
  CHECK(matrix.column_indices == std::vector<conjure::Index>{0, 1, 1});
  CHECK(matrix.values == std::vector<double>{5, 0, 3});
}

TEST_CASE("What could not be read back is not written", "[io]") {
  const test::Scratch scratch;
  const auto file = scratch.file("old");
  const auto refusal = [&](const Coo<>& matrix, FileFormat format = FileFormat::matrix_market) {
    return test::refusal(file, [&](const fs::path& path) { conjure::write_matrix(path, matrix, format); });
  };
  const double infinity = std::numeric_limits<double>::infinity();
  CHECK_THAT(refusal({-1, 2}), says("negative"));
  CHECK_THAT(refusal({2, 2, {0}, {}, {1}}), says("1 row indices, 0 column indices and 1 values"));
  CHECK_THAT(refusal({2, 2, {0}, {2}, {1}}), says("entry 0 at (0, 2) is outside"));
  CHECK_THAT(refusal({2, 2, {0}, {1}, {infinity}}), says("entry 0 at (0, 1) is not finite"));
  CHECK_THAT(refusal({1, 1, {0, 0}, {0, 0}, {1e308, 1e308}}, FileFormat::petsc64), says("overflows"));
  CHECK_THAT(refusal({1, 2'147'483'648}, FileFormat::petsc32), says("does not fit 32 bits"));
  CHECK_THROWS_WITH(conjure::write_vector(file, std::array{1.0, infinity}), says("entry 1 is not finite"));
  CHECK(content_of(file) == "old");
  CHECK(scratch.entries() == 1);
}

TEST_CASE("A failed write leaves the old file and nothing else", "[io]") {
  const test::Scratch scratch;
  const auto file = scratch.file("old");
  // The short one fails in the last flush, the long one on the way.
  const std::vector<double> values(GENERATE(100U, 100'000U), 0.1);
  const auto write_limited = [&](const fs::path& path) {
    const FileSizeLimit limit(1000);
    conjure::write_vector(path, values);
  };
  CHECK_THAT(test::refusal(file, write_limited), says("cannot be written: File too large"));
  CHECK(content_of(file) == "old");
  CHECK(scratch.entries() == 1);
}

TEST_CASE("A path that cannot be written is refused", "[io]") {
  const test::Scratch scratch;
  fs::create_symlink("loop", scratch / "loop");
  CHECK_THAT(test::refusal(scratch / "loop", write_one), says("loop"));
  CHECK_THAT(test::refusal(scratch / "absent/x", write_one), says("No such file or directory"));
  CHECK_THAT(test::refusal(scratch / ".", write_one), says("Is a directory"));
  CHECK(scratch.entries() == 1);
  if (geteuid() != 0) {
    fs::permissions(scratch.file("old"), fs::perms::owner_read);
    CHECK_THAT(test::refusal(scratch / "file", write_one), says("Permission denied"));
  }
}

TEST_CASE("Replacing a file keeps its permissions and the links to it", "[io]") {
  const test::Scratch scratch;
  const auto file = scratch.file("old");
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(file, owner_only);
  fs::create_symlink("file", scratch / "link");
  fs::create_symlink("new", scratch / "dangling");
  write_one(scratch / "link");
  write_one(scratch / "dangling");
  CHECK(content_of(file) == one_as_text);
  CHECK(content_of(scratch / "new") == one_as_text);
  CHECK(fs::status(file).permissions() == owner_only);
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(scratch.entries() == 4);
}

TEST_CASE("A named pipe is written directly", "[io]") {
  const test::Scratch scratch;
  const auto path = scratch / "pipe";
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  write_one(path);
  std::string received(one_as_text.size(), ' ');
  CHECK(read(reader, received.data(), received.size()) == std::ssize(received));
  close(reader);
  CHECK(received == one_as_text);
  CHECK(fs::is_fifo(path));
}

TEST_CASE("Output that is redirected to a file keeps what comes before and after", "[io]") {
  const test::Scratch scratch;
  const int output = open(scratch.file("").c_str(), O_WRONLY);
  fs::create_symlink("/dev/fd/" + std::to_string(output), scratch / "stdout");
  CHECK(write(output, "<", 1) == 1);
  write_one(scratch / "stdout");
  CHECK(write(output, ">", 1) == 1);
  close(output);
  CHECK(content_of(scratch / "file") == '<' + one_as_text + '>');
}
