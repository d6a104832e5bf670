// The sizes and the header that FF1 derives from its parameters, named as in SP 800-38G.
#pragma once

#include "bits.hpp"

namespace pixveil::detail {

constexpr size_t ff1_rounds = 10;
constexpr size_t ff1_header_size = 16;

// P, the start of every CBC-MAC input.
PIXVEIL_INLINE void ff1_header(u8 (&p)[ff1_header_size], u32 radix, size_t n, size_t t) {
  p[0] = 1;
  p[1] = 2;
  p[2] = 1;
  store_big_endian(p + 3, 3, radix);
  p[6] = ff1_rounds;
  store_big_endian(p + 7, 1, n / 2);
  store_big_endian(p + 8, 4, n);
  store_big_endian(p + 12, 4, t);
}

// The zeros between the tweak and the round number that make Q whole blocks.
PIXVEIL_INLINE constexpr size_t ff1_padding(size_t t, size_t b, size_t block_size) {
  return (block_size - (t + b + 1) % block_size) % block_size;
}

// d, the bytes of the round function's output.
PIXVEIL_INLINE constexpr size_t ff1_output_size(size_t b) { return 4 * ceil_div(b, 4) + 4; }

}  // namespace pixveil::detail
