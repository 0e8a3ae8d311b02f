// The C interface with arrays on the GPU, alone or on several ranks. It needs the CUDA runtime, but not nvcc.
#include <cuda_runtime_api.h>

#include "system.h"

static void copy(System* to, const System* from) {
  const cudaError_t status = cudaMemcpy(to, from, sizeof *to, cudaMemcpyDefault);
  check(status == cudaSuccess, "cudaMemcpy", cudaGetErrorString(status), __LINE__);
}

static void solves_every_form(System* on_gpu) {
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, with_mpi ? "-solver_ranks all" : ""));
  CHECK(conjure_uses_gpu(solver));
  for (int form = 0; form < forms; ++form) {
    for (int base = 0; base <= 1; ++base) {
      System s = make_system(base);
      copy(on_gpu, &s);
      SUCCEEDS(assemble(solver, form, &s, on_gpu, base));
      SUCCEEDS(conjure_solve(solver, on_gpu->b, on_gpu->x));
      copy(&s, on_gpu);
      CHECK(is_solved(&s, 1));
      double_values(&s);
      copy(on_gpu, &s);
      SUCCEEDS(conjure_update_values(solver, on_gpu->values));
      SUCCEEDS(conjure_solve(solver, on_gpu->b, s.x));  // one on each side
      CHECK(is_solved(&s, 0.5));
    }
  }
  conjure_destroy(solver);
}

/// The copies that bring the system are only queued, on a stream that the default one does not wait for.
static void works_on_a_stream(System* on_gpu) {
  cudaStream_t stream = NULL;
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, with_mpi ? "-solver_ranks all" : ""));
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  SUCCEEDS(conjure_set_stream(solver, stream));
  System s = make_system(0);
  CHECK(cudaMemcpyAsync(on_gpu, &s, sizeof s, cudaMemcpyDefault, stream) == cudaSuccess);
  SUCCEEDS(assemble(solver, csr32, &s, on_gpu, 0));
  SUCCEEDS(conjure_solve(solver, on_gpu->b, on_gpu->x));
  copy(&s, on_gpu);
  CHECK(is_solved(&s, 1));
  double eigenvalue = 0;
  SUCCEEDS(conjure_set_stream(solver, NULL));
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  SUCCEEDS(conjure_eigenpairs(solver, 1, CONJURE_SMALLEST, 0, 0, 0, on_gpu->x, &eigenvalue, NULL));
  CHECK(fabs(eigenvalue - 8 + 6 * cos(acos(-1) / (n + 1))) < 1e-9);
  conjure_destroy(solver);
}

static void refuses(System* on_gpu, const char* options, const char* words) {
  System s = make_system(0);
  copy(on_gpu, &s);
  conjure_solver* solver = NULL;
  SUCCEEDS(create(&solver, options));
  for (int form = 0; form < forms; ++form) FAILS(assemble(solver, form, &s, on_gpu, 0), words);
  SUCCEEDS(assemble(solver, csr32, &s, &s, 0));
  FAILS(conjure_update_values(solver, on_gpu->values), words);
  FAILS(conjure_solve(solver, s.b, on_gpu->x), words);
  SUCCEEDS(conjure_solve(solver, s.b, s.x));
  CHECK(is_solved(&s, 1));
  conjure_destroy(solver);
}

int main(int argc, char** argv) {
  (void)argv;
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    puts("skipped for want of a GPU");
    return 77;
  }
  start(argc);
  void* on_gpu = NULL;
  check(cudaMalloc(&on_gpu, sizeof(System)) == cudaSuccess, "cudaMalloc", "", __LINE__);
  solves_every_form(on_gpu);
  works_on_a_stream(on_gpu);
  refuses(on_gpu, "-space host", "need -space cuda");
  if (ranks > 1) refuses(on_gpu, "-space cuda -solver_ranks 1", "use -solver_ranks all");
  cudaFree(on_gpu);
  finish();
  puts("passed");
  return 0;
}
