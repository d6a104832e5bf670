# Builds the Python extension. The cipher library alone builds with `cmake -S native`.
cmake_minimum_required(VERSION 3.20)
project(pixveil LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

add_subdirectory(native)
add_subdirectory(cuda)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS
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

install(TARGETS _native LIBRARY DESTINATION pixveil)
install(DIRECTORY models/ DESTINATION pixveil/_models)
