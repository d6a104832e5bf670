# Defines pixveil::keysearch, which needs no CUDA, and pixveil::cuda if a toolkit works here.
# Otherwise it sets PIXVEIL_CUDA_MISSING to the reason.
cmake_minimum_required(VERSION 3.20)
project(pixveil_cuda LANGUAGES CXX)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" standalone)
set(PIXVEIL_CUDA AUTO CACHE STRING "AUTO builds CUDA if it can, ON demands it, OFF leaves it out")
option(PIXVEIL_CUDA_TESTS "Build the CUDA tests and the benchmark" ${standalone})

if(standalone AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(native ${PROJECT_SOURCE_DIR}/../native)
if(NOT TARGET pixveil::ciphers)
  add_subdirectory(${native} native)
endif()
find_package(Threads REQUIRED)

function(pixveil_cuda_settings target)
  target_include_directories(${target}
    PUBLIC ${PROJECT_SOURCE_DIR}/include
    PRIVATE ${PROJECT_SOURCE_DIR}/src ${native}/src)
  if(PIXVEIL_CUDA_INCLUDE AND NOT target STREQUAL pixveil_keysearch)
    target_include_directories(${target} SYSTEM PRIVATE ${PIXVEIL_CUDA_INCLUDE})
  endif()
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden)
  pixveil_warnings(${target})
endfunction()

add_library(pixveil_keysearch STATIC src/keysearch.cpp)
add_library(pixveil::keysearch ALIAS pixveil_keysearch)
target_link_libraries(pixveil_keysearch PUBLIC pixveil::ciphers)
pixveil_cuda_settings(pixveil_keysearch)
target_compile_options(pixveil_keysearch PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc>)
if(PIXVEIL_X86)
  target_sources(pixveil_keysearch PRIVATE src/keysearch_avx2.cpp)
  set_source_files_properties(src/keysearch_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(cuda_missing "the backend needs Linux")
elseif(PIXVEIL_CUDA)
  include(cmake/toolkit.cmake)
else()
  set(cuda_missing "PIXVEIL_CUDA is OFF")
endif()
if(cuda_missing)
  if(standalone OR (PIXVEIL_CUDA AND NOT PIXVEIL_CUDA STREQUAL AUTO))
    message(FATAL_ERROR "CUDA cannot be built: ${cuda_missing}")
  endif()
  message(STATUS "Building without CUDA: ${cuda_missing}")
  set(PIXVEIL_CUDA_MISSING "${cuda_missing}" PARENT_SCOPE)
  return()
endif()
message(STATUS "Building with CUDA for ${targets}, using ${PIXVEIL_NVCC}")

function(nvcc_object source object)
  add_custom_command(OUTPUT ${object}
    COMMAND ${PIXVEIL_NVCC} ${nvcc_flags} -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Compiling ${source} for the GPU"
    VERBATIM)
endfunction()

# The host's side is plain C++, so that it links with the real runtime or with the tests' mock.
add_library(pixveil_cuda_host STATIC
  src/cuda.cpp src/device.cpp src/ff1_runner.cpp src/launch.cpp src/runtime.cpp src/transfer.cpp)
target_link_libraries(pixveil_cuda_host PUBLIC pixveil::keysearch Threads::Threads)
pixveil_cuda_settings(pixveil_cuda_host)

nvcc_object(${PROJECT_SOURCE_DIR}/src/kernels.cu ${PROJECT_BINARY_DIR}/kernels.o)
add_library(pixveil_cuda_kernels STATIC ${PROJECT_BINARY_DIR}/kernels.o)
set_target_properties(pixveil_cuda_kernels PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(pixveil_cuda_kernels PUBLIC ${cuda_runtime})

add_library(pixveil_cuda INTERFACE)
add_library(pixveil::cuda ALIAS pixveil_cuda)
target_link_libraries(pixveil_cuda INTERFACE pixveil_cuda_host pixveil_cuda_kernels)

if(PIXVEIL_CUDA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  nvcc_object(${PROJECT_SOURCE_DIR}/bench/plain.cu ${PROJECT_BINARY_DIR}/plain.o)
  # A target of their own, which CI compiles without compiling the library's kernels again.
  add_library(benchmark_objects OBJECT bench/benchmark.cpp)
  add_custom_target(benchmark_peer DEPENDS ${PROJECT_BINARY_DIR}/plain.o)
  add_dependencies(benchmark_objects benchmark_peer)
  target_link_libraries(benchmark_objects PUBLIC pixveil_cuda_host)
  pixveil_cuda_settings(benchmark_objects)
  add_executable(benchmark ${PROJECT_BINARY_DIR}/plain.o)
  target_link_libraries(benchmark PRIVATE benchmark_objects pixveil::cuda)
endif()
