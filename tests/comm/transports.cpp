// Each real transport. One that this machine should have must work; the others are skipped, each in a CTest
// test of its own.
#include "cli/problems.hpp"
#include "conjure/comm/transports/cuda_aware.hpp"
#include "support/ranks.hpp"

namespace test {
namespace {

/// Multigrid has halos of many sizes, and GMRES long sums.
void check_transport(const std::string& halo) {
  const Coo a =
      conjure::Csr(example::assemble<Real>(conjure::Host(1), {example::Problem::Kind::diffusion3d, 24}))
          .entries();
  const Values answer = Random(1).vector<Real>(a.rows);
  const auto product = reference_product(a, answer);
  on_ranks(2, [&](const Mpi& comm) {
    const conjure::Rows rows = conjure::even_share(comm, a.rows);
    const Values b = part_of({product.begin(), product.end()}, rows);
    for (const char* method : {"cg", "gmres", "pipecg"}) {
      MpiSolver solver(
          comm, conjure::Options(conjure::detail::text(
                    "-solver_ranks all -pc_type amg -pc_amg_collect 1 -halo ", halo, " -ksp_type ", method)));
      for (int assembly = 0; assembly < 2; ++assembly) {
        solver.assemble(rows_of(a, rows));
        Values x(b.size());
        CHECK(solver.solve(b, x).converged);
        CHECK(largest_difference(x, part_of(answer, rows)) < 1e-5);
      }
      CHECK_THAT(solver.description(), says("transport " + (is_host ? "host" : halo)));
    }

    // One rank drops its solver, as when it unwinds, while the other keeps its own.
    std::optional<MpiSolver> solver(std::in_place, comm, conjure::Options("-solver_ranks all -halo " + halo));
    solver->assemble(rows_of(a, rows));
    if (comm.rank() == 0) solver.reset();
    CHECK(comm.least(comm.rank()) == 0);
  });
}

}  // namespace

#ifdef __CUDACC__

TEST_CASE("halos go through the host", "[.][host]") { check_transport("host"); }
TEST_CASE("halos go through CUDA IPC", "[.][ipc]") { check_transport("ipc"); }

TEST_CASE("a halo that is larger than an inbox goes in rounds", "[.][ipc]") {
  on_ranks(2, [&](const Mpi& comm) {
    const Index half = 600'000;
    Coo own{2 * half, 2 * half};
    const Index first = comm.rank() * half;
    for (Index i = 0; i < half; ++i) own.add(first + i, half - first + (comm.rank() == 0 ? i : i / 3), 1);
    MpiSolver solver(comm, conjure::Options("-solver_ranks all -halo ipc"));
    solver.assemble(own);
    Values x(at(half));
    std::iota(x.begin(), x.end(), static_cast<Real>(first));
    Values y(x.size());
    solver.apply(x, y);
    CHECK((y == Values(own.column_indices.begin(), own.column_indices.end())));
  });
}

TEST_CASE("writes that never arrive are waited for once", "[.][lost]") {
  using conjure::detail::IpcTransport;
  on_ranks(2, [&](const Mpi& comm) {
    const conjure::Cuda gpu;
    {
      IpcTransport ipc(gpu, comm, IpcTransport::peers_among(comm), 2);
      ipc.connect(comm);
      const cudaHostFn_t stall = [](void* /*data*/) { sleep(3); };
      if (comm.rank() == 1) cudaLaunchHostFunc(gpu.stream(), stall, nullptr);
      CHECK_THROWS_WITH(ipc.greet(comm), says("did not arrive in 2 s"));
    }
    MpiSolver forced(comm, conjure::Options("-solver_ranks all -halo ipc"));
    const Coo own = rows_of(tridiagonal(), conjure::even_share(comm, 3));
    CHECK_THROWS_WITH(forced.assemble(own), says("did not arrive"));
    MpiSolver free(comm, conjure::Options("-solver_ranks all"));
    free.assemble(own);
    CHECK_THAT(free.description(), says("transport host"));
  });
}

TEST_CASE("halos go through a CUDA-aware MPI", "[.][mpi]") {
  if (conjure::detail::cuda_aware() != conjure::detail::CudaAware::yes)
    return skip("an MPI that says that it is CUDA-aware");
  check_transport("mpi");
}

TEST_CASE("halos go through NCCL", "[.][nccl]") {
#ifdef CONJURE_WITH_NCCL
  const std::vector<std::uint64_t> own = conjure::Cuda::identities();
  const std::vector<std::uint64_t> first = world().all_gather(own.front());
  // With its own NCCL_HOSTID, each rank counts as a node.
  if (own.size() < 2 && first.back() == first[first.size() - 2] && std::getenv("NCCL_HOSTID") == nullptr)
    return skip("a second GPU");
  check_transport("nccl");
#else
  skip("NCCL");
#endif
}

#else

TEST_CASE("the host has one transport under two names, and refuses those for GPUs") {
  check_transport("mpi");
  for (const std::string halo : {"ipc", "nccl"}) {
    MpiSolver solver(world(), conjure::Options("-halo " + halo));
    CHECK_THROWS_WITH(solver.assemble(rows_of(tridiagonal(), conjure::even_share(world(), 3))),
                      says("-halo " + halo));
  }
}

#endif

}  // namespace test
