// What conjure::compiled holds for MPI.
#pragma once

#include "conjure/runtime/compiled/distributed_instances.hpp"
#include "conjure/runtime/gathering/make_engine.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define CONJURE_MPI_INSTANCES(PREFIX, T)                                                       \
  CONJURE_ENGINE_INSTANCE(PREFIX, T, Host, Mpi)                                                \
  CONJURE_CHOICE_INSTANCE(PREFIX, T, Host, Mpi)                                                \
  PREFIX template std::unique_ptr<Engine<T>> make_gathering_engine(const Mpi&, const Options&, \
                                                                   const SolverRankMaker<T>&);
// NOLINTEND(bugprone-macro-parentheses)

#if defined(CONJURE_COMPILED_CUDA) && defined(__CUDACC__)
#include "conjure/runtime/compiled/cuda_instances.cuh"
#endif

#ifdef CONJURE_COMPILED_MPI

namespace conjure::detail {

CONJURE_MPI_INSTANCES(extern, double)
CONJURE_MPI_INSTANCES(extern, float)

#ifdef CONJURE_COMPILED_CUDA
CONJURE_CHOICE_INSTANCE(extern, double, Cuda, Mpi)
CONJURE_CHOICE_INSTANCE(extern, float, Cuda, Mpi)
#ifdef __CUDACC__
CONJURE_ENGINE_INSTANCE(extern, double, Cuda, Mpi)
CONJURE_ENGINE_INSTANCE(extern, float, Cuda, Mpi)
#endif
#endif

}  // namespace conjure::detail

#endif
