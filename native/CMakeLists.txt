cmake_minimum_required(VERSION 3.20)
project(pixveil_ciphers VERSION 0.1.0 LANGUAGES CXX)

# The kernels use GCC's extensions, and MinGW's GCC misaligns the AVX registers that it spills.
if(MSVC OR (WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  message(FATAL_ERROR "On Windows, build with clang++, or with the toolchain file cmake/zig.cmake")
endif()

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" standalone)
option(PIXVEIL_WERROR "Treat compiler warnings as errors" OFF)
option(PIXVEIL_INSTALL "Install the library and its headers" ${standalone})
option(PIXVEIL_TESTS "Build the native tests" ${standalone})

if(standalone AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

function(pixveil_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
  if(PIXVEIL_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

add_library(pixveil_ciphers STATIC
  src/backends/portable.cpp
  src/block_cipher.cpp
  src/c_api.cpp
  src/catalogue.cpp
  src/ciphers/cham.cpp
  src/ciphers/hight.cpp
  src/ciphers/lea.cpp
  src/ciphers/pipo.cpp
  src/dispatch.cpp
  src/drbg.cpp
  src/ff1.cpp
  src/numerals.cpp
  src/self_test.cpp
  src/system.cpp)
add_library(pixveil::ciphers ALIAS pixveil_ciphers)
target_compile_features(pixveil_ciphers PUBLIC cxx_std_20)
target_include_directories(pixveil_ciphers
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE src)
find_package(Threads REQUIRED)
target_link_libraries(pixveil_ciphers PRIVATE Threads::Threads $<$<PLATFORM_ID:Windows>:bcrypt>)
set_target_properties(pixveil_ciphers PROPERTIES
  EXPORT_NAME ciphers
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden)
pixveil_warnings(pixveil_ciphers)

# The rounds are written in a good order, which GCC's reassociation spoils.
target_compile_options(pixveil_ciphers PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc>)

# Instruction-set flags go on single files, so one binary runs on every x86-64. The compiler is
# asked for the target because CMAKE_SYSTEM_PROCESSOR can name the host instead.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" PIXVEIL_X86)
check_cxx_symbol_exists(__aarch64__ "" PIXVEIL_ARM64)
if(PIXVEIL_X86)
  function(add_backend name)
    target_sources(pixveil_ciphers PRIVATE src/backends/${name}.cpp)
    set_source_files_properties(src/backends/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
  endfunction()
  add_backend(avx2 -mavx2)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(scheduling -fschedule-insns -fsched-pressure)
  endif()
  add_backend(avx2_bulk -mavx2 ${scheduling})
  add_backend(avx512 -mavx512f -mavx512bw ${PIXVEIL_AVX512_FLAGS})
  add_backend(avx512_gfni -mavx512f -mavx512bw -mavx512vbmi2 -mgfni ${PIXVEIL_AVX512_FLAGS})
elseif(PIXVEIL_ARM64)
  target_sources(pixveil_ciphers PRIVATE src/backends/neon.cpp)
endif()

if(PIXVEIL_INSTALL)
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pixveil)
  install(TARGETS pixveil_ciphers EXPORT pixveil-targets
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT pixveil-targets NAMESPACE pixveil:: DESTINATION ${package_dir})
  write_basic_package_version_file(pixveil-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/pixveil-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/pixveil-config-version.cmake
    DESTINATION ${package_dir})
endif()

if(PIXVEIL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
