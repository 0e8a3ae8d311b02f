#include "common/run_job.hpp"

template example::Report example::run_on_host<double>(const Job&);
