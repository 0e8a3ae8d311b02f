#pragma once

#include <sys/resource.h>

#include <new>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "conjure/core/support/portability.hpp"

namespace conjure {

/// Misuse or bad input. The message is one line that names the cause and the place.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Anything that a stream can print, behind one type, so that a message costs its caller little to compile.
class Printable {
 public:
  explicit Printable(const char* words)
      : value_(words),
        print_([](std::ostream& out, const void* own) { out << static_cast<const char*>(own); }) {}

  template <class T>
    requires(!std::is_array_v<T>)
  explicit Printable(const T& value)
      : value_(reinterpret_cast<const void*>(&value)), print_([](std::ostream& out, const void* own) {
          out << *reinterpret_cast<T*>(const_cast<void*>(own));
        }) {}

  CONJURE_OUT_OF_LINE static std::string join(const Printable* parts, std::size_t count) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    for (std::size_t k = 0; k < count; ++k) parts[k].print_(out, parts[k].value_);
    return out.str();
  }

  [[noreturn]] CONJURE_OUT_OF_LINE static void raise(const Printable* parts, std::size_t count) {
    throw Error(join(parts, count));
  }

 private:
  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

template <class... Parts>
std::string text(const Parts&... parts) {
  const Printable all[] = {Printable(parts)...};
  return Printable::join(all, sizeof...(parts));
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  const Printable all[] = {Printable(parts)...};
  Printable::raise(all, sizeof...(parts));
}

/// In bytes, as `ulimit -v` sets it, or RLIM_INFINITY.
inline rlim_t address_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/// The end of a message that host memory has run out.
CONJURE_COLD inline std::string address_limit_note() {
  const rlim_t limit = address_limit();
  if (limit == RLIM_INFINITY) return {};
  return text(" (ulimit -v limits this process to ", limit / 1024, " kB, which is ", limit, " bytes)");
}

/// Runs the work, and returns what went wrong, if anything.
std::string attempt(const auto& work) {
  try {
    work();
    return {};
  } catch (const std::bad_alloc&) {
    return "out of host memory" + address_limit_note();
  } catch (const std::exception& error) {  // the caller's monitor may throw anything
    return *error.what() != '\0' ? error.what() : "an exception without a message";
  } catch (...) {
    return "an exception of an unknown type";
  }
}

}  // namespace detail
}  // namespace conjure
