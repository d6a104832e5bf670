// 512-bit registers (AVX-512 F and BW). The including file supplies the intrinsics,
// which lets the tests compile this same source against an emulation of them.
#pragma once

#include "backends/tables.hpp"
#include "kernels/all.hpp"

namespace pixveil::detail {
namespace {

struct Zmm {
  static constexpr size_t registers = 32;
  __m512i bits;

  PIXVEIL_INLINE static Zmm splat(u64 word) {
    return {_mm512_set1_epi64(static_cast<long long>(word))};
  }
  PIXVEIL_INLINE static Zmm splat32(u32 word) {
    return {_mm512_set1_epi32(static_cast<int>(word))};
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
PIXVEIL_INLINE Zmm andnot(Zmm a, Zmm b) { return {_mm512_andnot_si512(a.bits, b.bits)}; }

// Any function of A, B and C is its own truth table.
constexpr int A = 0xf0, B = 0xcc, C = 0xaa;

template <int Table>
PIXVEIL_INLINE Zmm ternary(Zmm a, Zmm b, Zmm c) {
  return {_mm512_ternarylogic_epi32(a.bits, b.bits, c.bits, Table)};
}

// `b` is often a key, and only the last operand can be broadcast from memory.
PIXVEIL_INLINE Zmm xor3(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ B ^ C)>(a, c, b); }
PIXVEIL_INLINE Zmm xor_xor(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ B ^ C)>(a, b, c); }
PIXVEIL_INLINE Zmm xor_and(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ (B & C))>(a, b, c); }
PIXVEIL_INLINE Zmm xor_or(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ (B | C))>(a, b, c); }
PIXVEIL_INLINE Zmm xor_andnot(Zmm a, Zmm b, Zmm c) { return ternary<(A ^ (~B & C))>(a, b, c); }
PIXVEIL_INLINE Zmm andnot_xor(Zmm a, Zmm b, Zmm c) { return ternary<(~B & (A ^ C))>(b, a, c); }

template <int Bits>
PIXVEIL_INLINE Zmm add(Zmm a, Zmm b) {
  if constexpr (Bits == 8) return {_mm512_add_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm512_add_epi16(a.bits, b.bits)};
  return {_mm512_add_epi32(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Zmm subtract(Zmm a, Zmm b) {
  if constexpr (Bits == 8) return {_mm512_sub_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm512_sub_epi16(a.bits, b.bits)};
  return {_mm512_sub_epi32(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Zmm zip_low(Zmm a, Zmm b) {
  if constexpr (Bits == 8) return {_mm512_unpacklo_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm512_unpacklo_epi16(a.bits, b.bits)};
  if constexpr (Bits == 32) return {_mm512_unpacklo_epi32(a.bits, b.bits)};
  return {_mm512_unpacklo_epi64(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Zmm zip_high(Zmm a, Zmm b) {
  if constexpr (Bits == 8) return {_mm512_unpackhi_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm512_unpackhi_epi16(a.bits, b.bits)};
  if constexpr (Bits == 32) return {_mm512_unpackhi_epi32(a.bits, b.bits)};
  return {_mm512_unpackhi_epi64(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Zmm shift_left(Zmm a) {
  return {_mm512_slli_epi64(a.bits, Bits)};
}

template <int Bits>
PIXVEIL_INLINE Zmm shift_right(Zmm a) {
  return {_mm512_srli_epi64(a.bits, Bits)};
}

// Looks up each byte of `index` in its own 128-bit lane of `table`.
PIXVEIL_INLINE Zmm look_up(Zmm table, Zmm index) {
  return {_mm512_shuffle_epi8(table.bits, index.bits)};
}

PIXVEIL_INLINE Zmm repeat_pair(u64 first, u64 second) {
  const auto a = static_cast<long long>(first), b = static_cast<long long>(second);
  return {_mm512_set_epi64(b, a, b, a, b, a, b, a)};
}

// Byte k of each word becomes the byte of that word that byte k of Order names.
template <u64 Order>
PIXVEIL_INLINE Zmm shuffle_words(Zmm a) {
  return look_up(a, repeat_pair(Order, Order + 0x0808080808080808));
}

// Intel cores rotate on one port and shuffle on the other, so half a turn goes by shuffle.
template <int N>
PIXVEIL_INLINE Zmm rotate_bytes_right(Zmm a) {
  if constexpr (N == 4) return shuffle_words<rotation_order<64, 32>>(a);
  return {_mm512_ror_epi64(a.bits, 8 * N)};
}

PIXVEIL_INLINE Zmm repeat_low_byte(Zmm a) { return shuffle_words<0>(a); }
PIXVEIL_INLINE Zmm swap_bytes(Zmm a) { return shuffle_words<0x0405060700010203>(a); }

template <int Bits>
PIXVEIL_INLINE Zmm at_least(Zmm a, Zmm b) {
  if constexpr (Bits == 8) return {_mm512_movm_epi8(_mm512_cmpge_epu8_mask(a.bits, b.bits))};
  if constexpr (Bits == 16) return {_mm512_movm_epi16(_mm512_cmpge_epu16_mask(a.bits, b.bits))};
  return {_mm512_maskz_mov_epi32(_mm512_cmpge_epu32_mask(a.bits, b.bits), _mm512_set1_epi32(-1))};
}

// Whole bytes go by shuffle, to spare the port that rotates.
template <int Bits, int N>
PIXVEIL_INLINE Zmm rotl(Zmm a) {
  static_assert(Bits > 8);
  if constexpr (N % 8 == 0) {
    return shuffle_words<rotation_order<Bits, N>>(a);
  } else if constexpr (Bits == 32) {
    return {_mm512_rol_epi32(a.bits, N)};
  } else {
#ifdef PIXVEIL_GFNI
    return {_mm512_shldi_epi16(a.bits, a.bits, N)};
#else
    return (N == 1 ? add<16>(a, a) : Zmm{_mm512_slli_epi16(a.bits, N)}) ^
           Zmm { _mm512_srli_epi16(a.bits, 16 - N) };
#endif
  }
}

template <int First, int Second, int Third>
PIXVEIL_INLINE Zmm xor_rotations(Zmm x) {
#ifdef PIXVEIL_GFNI
  const Zmm matrix =
      Zmm::splat(rotation_matrix(First) ^ rotation_matrix(Second) ^ rotation_matrix(Third));
  return {_mm512_gf2p8affine_epi64_epi8(x.bits, matrix.bits, 0)};
#else
  using Table = NibbleTables<First, Second, Third>;
  const Zmm nibble = Zmm::splat32(0x0f0f0f0f);
  return look_up(repeat_pair(Table::low[0], Table::low[1]), x & nibble) ^
         look_up(repeat_pair(Table::high[0], Table::high[1]), shift_right<4>(x) & nibble);
#endif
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
