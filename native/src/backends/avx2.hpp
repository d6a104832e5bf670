// 256-bit registers.
#pragma once

#include <immintrin.h>

#include "backends/tables.hpp"
#include "kernels/all.hpp"

namespace pixveil::detail {
namespace {

struct Ymm {
  static constexpr size_t registers = 16;
  __m256i bits;

  PIXVEIL_INLINE static Ymm splat(u64 word) {
    return {_mm256_set1_epi64x(static_cast<long long>(word))};
  }
  PIXVEIL_INLINE static Ymm splat32(u32 word) {
    return {_mm256_set1_epi32(static_cast<int>(word))};
  }
  PIXVEIL_INLINE static Ymm spread_each(u64 bytes) {
    constexpr long long ones = 0x0101010101010101;
    const __m256i order = _mm256_set_epi64x(3 * ones, 2 * ones, ones, 0);
    const __m256i repeated = _mm256_shuffle_epi8(splat(bytes).bits, order);
    const __m256i wanted = splat(bit_of_each_byte).bits;
    return {_mm256_cmpeq_epi8(_mm256_and_si256(repeated, wanted), wanted)};
  }
  PIXVEIL_INLINE static Ymm load(const u8* from) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from))};
  }
  PIXVEIL_INLINE void store(u8* to) const {
    _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), bits);
  }
};

PIXVEIL_INLINE Ymm operator^(Ymm a, Ymm b) { return {_mm256_xor_si256(a.bits, b.bits)}; }
PIXVEIL_INLINE Ymm operator&(Ymm a, Ymm b) { return {_mm256_and_si256(a.bits, b.bits)}; }
PIXVEIL_INLINE Ymm operator|(Ymm a, Ymm b) { return {_mm256_or_si256(a.bits, b.bits)}; }
PIXVEIL_INLINE Ymm andnot(Ymm a, Ymm b) { return {_mm256_andnot_si256(a.bits, b.bits)}; }

template <int Bits>
PIXVEIL_INLINE Ymm add(Ymm a, Ymm b) {
  if constexpr (Bits == 8) return {_mm256_add_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm256_add_epi16(a.bits, b.bits)};
  return {_mm256_add_epi32(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Ymm subtract(Ymm a, Ymm b) {
  if constexpr (Bits == 8) return {_mm256_sub_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm256_sub_epi16(a.bits, b.bits)};
  return {_mm256_sub_epi32(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Ymm zip_low(Ymm a, Ymm b) {
  if constexpr (Bits == 8) return {_mm256_unpacklo_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm256_unpacklo_epi16(a.bits, b.bits)};
  if constexpr (Bits == 32) return {_mm256_unpacklo_epi32(a.bits, b.bits)};
  return {_mm256_unpacklo_epi64(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Ymm zip_high(Ymm a, Ymm b) {
  if constexpr (Bits == 8) return {_mm256_unpackhi_epi8(a.bits, b.bits)};
  if constexpr (Bits == 16) return {_mm256_unpackhi_epi16(a.bits, b.bits)};
  if constexpr (Bits == 32) return {_mm256_unpackhi_epi32(a.bits, b.bits)};
  return {_mm256_unpackhi_epi64(a.bits, b.bits)};
}

template <int Bits>
PIXVEIL_INLINE Ymm shift_left(Ymm a) {
  return {_mm256_slli_epi64(a.bits, Bits)};
}

template <int Bits>
PIXVEIL_INLINE Ymm shift_right(Ymm a) {
  return {_mm256_srli_epi64(a.bits, Bits)};
}

// Byte k of each word becomes the byte of that word that byte k of Order names.
template <u64 Order>
PIXVEIL_INLINE Ymm shuffle_words(Ymm a) {
  constexpr auto even = static_cast<long long>(Order);
  constexpr auto odd = static_cast<long long>(Order + 0x0808080808080808);
  return {_mm256_shuffle_epi8(a.bits, _mm256_set_epi64x(odd, even, odd, even))};
}

template <int N>
PIXVEIL_INLINE Ymm rotate_bytes_right(Ymm a) {
  return shuffle_words<std::rotr(u64{0x0706050403020100}, 8 * N)>(a);
}

PIXVEIL_INLINE Ymm repeat_low_byte(Ymm a) { return shuffle_words<0>(a); }

PIXVEIL_INLINE Ymm swap_bytes(Ymm a) { return shuffle_words<0x0405060700010203>(a); }

template <int Bits>
PIXVEIL_INLINE Ymm at_least(Ymm a, Ymm b) {
  if constexpr (Bits == 8) return {_mm256_cmpeq_epi8(_mm256_min_epu8(a.bits, b.bits), b.bits)};
  if constexpr (Bits == 16) return {_mm256_cmpeq_epi16(_mm256_min_epu16(a.bits, b.bits), b.bits)};
  return {_mm256_cmpeq_epi32(_mm256_min_epu32(a.bits, b.bits), b.bits)};
}

// Doubling by addition spares the shift units, which are fewer than the adders.
template <int Bits, int N>
PIXVEIL_INLINE Ymm rotl(Ymm a) {
  static_assert(Bits > 8);
  if constexpr (N % 8 == 0) {
    return shuffle_words<rotation_order<Bits, N>>(a);
  } else if constexpr (Bits == 16) {
    return (N == 1 ? add<16>(a, a) : Ymm{_mm256_slli_epi16(a.bits, N)}) |
           Ymm{_mm256_srli_epi16(a.bits, 16 - N)};
  } else {
    return (N == 1 ? add<32>(a, a) : Ymm{_mm256_slli_epi32(a.bits, N)}) |
           Ymm{_mm256_srli_epi32(a.bits, 32 - N)};
  }
}

// The tables are in registers, so a secret index touches no memory.
template <int A, int B, int C>
PIXVEIL_INLINE Ymm xor_rotations(Ymm x) {
  using Table = NibbleTables<A, B, C>;
  const auto look_up = [](const u64(&table)[2], Ymm index) {
    const auto low = static_cast<long long>(table[0]), high = static_cast<long long>(table[1]);
    return Ymm{_mm256_shuffle_epi8(_mm256_set_epi64x(high, low, high, low),
                                   (index & Ymm::splat32(0x0f0f0f0f)).bits)};
  };
  return look_up(Table::low, x) ^ look_up(Table::high, shift_right<4>(x));
}

}  // namespace

void avx2_bulk_ctr(const Schedule& schedule, const u8* iv, const u8* in, u8* out, size_t size);

}  // namespace pixveil::detail
