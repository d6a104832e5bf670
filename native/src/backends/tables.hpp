// Constants that let a byte shuffle or GFNI do the work of rotations.
#pragma once

#include "bits.hpp"

namespace pixveil::detail {

// The order of a word's eight bytes that rotates each lane of Bits left by N, a multiple of 8.
template <int Bits, int N>
constexpr u64 rotation_order = [] {
  constexpr u64 size = Bits / 8;
  u64 order = 0;
  for (u64 k = 0; k < 8; ++k) order |= (k - k % size + (k + size - N / 8) % size) << 8 * k;
  return order;
}();

// xor_rotations is linear, so it is the XOR of its values on the two nibbles of a byte.
template <int A, int B, int C>
struct NibbleTables {
  static constexpr u64 entries(unsigned first, unsigned shift) {
    u64 word = 0;
    for (unsigned k = 0; k < 8; ++k) {
      const auto x = static_cast<u8>((first + k) << shift);
      word |= static_cast<u64>(std::rotl(x, A) ^ std::rotl(x, B) ^ std::rotl(x, C)) << 8 * k;
    }
    return word;
  }
  static constexpr u64 low[2] = {entries(0, 0), entries(8, 0)};
  static constexpr u64 high[2] = {entries(0, 4), entries(8, 4)};
};

// GFNI's matrix for a left rotation. Byte 7 - i picks the source of bit i.
consteval u64 rotation_matrix(int bits) { return std::rotr(u64{0x0102040810204080}, 8 * bits); }

}  // namespace pixveil::detail
