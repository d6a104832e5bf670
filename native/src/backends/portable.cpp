// Eight blocks at a time in 64-bit integers.
#include "kernels/all.hpp"

namespace pixveil::detail {
namespace {

struct Word {
  static constexpr size_t registers = 16;
  u64 bits;

  PIXVEIL_INLINE static Word splat(u64 word) { return {word}; }
  PIXVEIL_INLINE static Word spread_each(u64 bytes) { return {spread(static_cast<u8>(bytes))}; }
  PIXVEIL_INLINE static Word load(const u8* from) {
    Word word;
    std::memcpy(&word.bits, from, sizeof word.bits);
    return word;
  }
  PIXVEIL_INLINE void store(u8* to) const { std::memcpy(to, &bits, sizeof bits); }
};

PIXVEIL_INLINE Word operator^(Word a, Word b) { return {a.bits ^ b.bits}; }
PIXVEIL_INLINE Word operator&(Word a, Word b) { return {a.bits & b.bits}; }
PIXVEIL_INLINE Word operator|(Word a, Word b) { return {a.bits | b.bits}; }
PIXVEIL_INLINE Word andnot(Word a, Word b) { return {~a.bits & b.bits}; }
PIXVEIL_INLINE Word repeat_low_byte(Word a) { return {(a.bits & 0xff) * 0x0101010101010101}; }

template <int Bits>
PIXVEIL_INLINE Word shift_left(Word a) {
  return {a.bits << Bits};
}

template <int Bits>
PIXVEIL_INLINE Word shift_right(Word a) {
  return {a.bits >> Bits};
}

template <int N>
PIXVEIL_INLINE Word rotate_bytes_right(Word a) {
  return {std::rotr(a.bits, 8 * N)};
}

}  // namespace

constinit const KernelTable portable_kernels = make_kernel_table<Word>();

}  // namespace pixveil::detail
