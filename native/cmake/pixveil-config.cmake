# The library is static C++, so a C project needs the C++ linker too.
enable_language(CXX)
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/pixveil-targets.cmake")
