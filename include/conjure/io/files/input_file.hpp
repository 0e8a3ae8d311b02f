#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/c_file.hpp"
#include "conjure/io/files/gzip.hpp"

namespace conjure::detail {

/// The bytes of a file, unpacked if gzip has compressed it, or those of a pipe. Its head can be examined
/// without being consumed.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path)
      : name_(path.string()), file_(std::fopen(path.c_str(), "rb")) {
    struct stat status{};
    if (!file_ || fstat(fileno(file_.get()), &status) != 0) refuse("cannot be opened: ", errno_text());
    if (S_ISDIR(status.st_mode)) refuse("is a folder, not a file");
    if (S_ISREG(status.st_mode)) size_ = status.st_size;
    read_head();
    if (!head_.starts_with("\x1F\x8B")) return;
    if (is_pipe()) refuse("is compressed with gzip, and comes through a pipe: give the file, or unpack it");
    gzip_ = std::make_unique<GzipFile>(path);
    read_head();
  }

  const std::string& name() const { return name_; }
  std::string_view head() const { return head_; }

  /// A pipe has no size and cannot seek.
  bool is_pipe() const { return size_ < 0; }
  /// Nor has a compressed file, which can only go back to its start.
  bool has_size() const { return !is_pipe() && !gzip_; }
  Index size() const { return size_; }

  /// Returns less than `count` only at the end of the file.
  std::size_t read(char* bytes, std::size_t count) {
    const std::size_t from_head = head_.copy(bytes, count, head_.size() - unread_head_);
    unread_head_ -= from_head;
    if (gzip_) return from_head + gzip_->read(bytes + from_head, count - from_head);
    const std::size_t from_file = std::fread(bytes + from_head, 1, count - from_head, file_.get());
    if (std::ferror(file_.get()) != 0) refuse("cannot be read: ", errno_text());
    return from_head + from_file;
  }

  /// Only if it has a size.
  void seek(Index offset) {
    if (fseeko(file_.get(), offset, SEEK_SET) != 0) refuse("cannot be read: ", errno_text());
    unread_head_ = 0;
  }

  /// A pipe must be untouched the first time, and is then kept in memory.
  CONJURE_COLD void rewind() {
    if (has_size()) return seek(0);
    unread_head_ = 0;
    if (gzip_) return gzip_->rewind();
    std::string piece(std::size_t{1} << 16U, '\0');
    while (const std::size_t count = read(piece.data(), piece.size())) {
      if (head_.append(piece, 0, count).size() > std::size_t{1} << 30U)
        refuse("a pipe holds over 1 GiB of text with no banner: save it to a file");
    }
    unread_head_ = head_.size();
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    fail(name_, ": ", cause...);
  }

 private:
  void read_head() {
    std::string start(512, '\0');
    unread_head_ = 0;
    start.resize(read(start.data(), start.size()));
    head_ = start;
    unread_head_ = head_.size();
  }

  std::string name_;
  CFile file_;
  std::unique_ptr<GzipFile> gzip_;
  Index size_ = -1;
  std::string head_;
  std::size_t unread_head_ = 0;
};

}  // namespace conjure::detail
