#pragma once

#include <exception>
#include <thread>
#include <vector>

#include "bits.hpp"

namespace pixveil::detail {

// Starting a thread costs about as much as encrypting a fifth of this.
constexpr size_t min_bytes_per_thread = size_t{1} << 19;

// Calls work(offset, size), which must not throw, on parts of `size` bytes that start at multiples
// of `unit`. No thread outlives the call, so there is no pool for fork to break.
template <class Work>
void share_out(size_t size, size_t unit, size_t threads, Work work) {
  const size_t parts = smaller(threads, size / min_bytes_per_thread);
  if (parts < 2 || unit >= size) return work(size_t{0}, size);

  const size_t share = ceil_div(ceil_div(size, unit), parts) * unit;
  std::vector<std::thread> helpers;
  helpers.reserve(parts);
  size_t at = 0;
  try {
    for (; size - at > share; at += share) helpers.emplace_back(work, at, share);
  } catch (const std::exception&) {
    // The system has no more threads to give, so this one takes the rest.
  }
  work(at, size - at);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace pixveil::detail
