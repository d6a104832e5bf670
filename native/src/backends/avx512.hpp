// 64 blocks to a 512-bit register (AVX-512 F and BW). The including file supplies the intrinsics,
// which lets the tests compile this same source against an emulation of them.
#pragma once

#include "kernels/all.hpp"

namespace pixveil::detail {
namespace {

struct Zmm {
  static constexpr size_t registers = 32;
  __m512i bits;

  PIXVEIL_INLINE static Zmm splat(u64 word) {
    return {_mm512_set1_epi64(static_cast<long long>(word))};
  }
  PIXVEIL_INLINE static Zmm spread_each(u64 bytes) {
    constexpr long long even = 0x0001020304050607, odd = 0x08090a0b0c0d0e0f;
    const __m512i reversed = _mm512_set_epi64(odd, even, odd, even, odd, even, odd, even);
    return {_mm512_shuffle_epi8(_mm512_movm_epi8(bytes), reversed)};
  }
  PIXVEIL_INLINE static Zmm load(const u8* from) { return {_mm512_loadu_si512(from)}; }
  PIXVEIL_INLINE void store(u8* to) const { _mm512_storeu_si512(to, bits); }
};

PIXVEIL_INLINE Zmm operator^(Zmm a, Zmm b) { return {_mm512_xor_si512(a.bits, b.bits)}; }
PIXVEIL_INLINE Zmm operator&(Zmm a, Zmm b) { return {_mm512_and_si512(a.bits, b.bits)}; }
PIXVEIL_INLINE Zmm operator|(Zmm a, Zmm b) { return {_mm512_or_si512(a.bits, b.bits)}; }

// Any function of A, B and C is its own truth table.
constexpr int A = 0xf0, B = 0xcc, C = 0xaa;

template <int Table>
PIXVEIL_INLINE Zmm ternary(Zmm a, Zmm b, Zmm c) {
  return {_mm512_ternarylogic_epi64(a.bits, b.bits, c.bits, Table)};
}

PIXVEIL_INLINE Zmm xor3(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ B ^ C)>(a, b, c); }
PIXVEIL_INLINE Zmm xor_and(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ (B & C))>(a, b, c); }
PIXVEIL_INLINE Zmm xor_or(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ (B | C))>(a, b, c); }
PIXVEIL_INLINE Zmm xor_andnot(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ (~B & C))>(a, b, c); }
PIXVEIL_INLINE Zmm andnot_xor(Zmm a, Zmm b, Zmm c) { return ternary<(~A & (B ^ C))>(a, b, c); }

PIXVEIL_INLINE Zmm zip_bytes_low(Zmm a, Zmm b) { return {_mm512_unpacklo_epi8(a.bits, b.bits)}; }
PIXVEIL_INLINE Zmm zip_bytes_high(Zmm a, Zmm b) { return {_mm512_unpackhi_epi8(a.bits, b.bits)}; }
PIXVEIL_INLINE Zmm zip_words_low(Zmm a, Zmm b) { return {_mm512_unpacklo_epi64(a.bits, b.bits)}; }
PIXVEIL_INLINE Zmm zip_words_high(Zmm a, Zmm b) { return {_mm512_unpackhi_epi64(a.bits, b.bits)}; }

template <int Bits>
PIXVEIL_INLINE Zmm shift_left(Zmm a) {
  return {_mm512_slli_epi64(a.bits, Bits)};
}

template <int Bits>
PIXVEIL_INLINE Zmm shift_right(Zmm a) {
  return {_mm512_srli_epi64(a.bits, Bits)};
}

template <int N>
PIXVEIL_INLINE Zmm rotate_bytes_right(Zmm a) {
  return {_mm512_ror_epi64(a.bits, 8 * N)};
}

PIXVEIL_INLINE Zmm repeat_low_byte(Zmm a) {
  constexpr long long odd = 0x0808080808080808;
  return {_mm512_shuffle_epi8(a.bits, _mm512_set_epi64(odd, 0, odd, 0, odd, 0, odd, 0))};
}

template <int Distance>
PIXVEIL_INLINE void swap_bits(Zmm& a, Zmm& b, Zmm mask) {
  constexpr int a_if_c_else_b = (C & A) | (~C & B);
  const Zmm from_a = shift_right<Distance>(a);
  a = ternary<a_if_c_else_b>(a, shift_left<Distance>(b), mask);
  b = ternary<a_if_c_else_b>(from_a, b, mask);
}

}  // namespace
}  // namespace pixveil::detail
