# find_package(xpusan) gives:
#   xpusan_add_test(NAME name COMMAND program [arg...] [OPTIONS flag...] [WORKING_DIRECTORY dir])
#   xpusan::xpusan       the command
#   xpusan::annotations  xpusan.h
#   xpusan::xgraph       libxgraph.so and xgraph.h
if(TARGET xpusan::xpusan)
  return()
endif()

# The real path first: /lib is often a link to /usr/lib.
get_filename_component(_xpusan_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_xpusan_prefix "${_xpusan_prefix}/../../.." ABSOLUTE)

add_executable(xpusan::xpusan IMPORTED)
set_target_properties(xpusan::xpusan PROPERTIES IMPORTED_LOCATION "${_xpusan_prefix}/bin/xpusan")

add_library(xpusan::annotations INTERFACE IMPORTED)
add_library(xpusan::xgraph SHARED IMPORTED)
set_target_properties(xpusan::xgraph PROPERTIES IMPORTED_LOCATION "${_xpusan_prefix}/lib/libxgraph.so")
set_target_properties(xpusan::annotations xpusan::xgraph PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_xpusan_prefix}/include")
unset(_xpusan_prefix)

function(xpusan_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED test_NAME OR NOT DEFINED test_COMMAND OR DEFINED test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: xpusan_add_test(NAME name COMMAND program [arg...] [OPTIONS flag...] [WORKING_DIRECTORY dir])")
  endif()
  if(NOT DEFINED test_WORKING_DIRECTORY)
    set(test_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  # As in add_test, the program may be a target, also one that is defined later.
  list(GET test_COMMAND 0 program)
  if(program MATCHES "^[A-Za-z0-9_.:+-]+$")
    set(is_target "$<TARGET_EXISTS:${program}>")
    set(program "$<${is_target}:$<TARGET_FILE:${program}>>$<$<NOT:${is_target}>:${program}>")
  endif()
  string(FIND "${test_COMMAND};" ";" program_end)
  string(SUBSTRING "${test_COMMAND}" ${program_end} -1 arguments)
  add_test(NAME "${test_NAME}" WORKING_DIRECTORY "${test_WORKING_DIRECTORY}"
    COMMAND xpusan::xpusan ${test_OPTIONS} -- "${program}" ${arguments})
endfunction()
