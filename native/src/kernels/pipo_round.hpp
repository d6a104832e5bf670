// PIPO's round on eight rows, for any type with the operations of logic.hpp and rotate_row.
//
// The key is added before the R-layer, where three-input logic takes most of it in for free, so
// its bytes come rotated back. The S-box's one NOT is left out, which complements five outputs;
// the key undoes that too. A round is 48 two-input operations, or 32 with ternary logic.
#pragma once

#include "kernels/sliced.hpp"

namespace pixveil::detail::pipo {

constexpr unsigned complemented_rows = 0b0101'1110;

// `key(i)` gives row i of the round key. A name that ends in `n` holds a complement.
template <class V, class Key>
PIXVEIL_INLINE void encrypt_round(V (&x)[8], const Key& key) {
  const V a5 = xor_and(x[5], x[6], x[7]);
  const V a4 = xor_and(x[4], x[3], a5);
  const V a6 = x[6] ^ x[3];
  const V a3 = xor_or(x[3], a4, a5);
  const V b5 = xor3(x[7], a4, a5);
  const V b4 = xor_and(a4, b5, a6);

  const V a2 = xor_and(x[2], x[0], x[1]);
  const V a0 = xor_or(x[0], a2, x[1]);
  const V a1 = xor_or(x[1], a2, a0);

  const V y0 = xor3(x[7], a4, a1);
  const V y5 = b4 ^ a0;
  const V b6 = xor_and(a6, y0, b5);
  const V y5_nor_y6 = andnot_xor(y5, a3, a2);
  const V y5_nor_y3 = andnot_xor(y5, b6, y5_nor_y6);

  const V p = y0 ^ b6;
  const V qn = xor3(a3, a2, b5);
  const V r = xor_andnot(y5, qn, p);

  x[3] = rotate_row<3>(xor3(b6, y5_nor_y6, key(3)));
  x[6] = rotate_row<1>(xor3(a3, a2, key(6)));
  x[5] = rotate_row<5>(y5 ^ key(5));
  x[7] = rotate_row<2>(xor3(a1, key(7), r));
  x[4] = rotate_row<6>(xor3(b5, key(4), y5_nor_y3));
  x[0] = y0 ^ key(0);
  x[1] = rotate_row<7>(xor3(a0, key(1), qn));
  x[2] = rotate_row<4>(xor3(a2, key(2), p));
}

template <class V, class Key>
PIXVEIL_INLINE void decrypt_round(V (&x)[8], const Key& key) {
  const V y0 = x[0] ^ key(0);
  const V y3n = rotate_row<5>(x[3]) ^ key(3);
  const V y4n = rotate_row<2>(x[4]) ^ key(4);
  const V y5 = rotate_row<3>(x[5]) ^ key(5);
  const V y6n = rotate_row<7>(x[6]) ^ key(6);

  const V b5 = xor_andnot(y4n, y5, y3n);
  const V b6 = xor_andnot(y3n, y5, y6n);
  const V a6 = xor_and(b6, y0, b5);
  const V p = y0 ^ b6;
  const V qn = y6n ^ b5;
  const V a2 = xor3(rotate_row<4>(x[2]), key(2), p);
  const V a0 = xor3(rotate_row<1>(x[1]), key(1), qn);
  const V a1 = xor3(rotate_row<6>(x[7]), key(7), xor_andnot(y5, qn, p));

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

}  // namespace pixveil::detail::pipo
