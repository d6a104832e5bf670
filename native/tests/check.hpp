#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace pixveil::test {

using Buffer = std::vector<std::uint8_t>;

inline std::mt19937_64 generator(2020);

inline std::size_t below(std::size_t limit) {
  return static_cast<std::size_t>(generator() % limit);
}

inline Buffer random_bytes(std::size_t size) {
  Buffer bytes(size);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(generator());
  return bytes;
}

inline Buffer hex(const std::string& text) {
  Buffer bytes;
  for (std::size_t i = 0; i < text.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(text.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

// Printed with a failure, to say which case of a loop it was.
inline std::string context;

inline void check(bool passed, const char* expression, const char* file, int line) {
  if (passed) return;
  std::fprintf(stderr, "%s:%d: failed: %s\n  %s\n", file, line, expression, context.c_str());
  std::exit(EXIT_FAILURE);
}

}  // namespace pixveil::test

#define CHECK(...) ::pixveil::test::check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
