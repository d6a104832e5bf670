# Compiles with the clang of PyPI's ziglang, which has the headers and libraries of every target.
# ZIG_TARGET in the environment names one, such as x86_64-linux-gnu.2.28 or aarch64-macos.14.0.
# On Windows it may be left out.
set(zig_target "$ENV{ZIG_TARGET}")
if(NOT zig_target AND CMAKE_HOST_WIN32)
  set(zig_target x86_64-windows-gnu)
elseif(zig_target MATCHES "^([a-z0-9_]+)-(linux|windows|macos)")
  set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})
  set(zig_system_linux Linux)
  set(zig_system_windows Windows)
  set(zig_system_macos Darwin)
  set(CMAKE_SYSTEM_NAME ${zig_system_${CMAKE_MATCH_2}})
else()
  message(FATAL_ERROR "Set ZIG_TARGET to ARCHITECTURE-SYSTEM, such as x86_64-windows-gnu")
endif()

# With no target named, zig would use every instruction that this processor has.
find_program(ZIG python-zig REQUIRED)
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${zig_target})
set(CMAKE_USER_MAKE_RULES_OVERRIDE_CXX ${CMAKE_CURRENT_LIST_DIR}/zig-rules.cmake)

set(CMAKE_CXX_FLAGS_INIT -g0)  # zig adds debug information unless it is told not to.
# zig turns off each feature that is not named, and its clang counts 512-bit registers as one.
set(PIXVEIL_AVX512_FLAGS -mevex512)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)  # Its linker writes no dependency file.
