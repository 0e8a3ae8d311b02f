cmake_minimum_required(VERSION 3.25)
project(conjure VERSION 0.1.0 DESCRIPTION "Fused sparse linear solvers for GPUs" LANGUAGES CXX)

option(CONJURE_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CONJURE_TESTS "Build the tests, which also need the examples" ${PROJECT_IS_TOP_LEVEL})
option(CONJURE_CUDA "Build their GPU parts if nvcc is found" ON)
option(CONJURE_WERROR "Treat their warnings as errors" OFF)
option(CONJURE_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)

add_library(conjure INTERFACE)
add_library(conjure::conjure ALIAS conjure)
target_compile_features(conjure INTERFACE cxx_std_20)
target_include_directories(conjure INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_library(conjure_cuda INTERFACE)
add_library(conjure::cuda ALIAS conjure_cuda)
set_target_properties(conjure_cuda PROPERTIES EXPORT_NAME cuda)
target_link_libraries(conjure_cuda INTERFACE conjure)
# CMake 3.25 does not know the feature cuda_std_20.
target_compile_options(conjure_cuda INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)

# What depends on the consumer's machine is looked for there, so the installed package runs this text too.
set(find_dependencies [[
  find_package(OpenMP QUIET COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${core} INTERFACE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)
    target_compile_options(${core} INTERFACE $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>>)
  endif()
]])
set(core conjure)
cmake_language(EVAL CODE "${find_dependencies}")

if(CONJURE_INSTALL)
  include(CMakePackageConfigHelpers)
  set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/conjure)
  file(CONFIGURE OUTPUT conjure-config.cmake @ONLY CONTENT [[
if(NOT TARGET conjure::conjure)
  include("${CMAKE_CURRENT_LIST_DIR}/conjure-targets.cmake")
  block()
  set(core conjure::conjure)
@find_dependencies@  endblock()
endif()
foreach(component IN LISTS conjure_FIND_COMPONENTS)
  if(conjure_FIND_REQUIRED_${component} AND NOT TARGET conjure::${component})
    set(conjure_FOUND FALSE)
    set(conjure_NOT_FOUND_MESSAGE "conjure has no component '${component}' on this machine")
  endif()
endforeach()
]])
  # Later releases keep programs working, so any newer version will do.
  write_basic_package_version_file(conjure-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
  install(DIRECTORY include/conjure TYPE INCLUDE)
  install(TARGETS conjure conjure_cuda EXPORT conjure-targets)
  install(EXPORT conjure-targets NAMESPACE conjure:: DESTINATION ${package_folder})
  install(FILES ${PROJECT_BINARY_DIR}/conjure-config.cmake ${PROJECT_BINARY_DIR}/conjure-config-version.cmake
          DESTINATION ${package_folder})
endif()

if(NOT CONJURE_EXAMPLES AND NOT CONJURE_TESTS)
  return()
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(with_cuda OFF)
if(CONJURE_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      execute_process(COMMAND nvidia-smi -L RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
      set(architectures 90)
      if(no_gpu EQUAL 0)
        set(architectures native)
      endif()
      set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "")
    endif()
    enable_language(CUDA)
    set(with_cuda ON)
  endif()
endif()

set(warnings -Wall -Wextra -Wshadow -Wconversion $<$<BOOL:${CONJURE_WERROR}>:-Werror>)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra;$<$<BOOL:${CONJURE_WERROR}>:-Werror=all-warnings>>")

add_subdirectory(examples)
add_subdirectory(benchmarks)
if(CONJURE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
