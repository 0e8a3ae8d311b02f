// The choice of a transport for GPUs, with made-up clusters and transports.
#include <conjure/comm/transports/choice.hpp>
#include <conjure/comm/transports/nccl_network.hpp>
#include <conjure/comm/transports/proof.hpp>
#include <set>

#include "support/environment.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

using conjure::Halo;
using conjure::detail::Cluster;
using conjure::detail::CudaAware;
using conjure::detail::Parcel;

enum class Fault : std::uint8_t { none, drops_halo, drops_sum, stalls };

class FaultyTransport final : public conjure::detail::Transport {
 public:
  FaultyTransport(const char* name, Fault fault)
      : name_(name), fault_(fault), sound_(conjure::Host(1), world()) {}

  const char* name() const override { return name_; }
  double* totals() const override { return sound_.totals(); }
  void begin_halo(const Parcel& parcel) override { sound_.begin_halo(parcel); }
  void begin_sum(int count) override { sound_.begin_sum(count); }

  void end_halo(const Parcel& parcel) override {
    sound_.end_halo(parcel);
    if (fault_ == Fault::drops_halo) *parcel.target(parcel.routes.receives.back()) ^= 1;
  }

  void end_sum() override {
    sound_.end_sum();
    if (fault_ == Fault::drops_sum) totals()[1] = -1;
    if (fault_ == Fault::stalls) throw Error("no answer");
  }

 private:
  const char* name_;
  Fault fault_;
  conjure::detail::HostTransport sound_;
};

/// The transports that were tried, of which the last was taken, and then the reason.
std::string chosen(const Cluster& cluster, const std::set<std::string>& broken = {}) {
  static constexpr const char* names[] = {"auto", "host", "ipc", "mpi", "nccl"};
  std::string tried;
  const auto found = conjure::detail::choose_transport(cluster, [&](Halo halo) {
    const char* name = names[static_cast<int>(halo)];
    tried += conjure::detail::text(name, " ");
    if (halo == Halo::ipc && broken.contains("writes")) throw conjure::detail::LostWrites("writes are lost");
    if (broken.contains(name)) throw conjure::detail::AgreedError(conjure::detail::text(name, " is broken"));
    return std::make_shared<FaultyTransport>(name, Fault::none);
  });
  return conjure::detail::text(tried, "-> ", found.transport->name(), ": ", found.reason);
}

}  // namespace

TEST_CASE("-halo auto takes the next transport where one fails, and none that would hang") {
  const Cluster nodes{.several_nodes = true, .cuda_aware = CudaAware::yes};
  CHECK(chosen({}).starts_with("ipc -> ipc"));
  CHECK(chosen({}, {"ipc"}).starts_with("ipc nccl -> nccl"));
  CHECK(chosen({.shares_gpu = true, .takes_turns = true}).starts_with("host -> host"));
  CHECK(chosen({.shares_gpu = true}, {"ipc"}).starts_with("ipc host -> host"));
  CHECK(chosen(nodes).starts_with("nccl -> nccl"));
  CHECK_THAT(chosen(nodes, {"nccl"}), says("nccl mpi -> mpi") && says("nccl is broken"));
  CHECK(chosen(nodes, {"nccl", "mpi", "ipc"}).starts_with("nccl mpi ipc host -> host"));
  CHECK_THAT(chosen({.several_nodes = true, .cuda_aware = CudaAware::unknown}, {"nccl"}),
             says("nccl ipc -> ipc") && says("-halo mpi would try it"));

  Cluster near = nodes;
  near.has_neighbours = true;
  CHECK(chosen(near).starts_with("ipc nccl -> nccl"));
  CHECK(chosen(near, {"nccl", "mpi"}).starts_with("ipc nccl mpi -> ipc"));
  CHECK(chosen(near, {"ipc"}).starts_with("ipc nccl -> nccl"));
  CHECK(chosen(near, {"ipc", "nccl"}).starts_with("ipc nccl mpi -> mpi"));
  CHECK(chosen(near, {"writes"}).starts_with("ipc host -> host"));
  near.confined = true;
  CHECK(chosen(near, {"ipc"}).starts_with("ipc host -> host"));
  near.confined = false;
  near.shuns_peers = true;
  CHECK(chosen(near).starts_with("nccl -> nccl"));
  CHECK(chosen(near, {"nccl"}).starts_with("nccl host -> host"));
}

