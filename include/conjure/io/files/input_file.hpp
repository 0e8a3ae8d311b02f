#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/c_file.hpp"

namespace conjure::detail {

/// The bytes of a file or a pipe. Its head can be examined without being consumed.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path)
      : name_(path.string()), file_(std::fopen(path.c_str(), "rb")) {
    struct stat status{};
    if (!file_ || fstat(fileno(file_.get()), &status) != 0) refuse("cannot be opened: ", errno_text());
    if (S_ISDIR(status.st_mode)) refuse("is a folder, not a file");
    if (S_ISREG(status.st_mode)) size_ = status.st_size;
    std::string start(512, '\0');
    start.resize(read(start.data(), start.size()));
    head_ = start;
    unread_head_ = head_.size();
  }

  const std::string& name() const { return name_; }
  std::string_view head() const { return head_; }

  /// A pipe has no size and cannot seek.
  bool is_pipe() const { return size_ < 0; }
  Index size() const { return size_; }

  /// Returns less than `count` only at the end of the file.
  std::size_t read(char* bytes, std::size_t count) {
    const std::size_t from_head = head_.copy(bytes, count, head_.size() - unread_head_);
    unread_head_ -= from_head;
    const std::size_t from_file = std::fread(bytes + from_head, 1, count - from_head, file_.get());
    if (std::ferror(file_.get()) != 0) refuse("cannot be read: ", errno_text());
    return from_head + from_file;
  }

  void seek(Index offset) {
    if (fseeko(file_.get(), offset, SEEK_SET) != 0) refuse("cannot be read: ", errno_text());
    unread_head_ = 0;
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    fail(name_, ": ", cause...);
  }

 private:
  std::string name_;
  CFile file_;
  Index size_ = -1;
  std::string head_;
  std::size_t unread_head_ = 0;
};

}  // namespace conjure::detail
