// A library that is loaded when it is first needed, so that no program links it, or fails to start without
// it.
#pragma once

#include <dlfcn.h>

namespace conjure::detail {

/// Null if the library or the function is missing. The library stays loaded.
template <class Function>
Function* function_in(const char* library, const char* name, int more_flags = 0) {
  void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | more_flags);
  return reinterpret_cast<Function*>(handle != nullptr ? dlsym(handle, name) : nullptr);
}

}  // namespace conjure::detail
