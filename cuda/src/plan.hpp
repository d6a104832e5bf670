// How a call is cut into chunks for the transfers, and into launches.
#pragma once

#include <algorithm>

#include "bits.hpp"

namespace pixveil::detail::gpu {

// A chunk this large takes about 100 microseconds on PCIe 5, far longer than the calls to queue it.
constexpr size_t max_chunk = 4 << 20, min_chunk = 512 << 10;
constexpr size_t chunk_unit = 32 << 10;  // a multiple of every tile

// Smaller chunks for smaller work, so that even one frame overlaps its copies and kernels.
constexpr size_t chunk_size_for(size_t size) {
  return std::clamp(std::bit_floor(size / 8), min_chunk, max_chunk);
}

// The length of the span that starts `at` bytes into the data, and stops by `end`. A span is whole
// slices, of which the last may be cut short by `end`, or else a part of one slice. With `max_size`
// a multiple of the block size, the next span starts on a block of its slice too.
constexpr size_t span_at(size_t at, size_t end, size_t slice_size, size_t max_size,
                         size_t max_slices) {
  const size_t into = at % slice_size;
  const size_t most = into != 0 || slice_size > max_size
                          ? smaller(slice_size - into, max_size)
                          : smaller(max_size / slice_size, max_slices) * slice_size;
  return smaller(most, end - at);
}

}  // namespace pixveil::detail::gpu
