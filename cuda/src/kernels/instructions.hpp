// The GPU instructions that the kernels name. On the host each is modelled from the same operands,
// so that the host tests cover the truth tables and selectors too.
#pragma once

#include "rounds/words.hpp"

#ifdef __CUDA_ARCH__
#define PIXVEIL_ROLLED _Pragma("unroll 1")
#else
#define PIXVEIL_ROLLED
#endif

namespace pixveil::detail::gpu {

// A function of these three is its own truth table.
constexpr u32 in_a = 0xf0, in_b = 0xcc, in_c = 0xaa;

template <u32 Table>
PIXVEIL_INLINE u32 lop3(u32 a, u32 b, u32 c) {
#ifdef __CUDA_ARCH__
  u32 result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(Table & 0xff));
  return result;
#else
  const u32 row[] = {~a & ~b, ~a & b, a & ~b, a & b};
  return (row[0] & ((Table & 1 ? ~c : 0) | (Table & 2 ? c : 0))) |
         (row[1] & ((Table & 4 ? ~c : 0) | (Table & 8 ? c : 0))) |
         (row[2] & ((Table & 16 ? ~c : 0) | (Table & 32 ? c : 0))) |
         (row[3] & ((Table & 64 ? ~c : 0) | (Table & 128 ? c : 0)));
#endif
}

PIXVEIL_INLINE u32 select(u32 mask, u32 ones, u32 zeros) {
  return lop3<(in_a & in_b) | (~in_a & in_c)>(mask, ones, zeros);
}

// Each hex digit of Selector picks a byte: 0 to 3 from `low`, and 4 to 7 from `high`.
template <u32 Selector>
PIXVEIL_INLINE u32 permute(u32 low, u32 high = 0) {
  static_assert((Selector & ~0x7777u) == 0);
#ifdef __CUDA_ARCH__
  return __byte_perm(low, high, Selector);
#else
  const u64 both = u64{high} << 32 | low;
  const auto byte = [both](u32 digit) { return static_cast<u32>(both >> 8 * (digit & 7)) & 0xff; };
  return byte(Selector) | byte(Selector >> 4) << 8 | byte(Selector >> 8) << 16 |
         byte(Selector >> 12) << 24;
#endif
}

// All ones if the bit is set, and else zero.
PIXVEIL_INLINE u32 mask_of(u32 word, size_t bit) {
  return static_cast<u32>(static_cast<std::int32_t>(word << (31 - bit)) >> 31);
}

PIXVEIL_INLINE u32 mask_of(u64 word, size_t bit) {
  return mask_of(static_cast<u32>(word >> bit / 32 * 32), bit % 32);
}

// One bit of each of 32 blocks, with the operations of rounds/logic.hpp.
struct Plane {
  u32 bits;

  PIXVEIL_INLINE static Plane splat32(u32 word) { return {word}; }
};

template <u32 Table>
PIXVEIL_INLINE Plane lop3(Plane a, Plane b, Plane c) {
  return Plane{lop3<Table>(a.bits, b.bits, c.bits)};
}

PIXVEIL_INLINE Plane operator^(Plane a, Plane b) { return {a.bits ^ b.bits}; }
PIXVEIL_INLINE Plane operator|(Plane a, Plane b) { return {a.bits | b.bits}; }
PIXVEIL_INLINE Plane xor3(Plane a, Plane b, Plane c) { return lop3<in_a ^ in_b ^ in_c>(a, b, c); }
PIXVEIL_INLINE Plane xor_xor(Plane a, Plane b, Plane c) { return xor3(a, b, c); }
PIXVEIL_INLINE Plane xor_and(Plane a, Plane b, Plane c) {
  return lop3<in_a ^ (in_b & in_c)>(a, b, c);
}
PIXVEIL_INLINE Plane xor_or(Plane a, Plane b, Plane c) {
  return lop3<in_a ^ (in_b | in_c)>(a, b, c);
}
PIXVEIL_INLINE Plane xor_andnot(Plane a, Plane b, Plane c) {
  return lop3<in_a ^ (~in_b & in_c)>(a, b, c);
}
PIXVEIL_INLINE Plane andnot_xor(Plane a, Plane b, Plane c) {
  return lop3<~in_a&(in_b ^ in_c)>(a, b, c);
}

}  // namespace pixveil::detail::gpu
