// A PETSc that is built with CUDA.
#pragma once

#include <petscdevice.h>

#include "support.hpp"

namespace test {

/// False if there is no such PETSc, or no GPU. Unless all ranks solve, the arrays must pass through the host.
inline bool run_gpu_cases([[maybe_unused]] bool all_solve) {
#ifdef PETSC_HAVE_CUDA
  if (!error_of([] { return PetscDeviceInitialize(PETSC_DEVICE_CUDA); }).empty()) return false;
  const System system({.side = 40, .type = MATAIJCUSPARSE, .wind = 1});
  for (const char* flags :
       {"-ksp_type conjure ", "-ksp_type gmres -pc_type conjure ", "-ksp_type preonly -pc_type conjure "}) {
    const Solve own(system, "-ksp_rtol 1e-9 " + (flags + added_flags));
    for (int step = 0; step < 3; ++step) {
      must(MatScale(system.a, 2));  // on the GPU, like the next
      must(VecScale(system.b, 3));
      own.run();
      PetscOffloadMask valid{};
      must(VecGetOffloadMask(own.x, &valid));
      EXPECT(!all_solve || valid == PETSC_OFFLOAD_GPU);
      EXPECT(has_solved(own, system.a));
    }
    EXPECT(own.shows(all_solve ? "PETSc on the GPU: patterns 1, updates of values 2"
                               : "PETSc: patterns 1, updates of values 2"));
    own.run_transposed();
    EXPECT(has_solved(own, system.a, true));
  }
  const Solve own(system, ours());
  must(MatScale(system.a, NAN));
  own.run();
  EXPECT(own.reason() == KSP_DIVERGED_NANORINF);
  return true;
#else
  return false;
#endif
}

}  // namespace test
