// Transpositions between vectors.
#pragma once

#include "rounds/logic.hpp"

namespace pixveil::detail {

// Interleaves lanes of Bits, Times over. Within 128 bits, a lane's index is its vector followed by
// its position, and each pass rotates that index left by one bit.
template <int Bits, int Times, class V, size_t N>
PIXVEIL_INLINE void perfect_shuffle(V (&x)[N]) {
  if constexpr (Times > 0) {
    V y[N];
    PIXVEIL_UNROLL
    for (size_t i = 0; i < N / 2; ++i) {
      y[2 * i] = zip_low<Bits>(x[i], x[i + N / 2]);
      y[2 * i + 1] = zip_high<Bits>(x[i], x[i + N / 2]);
    }
    PIXVEIL_UNROLL
    for (size_t i = 0; i < N; ++i) x[i] = y[i];
    perfect_shuffle<Bits, Times - 1>(x);
  }
}

// From vectors of items of N words to rows, where row i holds word i of every item.
template <int Bits, class V, size_t N>
PIXVEIL_INLINE void to_rows(V (&x)[N]) {
  perfect_shuffle<Bits, std::countr_zero(128u / Bits)>(x);
}

template <int Bits, class V, size_t N>
PIXVEIL_INLINE void from_rows(V (&x)[N]) {
  perfect_shuffle<Bits, std::countr_zero(N)>(x);
}

template <int Bits, class V, size_t N>
PIXVEIL_INLINE void load_rows(const u8* from, V (&x)[N]) {
  PIXVEIL_UNROLL
  for (size_t i = 0; i < N; ++i) x[i] = V::load(from + i * sizeof(V));
  to_rows<Bits>(x);
}

// Spoils x.
template <int Bits, class V, size_t N>
PIXVEIL_INLINE void store_rows(V (&x)[N], u8* to) {
  from_rows<Bits>(x);
  PIXVEIL_UNROLL
  for (size_t i = 0; i < N; ++i) x[i].store(to + i * sizeof(V));
}

// Applies keystream that is in rows. Spoils x.
template <int Bits, class V, size_t N>
PIXVEIL_INLINE void xor_rows(V (&x)[N], const u8* from, u8* to) {
  from_rows<Bits>(x);
  PIXVEIL_UNROLL
  for (size_t i = 0; i < N; ++i) (x[i] ^ V::load(from + i * sizeof(V))).store(to + i * sizeof(V));
}

// For each lane of a row, the number of the item that load_rows puts there.
template <int Bits, size_t N, class V>
PIXVEIL_INLINE V item_numbers() {
  struct Items {
    u8 bytes[N * sizeof(V)] = {};
    constexpr Items() {
      for (size_t k = 0; k < 8 * sizeof(V) / Bits; ++k)
        bytes[k * N * Bits / 8] = static_cast<u8>(k);
    }
  };
  static constexpr Items items;
  V x[N];
  load_rows<Bits>(items.bytes, x);
  return x[0];
}

template <size_t Step, class V>
PIXVEIL_INLINE void transpose_step(V (&x)[8], u32 mask) {
  PIXVEIL_UNROLL
  for (size_t i = 0; i < 8; ++i) {
    if (!(i & Step)) swap_bits<Step>(x[i], x[i | Step], V::splat32(mask));
  }
}

// Bit j of each byte of x[i] changes places with bit i of that byte of x[j].
template <class V>
PIXVEIL_INLINE void transpose_bits(V (&x)[8]) {
  transpose_step<1>(x, 0x55555555);
  transpose_step<2>(x, 0x33333333);
  transpose_step<4>(x, 0x0f0f0f0f);
}

// From eight vectors of bytes to planes, where x[j] holds bit j of every byte. A backend may
// overload the pair, and choose which byte goes to which position.
template <class V>
PIXVEIL_INLINE void to_planes(V (&x)[8]) {
  transpose_bits(x);
}

template <class V>
PIXVEIL_INLINE void from_planes(V (&x)[8]) {
  transpose_bits(x);
}

template <class V>
PIXVEIL_INLINE void reverse(V (&x)[8]) {
  PIXVEIL_UNROLL
  for (size_t i = 0; i < 4; ++i) {
    const V first = x[i];
    x[i] = x[7 - i];
    x[7 - i] = first;
  }
}

}  // namespace pixveil::detail
