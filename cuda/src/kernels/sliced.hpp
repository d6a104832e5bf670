// Bitsliced ciphers with a block of 8 bytes. A thread holds 32 blocks in 64 registers: bit 2j + h
// of each belongs to half h of piece j.
#pragma once

#include "kernels/batch.hpp"

namespace pixveil::detail::gpu {

// One byte of every block, as a V of rounds/words.hpp. Rotating it only renames registers.
template <class V>
struct Planes {
  V bit[8];

  PIXVEIL_INLINE static Planes splat32(u32 byte) {
    Planes x;
    PIXVEIL_UNROLL
    for (size_t b = 0; b < 8; ++b) x.bit[b] = V::splat32(mask_of(byte, b));
    return x;
  }
};

using SlicedByte = Planes<Plane>;

PIXVEIL_INLINE SlicedByte operator^(SlicedByte x, SlicedByte y) {
  PIXVEIL_UNROLL
  for (size_t b = 0; b < 8; ++b) x.bit[b] = x.bit[b] ^ y.bit[b];
  return x;
}

template <int Bits, int N>
PIXVEIL_INLINE SlicedByte rotl(SlicedByte x) {
  SlicedByte y;
  PIXVEIL_UNROLL
  for (size_t b = 0; b < 8; ++b) y.bit[(b + N) % 8] = x.bit[b];
  return y;
}

// A borrow is the carry of the first operand's complement.
template <bool Subtract>
PIXVEIL_INLINE SlicedByte ripple(SlicedByte x, SlicedByte y) {
  constexpr u32 a = Subtract ? ~in_a : in_a, majority = (a & in_b) | (a & in_c) | (in_b & in_c);
  SlicedByte sum;
  Plane carry{0};
  PIXVEIL_UNROLL
  for (size_t b = 0; b < 8; ++b) {
    sum.bit[b] = x.bit[b] ^ y.bit[b] ^ carry;
    carry = lop3<majority>(x.bit[b], y.bit[b], carry);
  }
  return sum;
}

template <int Bits>
PIXVEIL_INLINE SlicedByte add(SlicedByte x, SlicedByte y) {
  return ripple<false>(x, y);
}

template <int Bits>
PIXVEIL_INLINE SlicedByte subtract(SlicedByte x, SlicedByte y) {
  return ripple<true>(x, y);
}

// Bit k of the result is bit `level` of k.
PIXVEIL_INLINE constexpr u32 lane_number(size_t level) {
  return ~(0xffffffffu / ((1u << (1u << level)) + 1));
}

// Transposes a 32 x 32 matrix of bits.
template <size_t Level = 4>
PIXVEIL_INLINE void transpose(u32 (&rows)[32]) {
  constexpr size_t distance = 1 << Level;
  PIXVEIL_UNROLL
  for (size_t pair = 0; pair < 16; ++pair) {
    const size_t i = pair / distance * 2 * distance + pair % distance;
    const u32 a = rows[i], b = rows[i + distance];
    if constexpr (Level >= 3) {
      rows[i] = permute<(Level == 4 ? 0x5410 : 0x6240)>(a, b);
      rows[i + distance] = permute<(Level == 4 ? 0x7632 : 0x7351)>(a, b);
    } else {
      rows[i] = select(lane_number(Level), b << distance, a);
      rows[i + distance] = select(lane_number(Level), b, a >> distance);
    }
  }
  if constexpr (Level > 0) transpose<Level - 1>(rows);
}

// From a thread's first block to its last.
constexpr u64 sliced_reach = 15 * piece_stride / 8 + 1;

// `Rounds::run<Decrypt>(keys, x)` is the cipher itself. `Rounds::run_counters(keys, first, x)`
// encrypts too, knowing that x holds a thread's counters from `first` on.
template <class Rounds>
struct Sliced {
  static constexpr size_t block_size = 8, pieces = 16, key_words = Rounds::key_words;
  static constexpr bool masked_key = Rounds::masked_key;
  using State = SlicedByte[1][8];

  // The counters are made in sliced form, by adding each block's distance from the first.
  PIXVEIL_INLINE static void keystream(const u32* keys, Counter first, Piece (&out)[pieces]) {
    static_assert(piece_stride / block_size == 1 << 8 && sliced_reach == (pieces - 1) * 256 + 1);
    State x;
    u32 carry = 0;
    PIXVEIL_UNROLL
    for (size_t n = 0; n < 64; ++n) {
      const u32 distance = n == 0 ? lane_number(0) : n >= 8 && n < 12 ? lane_number(n - 7) : 0;
      const u32 bit = mask_of(first.low, n);
      x[0][7 - n / 8].bit[n % 8] = {bit ^ distance ^ carry};
      carry = (bit & distance) | (carry & (bit | distance));
    }
    Rounds::run_counters(keys, first.low, x);
    unslice(x, out);
  }

  template <bool Decrypt>
  PIXVEIL_INLINE static void crypt(const u32* keys, Piece (&data)[pieces]) {
    State x;
    PIXVEIL_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      u32 rows[32];
      PIXVEIL_UNROLL
      for (size_t k = 0; k < 32; ++k) rows[k] = data[k / 2].words[k % 2 * 2 + half];
      transpose(rows);
      PIXVEIL_UNROLL
      for (size_t n = 0; n < 32; ++n) x[0][4 * half + n / 8].bit[n % 8] = {rows[n]};
    }
    Rounds::template run<Decrypt>(keys, x);
    unslice(x, data);
  }

 private:
  PIXVEIL_INLINE static void unslice(const State& x, Piece (&out)[pieces]) {
    PIXVEIL_UNROLL
    for (size_t half = 0; half < 2; ++half) {
      u32 rows[32];
      PIXVEIL_UNROLL
      for (size_t n = 0; n < 32; ++n) rows[n] = x[0][4 * half + n / 8].bit[n % 8].bits;
      transpose(rows);
      PIXVEIL_UNROLL
      for (size_t k = 0; k < 32; ++k) out[k / 2].words[k % 2 * 2 + half] = rows[k];
    }
  }
};

}  // namespace pixveil::detail::gpu
