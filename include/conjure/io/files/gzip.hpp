// A file that gzip has compressed, read through zlib.
#pragma once

#include <filesystem>
#include <string>

#include "conjure/core/error.hpp"
#include "conjure/core/support/shared_library.hpp"
#include "conjure/core/types.hpp"
#include "conjure/io/files/c_file.hpp"

namespace conjure::detail {

class GzipFile : Immovable {
 public:
  CONJURE_COLD explicit GzipFile(const std::filesystem::path& path) : name_(path.string()) {
    if (open_ == nullptr) fail(name_, ": is compressed with gzip: install zlib, or unpack it first");
    file_ = open_(path.c_str(), "rbe");
    if (file_ == nullptr) fail(name_, ": cannot be opened: ", errno_text());
  }

  ~GzipFile() { close_(file_); }

  /// Returns less than `count` only at the end, whose checksum has then been verified.
  std::size_t read(char* bytes, std::size_t count) {
    const int found = read_(file_, bytes, static_cast<unsigned>(count));
    int code = 0;
    const std::string cause = error_(file_, &code);
    if (code != 0)
      fail(name_, ": its gzip data is damaged or truncated:", cause.substr(cause.rfind(':') + 1));
    return static_cast<std::size_t>(found);
  }

  void rewind() { rewind_(file_); }

 private:
  static constexpr const char* zlib = "libz.so.1";

  void* (*open_)(const char*, const char*) = function_in<void*(const char*, const char*)>(zlib, "gzopen");
  int (*read_)(void*, void*, unsigned) = function_in<int(void*, void*, unsigned)>(zlib, "gzread");
  const char* (*error_)(void*, int*) = function_in<const char*(void*, int*)>(zlib, "gzerror");
  int (*rewind_)(void*) = function_in<int(void*)>(zlib, "gzrewind");
  int (*close_)(void*) = function_in<int(void*)>(zlib, "gzclose");
  std::string name_;
  void* file_ = nullptr;
};

}  // namespace conjure::detail
