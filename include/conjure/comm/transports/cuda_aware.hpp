// Whether MPI takes pointers to a GPU's memory. One that does not would crash, and each family says it in its
// own way.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>

#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include "conjure/comm/placement/launcher.hpp"

namespace conjure::detail {

/// From the least to the most.
enum class CudaAware : std::uint8_t { no, unknown, yes };

/// `library` is what MPI_Get_library_version says, which need not be the MPI of the headers. `query` calls
/// MPIX_Query_cuda_support where the headers have it.
inline CudaAware cuda_aware(const std::string& library, const Environment& environment,
                            const std::function<std::optional<bool>()>& query) {
  const auto is = [&](const char* family) { return library.find(family) != std::string::npos; };
  const auto is_set = [&](const char* name) { return number_in(environment, name).value_or(0) > 0; };
  const std::size_t digit = library.find_first_of("0123456789");
  const long major = digit != std::string::npos ? std::strtol(library.c_str() + digit, nullptr, 10) : 0;
  const auto asked = [&](CudaAware if_so) {
    const std::optional<bool> answer = query();
    return !answer ? CudaAware::unknown : *answer ? if_so : CudaAware::no;
  };
  if (is("CRAY MPICH")) return is_set("MPICH_GPU_SUPPORT_ENABLED") ? CudaAware::yes : CudaAware::no;
  if (is("MVAPICH"))
    return is_set("MV2_USE_CUDA") || is_set("MVP_ENABLE_GPU") ? CudaAware::yes : CudaAware::unknown;
  // Spectrum MPI calls itself Open MPI 10, and needs a flag of its launcher.
  if (is("Spectrum") || (is("Open MPI") && major >= 10)) return CudaAware::unknown;
  // The answers of the next two say nothing of UCX, which may lack CUDA. Before version 5, Open MPI's is only
  // how it was built, and before version 4 MPICH's question can abort.
  if (is("Open MPI")) {
    const char* const layer = environment("OMPI_MCA_pml");
    const bool without_ucx = layer != nullptr && std::string(layer) == "ob1";
    return asked(major >= 5 && without_ucx ? CudaAware::yes : CudaAware::unknown);
  }
  if (library.starts_with("MPICH") && major >= 4)
    return asked(is("ch4:ucx") ? CudaAware::unknown : CudaAware::yes);
  return CudaAware::unknown;
}

inline CudaAware cuda_aware() {
  char library[MPI_MAX_LIBRARY_VERSION_STRING] = {};
  int length = 0;
  MPI_Get_library_version(library, &length);
  return cuda_aware(library, process_environment, []() -> std::optional<bool> {
#if defined(MPIX_CUDA_AWARE_SUPPORT) || \
    (defined(MPIX_GPU_SUPPORT_CUDA) && MPICH_NUMVERSION >= 40000000 && !defined(I_MPI_VERSION))
    return MPIX_Query_cuda_support() != 0;
#else
    return std::nullopt;
#endif
  });
}

}  // namespace conjure::detail
