// A graph that is built node by node. Capturing a stream would fail whenever another thread synchronises the
// device, and would make that call fail too.
#pragma once

#include <cuda_runtime.h>

#include "conjure/core/types.hpp"
#include "conjure/space/cuda/runtime.cuh"

namespace conjure::detail {

/// Each node follows the one before. Its device must be current.
class ChainGraph {
 public:
  ChainGraph() {
    cudaGraph_t graph = nullptr;
    check_cuda(cudaGraphCreate(&graph, 0), "recording a graph");
    graph_.reset(graph);
  }

  void launch(const void* kernel, const cudaLaunchConfig_t& config, void** arguments) {
    const cudaKernelNodeParams node{const_cast<void*>(kernel),
                                    config.gridDim,
                                    config.blockDim,
                                    static_cast<unsigned>(config.dynamicSmemBytes),
                                    arguments,
                                    nullptr};
    append(cudaGraphAddKernelNode, &node);
  }

  void copy(void* to, const void* from, Index bytes) {
    append(cudaGraphAddMemcpyNode1D, to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault);
  }

  void fill_bytes(void* to, int byte, Index bytes) {
    const cudaMemsetParams node{to, 0, static_cast<unsigned>(byte), 1, static_cast<std::size_t>(bytes), 1};
    append(cudaGraphAddMemsetNode, &node);
  }

  /// The caller owns the result.
  cudaGraphExec_t instantiate() const {
    cudaGraphExec_t ready = nullptr;
    check_cuda(cudaGraphInstantiate(&ready, graph_.get(), 0), "building a graph");
    return ready;
  }

 private:
  template <class Add, class... Arguments>
  void append(const Add& add, Arguments... arguments) {
    cudaGraphNode_t before = last_;
    const bool is_first = before == nullptr;
    check_cuda(add(&last_, graph_.get(), is_first ? nullptr : &before, is_first ? 0 : 1, arguments...),
               "recording a graph");
  }

  CudaOwner<cudaGraph_t, cudaGraphDestroy> graph_;
  cudaGraphNode_t last_ = nullptr;
};

}  // namespace conjure::detail
