# Builds against the installed library: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(pixveil_example LANGUAGES C)

find_package(pixveil 0.1 CONFIG REQUIRED)
add_executable(example example.c)
target_link_libraries(example PRIVATE pixveil::ciphers)
