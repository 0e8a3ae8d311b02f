// Which transport `-halo auto` takes for GPUs. It follows from facts that all ranks share, never from timing.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "conjure/comm/mpi_transport.hpp"
#include "conjure/comm/transports/cuda_aware.hpp"

namespace conjure::detail {

/// Of the solver ranks.
struct Cluster {
  bool several_nodes = false;
  bool has_neighbours = false;  // some node has several
  bool shares_gpu = false;      // some GPU serves several
  bool takes_turns = false;     // without MPS, with one of them or with the rest of the job
  bool confined = false;        // neighbours may not open the same GPUs
  bool shuns_peers = false;     // as NCCL_P2P_DISABLE asks
  CudaAware cuda_aware = CudaAware::no;
};

/// A GPU has mapped another's memory, but what it writes there does not arrive.
class LostWrites : public AgreedError {
 public:
  using AgreedError::AgreedError;
};

/// Whether the job's other ranks on a node, whose solvers are out of sight, must share a GPU with these.
inline bool crowds_gpus(JobOnNode job, int served_ranks, int gpus) {
  return job.ranks > served_ranks && job.ranks > gpus;
}

struct ChosenTransport {
  std::shared_ptr<Transport> transport;
  std::string reason;
};

/// `open` starts and proves a transport, or throws on all ranks.
CONJURE_COLD inline ChosenTransport choose_transport(
    const Cluster& cluster, const std::function<std::shared_ptr<Transport>(Halo)>& open) {
  // Each transfer between their GPU's contexts would wait for a turn.
  if (cluster.takes_turns) return {open(Halo::host), "ranks of the job take turns on a GPU"};
  std::string refusals;
  bool loses_writes = false;
  std::map<Halo, std::shared_ptr<Transport>> tried;
  const auto works = [&](Halo halo) {
    const auto [found, is_new] = tried.try_emplace(halo);
    try {
      if (is_new) found->second = open(halo);
    } catch (const AgreedError& refusal) {
      loses_writes = loses_writes || dynamic_cast<const LostWrites*>(&refusal) != nullptr;
      refusals += text("; ", refusal.what());
    }
    return found->second != nullptr;
  };
  const auto take = [&](Halo halo, const char* reason) {
    return ChosenTransport{tried[halo], reason + refusals};
  };
  // A CUDA-aware MPI would write to its peers all the same.
  if (cluster.has_neighbours && cluster.shuns_peers) {
    if (!cluster.shares_gpu && !cluster.confined && works(Halo::nccl))
      return take(Halo::nccl, "NCCL_P2P_DISABLE is set");
    return {open(Halo::host), "NCCL_P2P_DISABLE is set" + refusals};
  }
  // Where writes get lost, or a cgroup for each rank breaks CUDA IPC, our own use of it fails soon, but NCCL
  // and MPI would hang or abort. A pair that only lacks peer access is no trouble for those.
  if (cluster.has_neighbours && !works(Halo::ipc) && (loses_writes || cluster.confined))
    return {open(Halo::host), text("the ranks of a node cannot reach each other's GPUs",
                                   cluster.confined ? "; let each see them all" : "", refusals)};
  if (!cluster.several_nodes && works(Halo::ipc)) return take(Halo::ipc, "all solver ranks are on one node");
  if (!cluster.shares_gpu && works(Halo::nccl)) return take(Halo::nccl, "each solver rank has a GPU");
  if (cluster.cuda_aware == CudaAware::unknown)
    refusals += "; this MPI does not say whether it is CUDA-aware, but -halo mpi would try it";
  if (cluster.cuda_aware == CudaAware::yes && works(Halo::mpi)) return take(Halo::mpi, "MPI is CUDA-aware");
  if (works(Halo::ipc)) return take(Halo::ipc, "no transport joins the GPUs of different nodes");
  return {open(Halo::host), "no other works" + refusals};
}

}  // namespace conjure::detail
