// A child of fork has only the thread that forked. OpenMP would wait for the others for ever, and CUDA
// refuses to work there.
#pragma once

#include <unistd.h>

namespace conjure::detail {

inline const pid_t loading_process = getpid();

inline bool is_forked() { return getpid() != loading_process; }

}  // namespace conjure::detail
