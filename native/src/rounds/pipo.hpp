// PIPO's round on eight rows, for any type with the operations of logic.hpp. How a row is rotated
// depends on how it is sliced, so the S-layer stands apart from the R-layer.
//
// The key is added before the R-layer, where three-input logic takes most of it in for free, so
// its bytes come rotated back. The S-box's one NOT is left out, which complements five outputs;
// the key undoes that too. S-layer and key are 41 two-input operations, or 25 with ternary logic.
#pragma once

#include "rounds/words.hpp"

namespace pixveil::detail {
namespace pipo {

constexpr unsigned complemented_rows = 0b0101'1110;

// The R-layer rotates row i left by this many bits.
PIXVEIL_INLINE constexpr int rotation(size_t i) { return 0x21563470 >> 4 * i & 7; }

// `key(i)` gives row i of the round key. A name that ends in `n` holds a complement.
// AVX-512 overwrites an operand, and in this order only one a round has to be copied first.
template <class V, class Key>
PIXVEIL_INLINE void substitute(V (&x)[8], const Key& key) {
  const V a5 = xor_and(x[5], x[6], x[7]);
  const V a2 = xor_and(x[2], x[0], x[1]);
  const V a4 = xor_and(x[4], x[3], a5);
  const V a0 = xor_or(x[0], a2, x[1]);
  const V a6 = x[6] ^ x[3];
  const V a3 = xor_or(x[3], a4, a5);
  const V a1 = xor_or(x[1], a2, a0);
  const V b5 = xor_xor(a5, x[7], a4);
  const V y0 = xor3(x[7], a4, a1);
  const V b4 = xor_and(a4, b5, a6);
  const V b6 = xor_and(a6, y0, b5);

  const V y5 = b4 ^ a0;
  const V p = y0 ^ b6;
  const V y5_nor_y6 = andnot_xor(y5, a3, a2);
  x[0] = y0 ^ key(0);
  x[5] = y5 ^ key(5);
  x[6] = xor_xor(key(6), a3, a2);
  const V qn = xor3(a3, a2, b5);
  x[3] = xor_xor(key(3), b6, y5_nor_y6);
  const V y5_nor_y3 = andnot_xor(y5, b6, y5_nor_y6);
  const V r = xor_andnot(y5, qn, p);
  x[2] = xor3(a2, key(2), p);
  x[1] = xor3(a0, key(1), qn);
  x[4] = xor3(b5, key(4), y5_nor_y3);
  x[7] = xor3(a1, key(7), r);
}

template <class V, class Key>
PIXVEIL_INLINE void unsubstitute(V (&x)[8], const Key& key) {
  const V y0 = x[0] ^ key(0);
  const V y3n = x[3] ^ key(3);
  const V y4n = x[4] ^ key(4);
  const V y5 = x[5] ^ key(5);
  const V y6n = x[6] ^ key(6);

  const V b5 = xor_andnot(y4n, y5, y3n);
  const V b6 = xor_andnot(y3n, y5, y6n);
  const V a6 = xor_and(b6, y0, b5);
  const V p = y0 ^ b6;
  const V qn = y6n ^ b5;
  const V a2 = xor3(x[2], key(2), p);
  const V a0 = xor3(x[1], key(1), qn);
  const V a1 = xor3(x[7], key(7), xor_andnot(y5, qn, p));

  x[1] = xor_or(a1, a2, a0);
  x[0] = xor_or(a0, a2, x[1]);
  x[2] = xor_and(a2, x[0], x[1]);

  const V a4 = xor_and(y5 ^ a0, b5, a6);
  const V a5 = xor3(y0, a1, b5);
  x[3] = xor_or(y6n ^ a2, a4, a5);
  x[6] = a6 ^ x[3];
  x[7] = xor3(y0, a1, a4);
  x[4] = xor_and(a4, x[3], a5);
  x[5] = xor_and(a5, x[6], x[7]);
}

}  // namespace pipo

// PIPO with a byte of a block in each lane (see words.hpp). There are eight keys a round, after
// the eight that whiten.
struct Pipo {
  static constexpr int word_bits = 8;
  static constexpr size_t words = 8, stride = 1, head_rounds = 0, fixed_words = 7;

  template <class V, size_t Ways>
  PIXVEIL_INLINE static void enter(const u32* keys, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) way[i] = way[i] ^ V::splat32(keys[i]);
    }
  }
  template <class State>
  PIXVEIL_INLINE static void leave(const u32*, State&) {}
  template <class State>
  PIXVEIL_INLINE static void unenter(const u32* keys, State& x) {
    enter(keys, x);
  }
  template <class State>
  PIXVEIL_INLINE static void unleave(const u32*, State&) {}

  template <class V, size_t Ways>
  PIXVEIL_INLINE static void step(const u32* keys, size_t round, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      pipo::substitute(way, Key<V>{keys + 8 * round + 8});
      rotate_rows<1>(way);
    }
  }

  template <class V, size_t Ways>
  PIXVEIL_INLINE static void unstep(const u32* keys, size_t round, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      rotate_rows<-1>(way);
      pipo::unsubstitute(way, Key<V>{keys + 8 * round + 8});
    }
  }

  // The last byte enters all eight S-boxes, so only the whitening comes before it.
  template <class V>
  PIXVEIL_INLINE static void prepare(const u32* keys, V (&x)[1][words], V (&fixed)[fixed_words]) {
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 7; ++i) fixed[i] = x[0][i] ^ V::splat32(keys[i]);
  }

  template <class Fixed, class V, size_t Ways>
  PIXVEIL_INLINE static void resume(const u32* keys, const Fixed& fixed, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 7; ++i) take(fixed, i, x, i);
    PIXVEIL_UNROLL
    for (auto& way : x) way[7] = way[7] ^ V::splat32(keys[7]);
  }

  template <class V>
  struct Key {
    const u32* rows;
    PIXVEIL_INLINE V operator()(size_t row) const { return V::splat32(rows[row]); }
  };

 private:
  template <int Sign, size_t Row = 1, class V>
  PIXVEIL_INLINE static void rotate_rows(V (&x)[8]) {
    x[Row] = rotate<8, Sign * pipo::rotation(Row)>(x[Row]);
    if constexpr (Row < 7) rotate_rows<Sign, Row + 1>(x);
  }
};

}  // namespace pixveil::detail
