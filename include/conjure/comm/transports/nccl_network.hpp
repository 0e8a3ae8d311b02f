// Whether NCCL will find a plug-in for the network.
#pragma once

#include <strings.h>

#include <functional>
#include <sstream>
#include <string>

#include "conjure/comm/placement/launcher.hpp"
#include "conjure/core/error.hpp"

namespace conjure::detail {

/// NCCL_NET_PLUGIN lists libraries, or the ends of their names, or says "none". NCCL must have started, since
/// it then copies nccl.conf into the environment.
inline bool has_network_plugin(const Environment& environment,
                               const std::function<bool(const std::string& library)>& loads) {
  const char* const given = environment("NCCL_NET_PLUGIN");
  if (given == nullptr || *given == '\0') return loads("libnccl-net.so");
  if (strcasecmp(given, "none") == 0) return false;
  std::istringstream names(given);
  for (std::string name; std::getline(names, name, ',');) {
    if (!name.empty() && (loads(name) || loads(text("libnccl-net-", name, ".so")))) return true;
  }
  return false;
}

}  // namespace conjure::detail
