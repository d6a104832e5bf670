// Three-input operations on any type with ^, &, | and andnot. A backend that has one instruction
// for them overloads these names.
#pragma once

#include "bits.hpp"

namespace pixveil::detail {

template <class V>
PIXVEIL_INLINE V xor3(V a, V b, V c) {
  return (a ^ b) ^ c;
}

// The same value, grouped so that two-input logic can share b ^ c.
template <class V>
PIXVEIL_INLINE V xor_xor(V a, V b, V c) {
  return a ^ (b ^ c);
}

template <class V>
PIXVEIL_INLINE V xor_and(V a, V b, V c) {
  return a ^ (b & c);
}

template <class V>
PIXVEIL_INLINE V xor_or(V a, V b, V c) {
  return a ^ (b | c);
}

// a ^ (~b & c)
template <class V>
PIXVEIL_INLINE V xor_andnot(V a, V b, V c) {
  return a ^ andnot(b, c);
}

// ~a & (b ^ c)
template <class V>
PIXVEIL_INLINE V andnot_xor(V a, V b, V c) {
  return andnot(a, b ^ c);
}

// Exchanges the bits of `b` under `mask` with the bits of `a` that lie `Distance` places higher.
template <int Distance, class V>
PIXVEIL_INLINE void swap_bits(V& a, V& b, V mask) {
  const V difference = (shift_right<Distance>(a) ^ b) & mask;
  a = a ^ shift_left<Distance>(difference);
  b = b ^ difference;
}

}  // namespace pixveil::detail
