#pragma once

#include "bits.hpp"

namespace pixveil::detail {

// Calls step(in, out) on each batch. A short last one goes through a padded copy. There is a single
// call, so that the step is compiled once, and inline.
template <size_t BatchSize, class Step>
PIXVEIL_INLINE void for_each_batch(const u8* in, u8* out, size_t size, Step step) {
  const size_t rest = size % BatchSize, whole = size - rest;
  alignas(64) u8 padded[BatchSize];
  if (rest != 0) {
    std::memset(padded, 0, BatchSize);
    std::memcpy(padded, in + whole, rest);
  }
  for (size_t at = 0; at < size; at += BatchSize) {
    step(at < whole ? in + at : padded, at < whole ? out + at : padded);
  }
  if (rest != 0) {
    std::memcpy(out + whole, padded, rest);
    wipe(padded, BatchSize);
  }
}

}  // namespace pixveil::detail
