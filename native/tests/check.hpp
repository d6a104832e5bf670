#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace pixveil::test {

// Printed with a failure, to say which case of a loop it was.
inline std::string context;

inline void check(bool passed, const char* expression, const char* file, int line) {
  if (passed) return;
  std::fprintf(stderr, "%s:%d: failed: %s\n  %s\n", file, line, expression, context.c_str());
  std::exit(EXIT_FAILURE);
}

}  // namespace pixveil::test

#define CHECK(...) ::pixveil::test::check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
