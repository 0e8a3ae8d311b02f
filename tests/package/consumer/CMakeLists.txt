# A user's project. test_package.py copies it out of the checkout, and adds readme.cpp.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(VIA STREQUAL "find_package")
  find_package(conjure ${WANTED_VERSION} REQUIRED)
elseif(VIA STREQUAL "FetchContent")
  include(FetchContent)
  FetchContent_Declare(conjure SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(conjure)
else()
  add_subdirectory(${CHECKOUT} conjure)
endif()

add_executable(readme readme.cpp)
target_link_libraries(readme PRIVATE conjure::conjure)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE conjure::conjure)

if(WITH_CUDA)
  enable_language(CUDA)
  add_executable(mixed host.cpp gpu.cu)
  target_compile_definitions(mixed PRIVATE WITH_CUDA)
  target_link_libraries(mixed PRIVATE conjure::cuda)
endif()
