# Finds a CUDA toolkit that works, or sets cuda_missing to the reason why there is none.
#
# nvcc is called directly. CMake's CUDA language stops the whole build when the toolkit and the host
# compiler disagree, and before 3.25.2 it has no C++20.

set(PIXVEIL_CUDA_ARCHITECTURES "" CACHE STRING
  "GPUs to compile for, oldest first. Code for 80 also runs on 86 and 89. Empty is all up to 120.")

if(DEFINED ENV{CUDACXX})
  set(PIXVEIL_NVCC "$ENV{CUDACXX}" CACHE FILEPATH "The CUDA compiler")
endif()
find_program(PIXVEIL_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
  PATH_SUFFIXES bin)
if(NOT PIXVEIL_NVCC OR NOT EXISTS "${PIXVEIL_NVCC}")
  set(cuda_missing "nvcc was not found")
  return()
endif()

file(REAL_PATH "${PIXVEIL_NVCC}" toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
file(GLOB roots "${toolkit}/targets/*")
find_path(PIXVEIL_CUDA_INCLUDE cuda_runtime_api.h HINTS ${toolkit} ${roots} PATH_SUFFIXES include)
find_library(PIXVEIL_CUDART cudart_static HINTS ${toolkit} ${roots} PATH_SUFFIXES lib64 lib)
if(NOT PIXVEIL_CUDA_INCLUDE OR NOT PIXVEIL_CUDART)
  set(cuda_missing "the CUDA runtime's headers or static library were not found")
  return()
endif()
set(cuda_runtime ${PIXVEIL_CUDART} Threads::Threads ${CMAKE_DL_LIBS} rt)

set(architectures ${PIXVEIL_CUDA_ARCHITECTURES})
if(NOT architectures)
  set(architectures 75 80 90)
  # Blackwell, in data centres and on desks, needs nvcc 12.8.
  execute_process(COMMAND ${PIXVEIL_NVCC} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  if(known MATCHES "sm_100" AND known MATCHES "sm_120")
    list(APPEND architectures 100 120)
  endif()
endif()

# The front end runs once, for the oldest GPU. Its PTX is kept for GPUs that are not listed.
list(GET architectures 0 oldest)
list(TRANSFORM architectures PREPEND sm_ OUTPUT_VARIABLE targets)
list(JOIN targets "," targets)
set(nvcc_flags -std=c++20 -O3 -ccbin ${CMAKE_CXX_COMPILER} -Wno-deprecated-gpu-targets
  --gpu-architecture=compute_${oldest} --gpu-code=${targets},compute_${oldest}
  -Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra
  -Xcompiler=-Wno-parentheses  # nvcc adds its own to pointers to members
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
  -I${PROJECT_SOURCE_DIR}/src -I${native}/src -I${native}/include)
if(PIXVEIL_WERROR)
  list(APPEND nvcc_flags --Werror=all-warnings -Xptxas=--warning-as-error -Xcompiler=-Werror)
endif()

set(probe ${PROJECT_BINARY_DIR}/probe)
execute_process(
  COMMAND ${PIXVEIL_NVCC} ${nvcc_flags} -c ${CMAKE_CURRENT_LIST_DIR}/probe.cu -o ${probe}.o
  RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT failed)
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} ${probe}.o ${PIXVEIL_CUDART} -pthread -ldl -lrt -o ${probe}
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
endif()
if(failed)
  message(STATUS "${PIXVEIL_NVCC} could not build a test kernel:\n${output}")
  set(cuda_missing "nvcc is older than 12.1, or cannot build with the host compiler")
endif()
