// The Cuda space, for translation units that nvcc compiles.
#pragma once

#include "conjure/space/cuda.cuh"

#ifdef CONJURE_COMPILED_CUDA
#include "conjure/runtime/compiled/cuda_instances.cuh"
#endif