TEST_CASE("the rest of a job crowds the GPUs only where it must share them") {
  using conjure::detail::crowds_gpus;
  CHECK(crowds_gpus({0, 8}, 4, 4));
  CHECK_FALSE(crowds_gpus({0, 4}, 2, 4));
  CHECK_FALSE(crowds_gpus({0, 64}, 64, 4));
  CHECK_FALSE(crowds_gpus({}, 2, 1));
}

TEST_CASE("NCCL has a plug-in for the network only if one can be loaded") {
  const auto has = [](const Variables& variables, const std::string& installed) {
    return conjure::detail::has_network_plugin(environment_of(variables),
                                               [&](const std::string& name) { return name == installed; });
  };
  CHECK(has({}, "libnccl-net.so"));
  CHECK_FALSE(has({}, "libnccl-net-ofi.so"));
  CHECK_FALSE(has({{"NCCL_NET_PLUGIN", "None"}}, "libnccl-net.so"));
  CHECK_FALSE(has({{"NCCL_NET_PLUGIN", "ofi"}}, ""));
  CHECK(has({{"NCCL_NET_PLUGIN", "spcx,ofi"}}, "libnccl-net-ofi.so"));
  CHECK(has({{"NCCL_NET_PLUGIN", "/opt/net.so"}}, "/opt/net.so"));
}

TEST_CASE("a transport that fails its proof on one rank is refused on all") {
  const int ranks = world().size();
  const int rank = world().rank();
  conjure::detail::Routes ring;
  ring.sends = {{(rank + 1) % ranks, 0, 3 + rank}};
  ring.receives = {{(rank + ranks - 1) % ranks, 0, 3 + (rank + ranks - 1) % ranks}};
  const auto prove = [&](Fault fault) {
    FaultyTransport transport("made-up", rank == ranks - 1 ? fault : Fault::none);
    conjure::detail::prove(conjure::Host(1), conjure::detail::AnyComm(world()), transport, ring);
  };
  CHECK_NOTHROW(prove(Fault::none));
  CHECK_THROWS_WITH(prove(Fault::drops_halo), says("-halo made-up") && says("wrong values"));
  CHECK_THROWS_WITH(prove(Fault::drops_sum), says("a sum was wrong"));
  CHECK_THROWS_WITH(prove(Fault::stalls), says("no answer"));
}

TEST_CASE("each family of MPI is asked about CUDA in the way that is safe for it") {
  int asked = 0;
  const auto aware = [&](const std::string& library, std::optional<bool> answer,
                         const Variables& variables = {}) {
    return conjure::detail::cuda_aware(library, environment_of(variables), [&] {
      ++asked;
      return answer;
    });
  };
  const std::string cray = "MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)";
  CHECK(aware("MPICH Version:\t3.4.3", true) == CudaAware::unknown);
  CHECK(aware(cray, true) == CudaAware::no);
  CHECK(aware(cray, false, {{"MPICH_GPU_SUPPORT_ENABLED", "1"}}) == CudaAware::yes);
  CHECK(aware("MVAPICH2 Version      :\t2.3.7", false) == CudaAware::unknown);
  CHECK(aware("MVAPICH2 Version      :\t2.3.7", false, {{"MV2_USE_CUDA", "1"}}) == CudaAware::yes);
  CHECK(aware("Intel(R) MPI Library 2021.9 for Linux* OS", false) == CudaAware::unknown);
  CHECK(asked == 0);
  CHECK(aware("MPICH Version:\t4.0.2", true) == CudaAware::yes);
  CHECK(aware("Open MPI v4.1.4, package: Debian OpenMPI", true) == CudaAware::unknown);
  CHECK(aware("Open MPI v4.1.4, package: Debian OpenMPI", false) == CudaAware::no);
  CHECK(aware("Open MPI v5.0.3", true) == CudaAware::unknown);
  CHECK(aware("Open MPI v5.0.3", true, {{"OMPI_MCA_pml", "ob1"}}) == CudaAware::yes);
  CHECK(aware("Open MPI v10.4.0.03rtm0, package: IBM Spectrum MPI", true, {{"OMPI_MCA_pml", "ob1"}}) ==
        CudaAware::unknown);
  CHECK(aware("MPICH Version:\t4.2.0\nMPICH Device:\tch4:ucx", true) == CudaAware::unknown);
  CHECK(aware("Open MPI v5.0.3", std::nullopt) == CudaAware::unknown);
}

}  // namespace test
