#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "conjure/core/error.hpp"
#include "conjure/io/c_file.hpp"
#include "conjure/io/parse_number.hpp"

namespace conjure::detail {

/// Writes beside a file and takes its place in `commit()`, so that the file is always whole, old or new.
/// Devices, pipes and open descriptors cannot be replaced and are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path) : name_(path.string()), target_(path) {
    follow_links();
    std::error_code absent;
    old_ = std::filesystem::status(target_, absent);
    if (const int descriptor = named_descriptor(); descriptor >= 0) {
      share(descriptor);
    } else if (exists(old_) && !is_regular_file(old_)) {
      file_.reset(std::fopen(target_.c_str(), "wb"));
    } else {
      // A rename needs no permission on the file itself, and would defeat write protection.
      check(!exists(old_) || access(target_.c_str(), W_OK) == 0);
      create_temporary();
    }
    check(file_ != nullptr);
  }

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  ~OutputFile() {
    if (!temporary_.empty()) std::remove(temporary_.c_str());
  }

  const std::string& name() const { return name_; }

  void write(std::string_view bytes) {
    check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  }

  void commit() {
    check(std::fflush(file_.get()) == 0);
    if (!temporary_.empty()) check(fsync(fileno(file_.get())) == 0);
    check(std::fclose(file_.release()) == 0);
    if (!temporary_.empty()) check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail(name_, ": cannot be written: ", errno_text());
  }

  /// N for /dev/fd/N, where /dev/stdout and a shell's process substitution lead; otherwise -1.
  int named_descriptor() const {
    std::error_code absent;
    int descriptor = -1;
    if (!std::filesystem::equivalent(target_.parent_path(), "/dev/fd", absent)) return -1;
    return parse_plain(target_.filename().native(), descriptor) == Parsed::ok ? descriptor : -1;
  }

  /// Link by link, because the last target need not exist yet.
  void follow_links() {
    for (int links = 0; named_descriptor() < 0; ++links) {
      std::error_code not_a_link;
      const auto next = std::filesystem::read_symlink(target_, not_a_link);
      if (not_a_link) return;
      if (links == 40) fail(name_, ": cannot be written: its symbolic links form a loop");
      target_ = target_.parent_path() / next;
    }
  }

  /// Opening it by name would truncate a redirected output and lose its position.
  void share(int descriptor) {
    std::fflush(stdout);
    const int copy = dup(descriptor);
    check(copy >= 0);
    file_.reset(fdopen(copy, "wb"));
    if (!file_) close(copy);
  }

  CONJURE_COLD void create_temporary() {
    for (int attempt = 0; !file_; ++attempt) {
      temporary_ = target_.parent_path() / text(".conjure-", getpid(), "-", attempt, ".tmp");
      file_.reset(std::fopen(temporary_.c_str(), "wbx"));
      check(file_ != nullptr || errno == EEXIST);
    }
    std::error_code unsupported;  // not every file system has permissions
    if (exists(old_)) std::filesystem::permissions(temporary_, old_.permissions(), unsupported);
  }

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::file_status old_;
  std::filesystem::path temporary_;
  CFile file_;
};

}  // namespace conjure::detail
