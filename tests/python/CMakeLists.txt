if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  add_skipped_test(python "libraries without sanitizers")
  return()
endif()

# The wheel links the libraries of this build, as it would installed ones.
set(built "")
foreach(part host cuda)
  if(TARGET conjure_compiled_${part})
    string(APPEND built "set_property(GLOBAL PROPERTY CONJURE_INSTALLED_${part} \"$<TARGET_FILE:conjure_compiled_${part}>\")\n")
  endif()
endforeach()
if(with_cuda)
  string(APPEND built "set(CUDAToolkit_ROOT \"${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}\")\n")
endif()
file(GENERATE OUTPUT built.cmake CONTENT "${built}")

add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(python PROPERTIES TIMEOUT 900
                     ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CONJURE_WERROR=${CONJURE_WERROR}")
