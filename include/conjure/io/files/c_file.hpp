#pragma once

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>

namespace conjure::detail {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

using CFile = std::unique_ptr<std::FILE, CloseFile>;

inline std::string errno_text() { return std::generic_category().message(errno); }

}  // namespace conjure::detail
