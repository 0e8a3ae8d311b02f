// `Profile`, `MemoryUse` and `MemoryEstimate`, which a Solver returns.
#pragma once

#include "conjure/profile/profile.hpp"
