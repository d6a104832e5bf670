# Builds the Python extension. The cipher library alone builds with `cmake -S native`.
cmake_minimum_required(VERSION 3.20)
project(pixveil LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

add_subdirectory(native)
add_subdirectory(cuda)

# nanobind 3.1 uses stderr without its header, which the stable ABI and libc++ both leave out.
add_compile_options("$<$<CXX_COMPILER_ID:Clang,AppleClang>:SHELL:-include stdio.h>")
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS
  pipeline/bindings/block_cipher.cpp
  pipeline/bindings/drbg.cpp
  pipeline/bindings/ff1.cpp
  pipeline/bindings/keysearch.cpp
  pipeline/bindings/module.cpp)
target_link_libraries(_native PRIVATE pixveil::ciphers pixveil::keysearch)
if(PIXVEIL_CUDA_MISSING)
  set_source_files_properties(pipeline/bindings/keysearch.cpp pipeline/bindings/module.cpp
    PROPERTIES COMPILE_DEFINITIONS "PIXVEIL_CUDA_MISSING=\"${PIXVEIL_CUDA_MISSING}\"")
else()
  target_sources(_native PRIVATE pipeline/bindings/cuda.cpp)
  if(PIXVEIL_CUDA_TESTS)
    # For the tests alone: this module has a simulated GPU.
    target_link_libraries(_native PRIVATE pixveil_cuda_host pixveil_mock_runtime)
  else()
    target_link_libraries(_native PRIVATE pixveil::cuda)
  endif()
endif()
pixveil_warnings(_native)
if(APPLE AND ZIG)
  # zig cannot read nanobind's list of the symbols that Python provides.
  set_target_properties(_native PROPERTIES LINK_OPTIONS "-s;LINKER:-undefined,dynamic_lookup")
endif()

install(TARGETS _native LIBRARY DESTINATION pixveil)
install(DIRECTORY models/ DESTINATION pixveil/_models)
