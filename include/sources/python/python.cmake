# The compiled half of the Python package: one C++ file over the parts of conjure::compiled, without MPI.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

conjure_compiled_parts(parts ON OFF)
if(conjure_compiled_cuda IN_LIST parts)
  message(STATUS "conjure: the Python package will solve on GPUs and on the host")
else()
  message(STATUS "conjure: the Python package will solve on the host only")
endif()

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS "${CMAKE_CURRENT_LIST_DIR}/module.cpp")
target_compile_definitions(_core PRIVATE CONJURE_VERSION="${PROJECT_VERSION}")
target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow -Wconversion $<$<BOOL:${CONJURE_WERROR}>:-Werror>)
target_link_libraries(_core PRIVATE ${parts})
# The process may hold another CUDA runtime, or another conjure in the PETSc plug-in.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _core LIBRARY DESTINATION conjure)
