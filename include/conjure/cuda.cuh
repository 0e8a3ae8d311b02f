// The Cuda space, for translation units that nvcc compiles.
#pragma once

#include "conjure/space/cuda.cuh"
