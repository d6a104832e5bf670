# A missing tool disables its tests, unless PIXVEIL_TEST_STRICT is in the environment.
function(missing tool)
  if(DEFINED ENV{PIXVEIL_TEST_STRICT})
    message(FATAL_ERROR "The native tests need ${tool}")
  endif()
  message(WARNING "Leaving out the tests that need ${tool}")
endfunction()

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE pixveil::ciphers)
  target_include_directories(${name} PRIVATE ../src)
  pixveil_warnings(${name})
endfunction()

add_test_program(test_api test_api.cpp)
add_test(NAME api COMMAND test_api)

add_test_program(test_kernels test_kernels.cpp)
add_test(NAME kernels COMMAND test_kernels)

if(PIXVEIL_X86)
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
  if(SIMDE_INCLUDE_DIR)
    target_sources(test_kernels PRIVATE emulated_avx512.cpp emulated_avx512_gfni.cpp)
    target_include_directories(test_kernels SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
    target_compile_definitions(test_kernels PRIVATE PIXVEIL_EMULATE_AVX512)
    # Emulated vectors are slow to optimise, and slower still to instrument.
    set_source_files_properties(emulated_avx512.cpp emulated_avx512_gfni.cpp PROPERTIES
      COMPILE_OPTIONS "-O1;-g0;-fno-sanitize=all;-Wno-psabi")
  else()
    missing("SIMDe (Debian: libsimde-dev)")
  endif()
endif()

# Valgrind cannot run a sanitized or a foreign program.
if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_program(VALGRIND valgrind)
  find_path(VALGRIND_INCLUDE_DIR valgrind/memcheck.h)
  if(VALGRIND AND VALGRIND_INCLUDE_DIR)
    add_test_program(test_constant_time test_constant_time.cpp)
    target_include_directories(test_constant_time SYSTEM PRIVATE ${VALGRIND_INCLUDE_DIR})
    add_test(NAME constant_time COMMAND ${VALGRIND} -q $<TARGET_FILE:test_constant_time>)
  else()
    missing("valgrind")
  endif()
endif()
