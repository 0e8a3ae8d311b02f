// Scratch files and checks that the tests of io/ share.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "conjure/io/read.hpp"
#include "support/catch.hpp"

namespace test {

/// A new folder that goes away with this object.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "conjure-test-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    folder_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

  std::filesystem::path file(const std::string& content) const {
    std::ofstream(folder_ / "file", std::ios::binary) << content;
    return folder_ / "file";
  }

  auto entries() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  std::filesystem::path folder_;
};

/// A pipe that holds a short text, under the name that a shell's <(command) would give it.
class FilledPipe {
 public:
  explicit FilledPipe(const std::string& content) {
    REQUIRE(pipe(ends_) == 0);
    REQUIRE(write(ends_[1], content.data(), content.size()) == std::ssize(content));
    close(ends_[1]);
  }
  FilledPipe(const FilledPipe&) = delete;
  FilledPipe& operator=(const FilledPipe&) = delete;
  ~FilledPipe() { close(ends_[0]); }

  std::filesystem::path path() const { return "/dev/fd/" + std::to_string(ends_[0]); }

 private:
  int ends_[2]{};
};

inline std::string content_of(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

/// Row by row, with repeated entries summed.
inline std::vector<double> row_major(const conjure::Coo<>& matrix) {
  std::vector<double> all(static_cast<std::size_t>(matrix.rows * matrix.columns));
  for (std::size_t k = 0; k < matrix.values.size(); ++k) {
    const auto position = matrix.row_indices[k] * matrix.columns + matrix.column_indices[k];
    all.at(static_cast<std::size_t>(position)) += matrix.values[k];
  }
  return all;
}

/// What follows the file's name in the one-line Error that `use(path)` must throw.
template <class Use>
std::string refusal(const std::filesystem::path& path, Use use) {
  std::string message;
  try {
    use(path);
  } catch (const conjure::Error& error) {
    message = error.what();
  }
  const std::string name = path.string() + ": ";
  CAPTURE(name, message);
  REQUIRE(message.starts_with(name));
  CHECK(message.find_first_of("\r\n") == std::string::npos);
  return message.substr(name.size());
}

inline std::string matrix_refusal(const std::filesystem::path& path) {
  return refusal(path, conjure::read_matrix<double>);
}

inline std::string vector_refusal(const std::filesystem::path& path) {
  return refusal(path, conjure::read_vector<double>);
}

}  // namespace test
