// What only a real GPU can show.
#include <thrust/device_vector.h>

#include <thread>

#include "cli/problems.hpp"
#include "support/suite.hpp"

namespace test {

__global__ void write_late(Real* b) {
  for (const long long start = clock64(); clock64() - start < 20'000'000;) {
  }
  b[0] = b[2] = 1;
}

TEST_CASE("a view of Thrust's arrays solves on the caller's stream, without copying them") {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  {
    const thrust::device_vector<int> offsets{0, 2, 5, 7};
    const thrust::device_vector<int> columns{0, 1, 0, 1, 2, 1, 2};
    const thrust::device_vector<Real> values{2, -1, -1, 2, -1, -1, 2};
    thrust::device_vector<Real> b(3);
    thrust::device_vector<Real> x(3);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
    const conjure::Cuda gpu(stream);
    const Csr a = Csr::view(gpu, {3, 3, offsets, columns, values});
    CHECK(gpu.ledger().bytes() < 7 * Index{sizeof(Real)});
    conjure::Cg cg(a, conjure::Jacobi(a));
    write_late<<<1, 1, 0, stream>>>(b.data().get());
    CHECK(cg.solve(b, x).iterations == 2);
    check_close({x[0], x[1], x[2]}, {1, 1, 1});
    CHECK_THROWS_WITH(Solver().set_operator(a), says("another device or stream"));
  }
  cudaStreamDestroy(stream);
}

TEST_CASE("the host's array may change when an upload returns, however busy the stream is") {
  const conjure::Cuda gpu;
  const Index size = GENERATE(as<Index>{}, 3, 64, 65, 129, 1'000'000);
  Vector late(gpu, 3);
  Vector copy(gpu, size);
  Values source(at(size), 1);
  write_late<<<1, 1>>>(late.data());
  gpu.upload(copy.data(), source.data(), size * Index{sizeof(Real)});
  std::fill(source.begin(), source.end(), Real{2});
  CHECK((copy.to_host() == Values(at(size), 1)));
}

TEST_CASE("long copies of pageable memory arrive whole, before and after they go through pinned slots") {
  using Slots = conjure::detail::PinnedSlots;
  const conjure::Cuda gpu;
  gpu.set_host_threads(3);
  Vector late(gpu, 3);
  for (const Index bytes :
       {Slots::least_bytes, Slots::repaid_by + 8, Slots::least_bytes, 3 * Slots::least_bytes + 24}) {
    Values sent(at(bytes) / sizeof(Real));
    for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<Real>((i + at(bytes)) % 1'000'003);
    Vector copy(gpu, std::ssize(sent));
    write_late<<<1, 1>>>(late.data());
    gpu.upload(copy.data(), sent.data(), bytes);
    CHECK((copy.to_host() == sent));
  }
}

TEST_CASE("a program without code for the card is told the setting") {
  const conjure::Cuda gpu;
  const auto scope = gpu.make_current();
  CHECK_THROWS_WITH(conjure::detail::check_cuda(cudaErrorNoKernelImageForDevice, "launching"),
                    says("-DCMAKE_CUDA_ARCHITECTURES="));
}

TEST_CASE("a thread that had no current device has none afterwards") {
  std::optional<int> before = 0;
  std::optional<int> after = 0;
  std::thread([&] {
    before = conjure::Cuda::callers_device();
    solve(grid<Real>(30, 30, 1), Values(900, 1), "-ksp_type pipecg");
    solve(tridiagonal(), {1, 0, 1});
    after = conjure::Cuda::callers_device();
  }).join();
  CHECK_FALSE(before);
  CHECK_FALSE(after);
}

TEST_CASE("host arrays and devices that do not exist are named") {
  const conjure::Cuda gpu;
  const Csr a(gpu, tridiagonal());
  Values on_host(3);
  CHECK_THROWS_WITH(conjure::Cg(a).solve(Vector(gpu, 3), on_host), says("x is not in the memory"));
  const std::vector<int> offsets{0, 0};
  CHECK_THROWS_WITH(Csr::view(gpu, {1, 1, offsets}), says("needs arrays in its space"));
  CHECK_THROWS_WITH(conjure::Cuda(conjure::Cuda::device_count()), says("there is no CUDA device"));
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE(
    "the graph and the persistent kernel give the host's iterates, and the host does not wait for each") {
  using Kind = example::Problem::Kind;
  const auto [problem, driver] =
      GENERATE(table<example::Problem, std::string>({{{Kind::laplace2d, 701}, "persistent"},
                                                     {{Kind::diffusion3d, 53}, "persistent"},
                                                     {{Kind::laplace2d, 1801}, "graph"},
                                                     {{Kind::poisson3d, 149}, "graph"},
                                                     {{Kind::diffusion3d, 131}, "graph"}}));
  const conjure::Options options = jacobi_cg("-ksp_rtol 0 -ksp_max_it 37 -mat_type " + any_format());
  Solver solver(options);
  solver.assemble(example::assemble<Real>(solver.space(), problem));
  const Values b = Random(1).vector<Real>(solver.rows());
  const Vector own_b(solver.space(), b);
  Vector x(solver.space(), solver.rows());
  solver.set_up();
  const Index waits = solver.space().ledger().to_host.count;
  const Result result = solver.solve(own_b, x);
  CHECK(solver.space().ledger().to_host.count - waits < 12);
  if (driver == "graph" || solver.format() == "dia") CHECK_THAT(solver.description(), says(driver));

  const conjure::Host host;
  const conjure::Csr plain(example::assemble<Real>(host, problem));
  Values expected(b.size());
  const Result on_host =
      conjure::Cg(plain, conjure::Jacobi(plain)).solve(b, expected, {.rtol = 0, .max_iterations = 37});
  CHECK(result.iterations == 37);
  CHECK_THAT(result.residual_norm, WithinRel(on_host.residual_norm, 1e5 * epsilon));
  const Values got = x.to_host();
  std::transform(got.begin(), got.end(), expected.begin(), expected.begin(), std::minus<>());
  CHECK(two_norm(expected) < 1e4 * epsilon * two_norm(got));

  x.fill(0);
  solver.solve(own_b, x);
  CHECK((x.to_host() == got));
}

TEST_CASE("a graph does not outlive the arrays of a large preconditioning matrix") {
  const Space space;
  const Coo second =
      grid<Real>(700, 700, 2, [](Index i) { return 1 + static_cast<double>(i % 1001) / 1001; });
  const conjure::Dia a(space, second);
  conjure::Dia p(space, grid<Real>(700, 700, 0.5));
  const Vector b(space, a.rows(), 1);
  Vector x(space, a.rows());
  const auto history = [&](auto&& cg) {
    return cg.solve(b, x, conjure::Settings{.use_guess = false, .history = true}).history;
  };
  conjure::Cg cg(a, conjure::Chebyshev(p));
  const auto before = history(cg);
  p.update_values(second.values);
  CHECK(history(cg) != before);
  CHECK(history(cg) == history(conjure::Cg(a, conjure::Chebyshev(a))));
}

}  // namespace test
