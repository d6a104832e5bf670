// The sliced form of 8-byte blocks, and the ways into and out of it.
//
// Row i is a vector that holds byte i of many blocks. Each 64-bit word of a row serves eight
// blocks, one at each bit position of its bytes, and byte k of the word holds their bit 7 - k.
// Rotating the state byte of every block is then one rotation of the word by whole bytes.
//
// A vector type V is a row of 64-bit words. Beyond what lanes.hpp asks, it provides:
//   V::splat                            one word in every place
//   V::spread_each(bytes)               word w is spread(byte w)
//   rotate_bytes_right<N>               within each word
//   repeat_low_byte                     byte 0 of each word in all of its bytes
// It may overload slice and unslice, and choose which block goes to which position.
#pragma once

#include "kernels/transpose.hpp"

namespace pixveil::detail {

// The bit of a state byte that each byte of a word stands for.
constexpr u64 bit_of_each_byte = 0x0102040810204080;

// The word that gives eight blocks the same byte. No table, since the byte may be secret.
PIXVEIL_INLINE constexpr u64 spread(u8 byte) {
  const u64 one_bit_each = (byte * u64{0x0101010101010101}) & bit_of_each_byte;
  const u64 flags = ((one_bit_each + 0x7f7f7f7f7f7f7f7f) >> 7) & 0x0101010101010101;
  return flags * 0xff;
}

// Rotates the state byte of every block left.
template <int Bits, class V>
PIXVEIL_INLINE V rotate_row(V row) {
  return rotate_bytes_right<Bits>(row);
}

// Adds two rows as bytes. `carry` is all ones for each block that has one, going in and out.
// A parallel prefix over the eight bits keeps all but three operations off the chain of carries.
template <class V>
PIXVEIL_INLINE V add_rows(V a, V b, V& carry) {
  const V sum = a ^ b;
  V makes = a & b;
  V stops = sum ^ V::splat(~u64{0});
  makes = xor_andnot(makes, stops, shift_right<8>(makes));
  stops = stops | shift_right<8>(stops);
  makes = xor_andnot(makes, stops, shift_right<16>(makes));
  stops = stops | shift_right<16>(stops);
  makes = xor_andnot(makes, stops, shift_right<32>(makes));
  stops = stops | shift_right<32>(stops);

  const V out_of_each_bit = xor_andnot(makes, stops, carry);
  const V result = xor3(sum, shift_right<8>(out_of_each_bit), shift_left<56>(carry));
  carry = repeat_low_byte(out_of_each_bit);
  return result;
}

// Byte j of each word of x[i] changes places with byte i of that word of x[j].
template <class V>
PIXVEIL_INLINE void transpose_bytes(V (&x)[8]) {
  perfect_shuffle<8, 3>(x);
  perfect_shuffle<64, 1>(x);
}

template <class V>
PIXVEIL_INLINE void slice(V (&x)[8]) {
  transpose_bits(x);
  reverse(x);
  transpose_bytes(x);
}

template <class V>
PIXVEIL_INLINE void unslice(V (&x)[8]) {
  transpose_bytes(x);
  reverse(x);
  transpose_bits(x);
}

}  // namespace pixveil::detail
