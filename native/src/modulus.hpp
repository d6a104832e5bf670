// Arithmetic modulo a public number from 2 to 2^56, with no division or branch on the values.
#pragma once

#include "bits.hpp"

namespace pixveil::detail {

class Modulus {
 public:
  static constexpr u64 largest = u64{1} << 56;

  explicit Modulus(u64 m) : m_(m), inverse_(UINT64_MAX / m) {}

  u64 add(u64 a, u64 b) const { return lift(a + b - m_); }
  u64 subtract(u64 a, u64 b) const { return lift(a - b); }

  // Leaves the quotient in x. Barrett's estimate of it is short by at most one.
  u64 divide(u64& x) const {
    const u64 estimate = high_product(x, inverse_), excess = x - estimate * m_ - m_;
    x = estimate + 1 - (excess >> 63);
    return lift(excess);
  }

  u64 reduce(u64 x) const { return divide(x); }

  // Of high * 2^32 + low, which comes in as many bits at a time as a remainder has to spare.
  u64 reduce(u64 high, u32 low) const {
    u64 rest = reduce(high);
    if (m_ >> 32 == 0) return reduce(rest << 32 | low);
    if (m_ >> 48 == 0) return reduce(reduce(rest << 16 | low >> 16) << 16 | (low & 0xffff));
    for (int shift = 24; shift >= 0; shift -= 8) rest = reduce(rest << 8 | (low >> shift & 0xff));
    return rest;
  }

 private:
  // From -m .. m - 1 to 0 .. m - 1.
  u64 lift(u64 x) const { return x + (m_ & (0 - (x >> 63))); }

  static u64 high_product(u64 a, u64 b) {
#ifdef __SIZEOF_INT128__
    return static_cast<u64>(static_cast<__uint128_t>(a) * b >> 64);
#else
    const u64 a0 = a & UINT32_MAX, a1 = a >> 32, b0 = b & UINT32_MAX, b1 = b >> 32;
    const u64 middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (middle & UINT32_MAX)) >> 32);
#endif
  }

  u64 m_, inverse_;
};

}  // namespace pixveil::detail
