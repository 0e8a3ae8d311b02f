# Extends a copy of the library as docs/architecture.md says to: with one file and one row for each new part.

# The copy of the table comes first on the include path. The row goes in after the first.
function(add_row table file row)
  set(source ${PROJECT_SOURCE_DIR}/include/conjure/${table})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REPLACE "\nnamespace conjure::detail {" "#include \"extension/${file}\"\n\nnamespace conjure::detail {" text "${text}")
  string(REGEX REPLACE "(Table<[A-Za-z]+Kind, +//\n[^\n]*\n)" "\\1${row},\n" text "${text}")
  file(CONFIGURE OUTPUT copy/conjure/${table} CONTENT "@text@" @ONLY)
endfunction()

add_row(precond/smoothers/table.hpp richardson.hpp RichardsonRow)
add_row(precond/multigrid/coarsening/table.hpp pairs.hpp PairCoarsening)
add_row(precond/registry/table.hpp twice.hpp TwiceRow)

add_suite(extension cpp FILES extension/parts.cpp DEFINE ${double} CONJURE_TEST_SPACE=conjure::Host LINK conjure::conjure)
target_include_directories(test_extension BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/copy)
