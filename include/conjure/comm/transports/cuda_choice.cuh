// Chooses among the transports for GPUs, from what is really there.
#pragma once

#include <algorithm>
#include <memory>

#include "conjure/comm/transports/cuda_mpi.cuh"
#include "conjure/comm/transports/nccl.cuh"

namespace conjure::detail {

template <>
struct Transports<Cuda> {
  static std::shared_ptr<Transport> make(const Cuda& gpu, const Mpi& comm, const HaloPlan& plan, Halo halo) {
    const BookedAs booked(gpu.ledger(), Purpose::halo);
    return std::make_shared<CountedTransport>(choose(gpu, comm, plan, halo), gpu.ledger(), plan);
  }

 private:
  static std::shared_ptr<Transport> choose(const Cuda& gpu, const Mpi& comm, const HaloPlan& plan,
                                           Halo halo) {
    if (halo != Halo::automatic) return open(gpu, comm, plan, halo);
    // NCCL needs a GPU for each rank. Ranks that share one take turns on it, and IPC's copies would wait for
    // a turn.
    auto devices = comm.all_gather(Cuda::identities()[gpu.device()]);
    std::sort(devices.begin(), devices.end());
    const bool shared = std::adjacent_find(devices.begin(), devices.end()) != devices.end();
    if (shared || comm.size() == 1) return open(gpu, comm, plan, Halo::host);
    for (const Halo candidate : {Halo::nccl, Halo::mpi, Halo::ipc}) {
      try {
        return open(gpu, comm, plan, candidate);
      } catch (const AgreedError&) {
        continue;
      }
    }
    return open(gpu, comm, plan, Halo::host);
  }

  static std::shared_ptr<Transport> open(const Cuda& gpu, const Mpi& comm, const HaloPlan& plan, Halo halo) {
    if (halo == Halo::nccl) {
#ifdef CONJURE_WITH_NCCL
      std::shared_ptr<NcclTransport> made;
      comm.agree([&] { made = std::make_shared<NcclTransport>(gpu, plan); });
      made->connect(comm);
      return made;
#else
      throw AgreedError("-halo nccl needs a program that links conjure::nccl");
#endif
    }
    std::shared_ptr<CudaMpiTransport> made;
    comm.agree([&] {
      if (halo == Halo::mpi && !mpi_is_cuda_aware())
        fail("-halo mpi needs a CUDA-aware MPI, and this one says that it is not");
      made = std::make_shared<CudaMpiTransport>(gpu, comm, plan, halo);
    });
    if (halo == Halo::ipc) made->connect(comm.all_gather(comm.node().all_gather(comm.rank()).front()));
    return made;
  }
};

}  // namespace conjure::detail
