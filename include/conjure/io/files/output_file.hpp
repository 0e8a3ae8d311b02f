#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "conjure/core/error.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/c_file.hpp"
#include "conjure/io/files/parse_number.hpp"

namespace conjure::detail {

/// Writes beside a file and takes its place in `commit()`, so that the file is always whole, old or new.
/// Until then the new file has no name, where the file system allows, so a process that is killed leaves
/// nothing. Devices, pipes and open descriptors cannot be replaced and are written directly.
class OutputFile : Immovable {
 public:
  explicit OutputFile(const std::filesystem::path& path) : name_(path.string()), target_(followed(path)) {
    std::error_code absent;
    old_ = std::filesystem::status(target_, absent);
    if (const int descriptor = named_descriptor(target_); descriptor >= 0) {
      share(descriptor);
    } else if (exists(old_) && !is_regular_file(old_)) {
      file_.reset(std::fopen(target_.c_str(), "wb"));
    } else {
      // A rename needs no permission on the file itself, and would defeat write protection.
      check(!exists(old_) || access(target_.c_str(), W_OK) == 0);
      check_sticky_folder();
      create_temporary();
    }
    check(file_ != nullptr);
  }

  ~OutputFile() {
    if (!temporary_.empty()) std::remove(temporary_.c_str());
  }

  /// Throws what opening it would, and leaves it alone.
  static void try_out(const std::filesystem::path& path) {
    std::error_code absent;
    if (!std::filesystem::is_other(path, absent)) {
      const OutputFile dropped(path);
    } else if (access(path.c_str(), W_OK) != 0) {  // a pipe's reader would take the closing for the end
      fail(path.string(), ": cannot be written: ", errno_text());
    }
  }

  /// Whether writing to the path would take the place of the other file, which need not exist yet. What is
  /// written directly replaces nothing.
  static bool would_replace(const std::filesystem::path& path, const std::filesystem::path& other) {
    std::error_code absent;
    const std::filesystem::path target = followed(path);
    if (named_descriptor(target) >= 0 || std::filesystem::is_other(target, absent)) return false;
    if (exists(target, absent)) return equivalent(target, other, absent);
    const std::filesystem::path planned = followed(other);
    return target.filename() == planned.filename() &&
           equivalent(folder_of(target), folder_of(planned), absent);
  }

  const std::string& name() const { return name_; }

  void write(std::string_view bytes) {
    check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  }

  void commit() {
    check(std::fflush(file_.get()) == 0);
    if (nameless_ || !temporary_.empty()) check(fsync(fileno(file_.get())) == 0);
    if (nameless_) {
      const std::string link = text("/proc/self/fd/", fileno(file_.get()));
      name_temporary([&](const char* name) {
        return linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
      });
    }
    check(std::fclose(file_.release()) == 0);
    if (!temporary_.empty()) check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail(name_, ": cannot be written: ", errno_text());
  }

  /// N for /dev/fd/N, where /dev/stdout and a shell's process substitution lead; otherwise -1.
  static int named_descriptor(const std::filesystem::path& path) {
    std::error_code absent;
    int descriptor = -1;
    if (!std::filesystem::equivalent(path.parent_path(), "/dev/fd", absent)) return -1;
    return parse_plain(path.filename().native(), descriptor) == Parsed::ok ? descriptor : -1;
  }

  /// Link by link, because the last target need not exist yet.
  static std::filesystem::path followed(const std::filesystem::path& path) {
    std::filesystem::path target = path;
    for (int links = 0; named_descriptor(target) < 0; ++links) {
      std::error_code not_a_link;
      const auto next = std::filesystem::read_symlink(target, not_a_link);
      if (not_a_link) break;
      if (links == 40) fail(path.string(), ": cannot be written: its symbolic links form a loop");
      target = target.parent_path() / next;
    }
    return target;
  }

  /// Opening it by name would truncate a redirected output and lose its position.
  void share(int descriptor) {
    std::fflush(stdout);
    const int copy = dup(descriptor);
    check(copy >= 0);
    file_.reset(fdopen(copy, "wb"));
    if (!file_) close(copy);
  }

  static std::filesystem::path folder_of(const std::filesystem::path& path) {
    return path.has_parent_path() ? path.parent_path() : ".";
  }
  std::filesystem::path folder() const { return folder_of(target_); }

  /// In a folder like /tmp, only the owners may replace a file.
  void check_sticky_folder() const {
    struct stat file{};
    struct stat around{};
    if (stat(target_.c_str(), &file) != 0 || stat(folder().c_str(), &around) != 0) return;
    const uid_t user = geteuid();
    if ((around.st_mode & S_ISVTX) != 0 && user != 0 && user != file.st_uid && user != around.st_uid)
      fail(name_, ": cannot be written: in this folder only its owner may replace it");
  }

  CONJURE_COLD void create_temporary() {
    const int descriptor = open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    nameless_ = descriptor >= 0;
    if (nameless_) {
      file_.reset(fdopen(descriptor, "wb"));
    } else {  // as on NFS
      name_temporary([&](const char* name) { return (file_ = CFile(std::fopen(name, "wbx"))) != nullptr; });
    }
    // Not every file system has permissions.
    if (file_ && exists(old_)) fchmod(fileno(file_.get()), static_cast<mode_t>(old_.permissions()));
  }

  /// `create` fails with EEXIST if the name is taken.
  void name_temporary(const auto& create) {
    for (int attempt = 0; temporary_.empty(); ++attempt) {
      const std::filesystem::path name = folder() / text(".conjure-", getpid(), "-", attempt, ".tmp");
      if (create(name.c_str())) temporary_ = name;
      check(!temporary_.empty() || errno == EEXIST);
    }
  }

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::file_status old_;
  std::filesystem::path temporary_;
  bool nameless_ = false;
  CFile file_;
};

}  // namespace conjure::detail
