# A user's project in C and Fortran. test_package.py copies it out of the checkout, and adds the programs of the docs.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES ${LANGUAGES})

if(VIA STREQUAL "find_package")
  find_package(conjure ${WANTED_VERSION} REQUIRED)
else()
  include(FetchContent)
  FetchContent_Declare(conjure SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(conjure)
endif()
conjure_add_bindings(${BINDINGS})

add_executable(c_page EXCLUDE_FROM_ALL page.c)
target_link_libraries(c_page PRIVATE conjure::c)

add_executable(any_space EXCLUDE_FROM_ALL ../consumer/any_space.cpp)
target_link_libraries(any_space PRIVATE conjure::compiled)

if(TARGET conjure::fortran)
  add_executable(fortran_page EXCLUDE_FROM_ALL page.f90)
  target_link_libraries(fortran_page PRIVATE conjure::fortran)
endif()
