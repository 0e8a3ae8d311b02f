# libconjureFoam.so, for the OpenFOAM whose environment is loaded. examples/openfoam/build chooses that one's MPI.

find_path(foam_sources OpenFOAM/lnInclude/lduMatrix.H NO_CACHE REQUIRED NO_DEFAULT_PATH
          PATHS $ENV{FOAM_SRC} $ENV{WM_PROJECT_DIR}/include/OpenFOAM-$ENV{FOAM_API}/src)
if(NOT TARGET conjure::mpi)
  message(FATAL_ERROR "the plug-in needs the headers and the library of OpenFOAM's MPI")
endif()
if(NOT "$ENV{WM_PRECISION_OPTION}" STREQUAL DP)
  message(FATAL_ERROR "the plug-in needs an OpenFOAM in double precision, not $ENV{WM_PRECISION_OPTION}")
endif()

conjure_add_bindings()
set(sources coupling.cpp field_solver.cpp flags.cpp plugin.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_library(conjureFoam MODULE ${sources})
set(folders OpenFOAM OSspecific/POSIX meshTools fileFormats surfMesh)
list(TRANSFORM folders REPLACE ".+" "${foam_sources}/\\0/lnInclude")
target_include_directories(conjureFoam SYSTEM PRIVATE ${folders})
target_compile_definitions(conjureFoam PRIVATE OPENFOAM=$ENV{FOAM_API} WM_DP WM_LABEL_SIZE=$ENV{WM_LABEL_SIZE} NoRepository)
target_link_directories(conjureFoam PRIVATE $ENV{FOAM_LIBBIN})
target_link_libraries(conjureFoam PRIVATE conjure::c meshTools OpenFOAM)
# OpenFOAM unloads it, while the threads of OpenMP and CUDA live on.
target_link_options(conjureFoam PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
# Each unit would spend most of its time on OpenFOAM's headers.
set_target_properties(conjureFoam PROPERTIES LIBRARY_OUTPUT_DIRECTORY $ENV{FOAM_USER_LIBBIN} UNITY_BUILD ON
                      UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
