// Finds out what the GPUs of the solver ranks have, and starts a transport for them.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "conjure/comm/transports/choice.hpp"
#include "conjure/comm/transports/ipc.cuh"
#include "conjure/comm/transports/nccl.cuh"
#include "conjure/comm/transports/proof.hpp"

namespace conjure::detail {

template <>
struct Transports<Cuda> {
  CONJURE_COLD static std::shared_ptr<Transport> make(const Cuda& gpu, const Mpi& comm, const Routes& routes,
                                                      Halo halo, int served) {
    const BookedAs booked(gpu.ledger(), Purpose::halo);
    const Survey found = survey(gpu, comm, served);
    const auto open = [&](Halo kind) {
      std::shared_ptr<Transport> made = start(gpu, comm, kind, found, halo == Halo::automatic);
      prove(gpu, AnyComm(comm), *made, routes);
      return made;
    };
    const ChosenTransport chosen = halo == Halo::automatic && comm.size() > 1
                                       ? choose_transport(found.cluster, open)
                                       : ChosenTransport{open(halo), ""};
    if (comm.size() > 1) {
      gpu.while_waiting([weak = std::weak_ptr(std::static_pointer_cast<GpuTransport>(chosen.transport))] {
        const std::shared_ptr<GpuTransport> transport = weak.lock();
        if (transport) transport->check_transfers();
        keep_mpi_going();
      });
    }
    return std::make_shared<CountedTransport>(chosen.transport, gpu.ledger(), chosen.reason);
  }

 private:
  struct Survey {
    Cluster cluster;
    int sharing;  // the ranks on this one's GPU
  };

  /// A bit for each GPU of the node that this process may open, whatever CUDA_VISIBLE_DEVICES shows of them.
  static std::uint64_t permitted_gpus() {
    std::uint64_t mask = 0;
    for (unsigned minor = 0; minor < 64; ++minor)
      mask |= std::uint64_t{access(text("/dev/nvidia", minor).c_str(), R_OK | W_OK) == 0} << minor;
    return mask;
  }

  static Survey survey(const Cuda& gpu, const Mpi& comm, int served) {
    std::vector<std::uint64_t> visible;
    comm.agree([&] { visible = Cuda::identities(); });
    const std::uint64_t identity = visible[static_cast<std::size_t>(gpu.device())];
    const Mpi node = comm.node();
    const std::vector<std::uint64_t> near = node.all_gather(identity);
    const std::vector<std::uint64_t> all = comm.all_gather(identity);
    const auto sharing = static_cast<int>(std::count(all.begin(), all.end(), identity));
    const auto is_hidden = [&](std::uint64_t other) {
      return std::count(visible.begin(), visible.end(), other) == 0;
    };
    const bool hides_gpus = AnyComm(node).any(std::ranges::any_of(near, is_hidden));
    const std::uint64_t permitted = hides_gpus ? permitted_gpus() : 0;
    const bool confined = std::ranges::count(node.all_gather(permitted), permitted) < node.size();
    const int gpus = greater(static_cast<int>(visible.size()), std::popcount(permitted));
    const bool crowded = sharing > 1 || crowds_gpus(job_on_node(), greater(served, node.size()), gpus);
    const AnyComm ranks(comm);
    return {{.several_nodes = node.size() < comm.size(),
             .has_neighbours = ranks.any(node.size() > 1),
             .shares_gpu = ranks.any(sharing > 1),
             .takes_turns = ranks.any(crowded && !gpu.under_mps()),
             .confined = ranks.any(confined),
             .shuns_peers = ranks.any(number_in(process_environment, "NCCL_P2P_DISABLE").value_or(0) != 0),
             .cuda_aware = static_cast<CudaAware>(comm.least(static_cast<Index>(cuda_aware())))},
            sharing};
  }

  static std::shared_ptr<Transport> start(const Cuda& gpu, const Mpi& comm, Halo halo, const Survey& found,
                                          [[maybe_unused]] bool automatic) {
    if (halo == Halo::nccl) {
#ifdef CONJURE_WITH_NCCL
      std::shared_ptr<NcclTransport> made;
      comm.agree([&] { made = std::make_shared<NcclTransport>(gpu); });
      made->connect(comm, automatic && found.cluster.several_nodes);
      return made;
#else
      throw AgreedError("-halo nccl needs a program that links conjure::nccl");
#endif
    }
    if (halo == Halo::mpi && found.cluster.cuda_aware == CudaAware::no)
      throw AgreedError("-halo mpi needs a CUDA-aware MPI, and this one says that it is not");
    const Mpi duplicate(comm.handle());
    if (halo == Halo::ipc) {
      const Mpi near = IpcTransport::peers_among(comm);
      std::shared_ptr<IpcTransport> made;
      comm.agree([&] { made = std::make_shared<IpcTransport>(gpu, duplicate, near, found.sharing); });
      made->connect(comm);
      made->greet(comm);
      return made;
    }
    std::shared_ptr<Transport> made;
    comm.agree([&] { made = std::make_shared<CudaMpiTransport>(gpu, duplicate, halo == Halo::mpi); });
    return made;
  }
};

}  // namespace conjure::detail
