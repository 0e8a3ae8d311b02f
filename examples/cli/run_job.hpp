#pragma once

#include "cli/job.hpp"
#include "cli/launch.hpp"

namespace example {

/// Collective. Runs the job in the space and precision that its flags choose.
Report run_job(const Job& job, const Launch& launch);

}  // namespace example
