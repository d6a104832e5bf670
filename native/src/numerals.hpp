// Conversions between strings of numerals and big-endian integers, most significant first.
// A radix that is a power of two takes linear time, with no branch or division on the values.
// Any other takes quadratic time, and divides.
#pragma once

#include <span>

#include "secret.hpp"

namespace pixveil::detail {

class Radix {
 public:
  // For integers of at most `max_numerals` numerals, plus the few bytes that FF1 adds.
  Radix(u32 radix, size_t max_numerals);

  // The bytes that radix^count - 1 takes.
  size_t byte_length(size_t count);

  // Writes the value of `numerals`, which must fit, with leading zeros.
  void to_bytes(std::span<const u16> numerals, std::span<u8> bytes);

  // Writes the value of `bytes`, modulo radix^numerals.size().
  void to_numerals(std::span<const u8> bytes, std::span<u16> numerals);

  // a += b or a -= b, modulo radix^a.size().
  void add(std::span<u16> a, std::span<const u16> b) const;
  void subtract(std::span<u16> a, std::span<const u16> b) const;

 private:
  // Leaves the value in limbs_, and returns how many of them it may fill.
  size_t to_limbs(std::span<const u16> numerals);

  u32 radix_;
  unsigned bits_;       // of a numeral, if the radix is a power of two; else 0
  size_t group_ = 0;    // numerals that fit in a limb
  u64 group_base_ = 1;  // radix^group_
  Secret<u32> limbs_;   // least significant first
};

}  // namespace pixveil::detail
