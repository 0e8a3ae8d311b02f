// Everything for MPI programs. Under nvcc it includes the transports between GPUs.
#pragma once

#include "conjure/conjure.hpp"
#include "conjure/io/distributed_files.hpp"
#include "conjure/matrix/distributed.hpp"
#include "conjure/runtime/mpi_solver.hpp"

#ifdef __CUDACC__
#include "conjure/comm/transports/cuda_choice.cuh"
#endif
