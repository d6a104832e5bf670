// HIGHT on bit planes, with a counter precomputation for runs of 65,536 blocks.
//
// Hight::prepare holds for only 256 blocks, and a thread's lie further apart. They do share the
// counter's first six bytes, so the first rounds run on a type that slices a byte only once it has
// met one of the other two. That takes 12 of the 128 round functions off the planes.
#pragma once

#include "kernels/sliced.hpp"
#include "rounds/hight.hpp"

namespace pixveil::detail::gpu {

// One byte of every block, as a V of rounds/words.hpp. Once the rounds are unrolled, `shared` is a
// constant, and the form that nothing reads is never made.
struct LazyByte {
  SlicedByte planes;
  bool shared = false;  // by all the blocks
  u32 repeated = 0;     // if so, the byte four times

  PIXVEIL_INLINE static LazyByte splat32(u32 word) {
    return {SlicedByte::splat32(word), true, word};
  }
};

PIXVEIL_INLINE LazyByte operator^(LazyByte x, LazyByte y) {
  if (x.shared && y.shared) return LazyByte::splat32(x.repeated ^ y.repeated);
  return {x.planes ^ y.planes};
}

template <int Bits, int N>
PIXVEIL_INLINE LazyByte rotl(LazyByte x) {
  if (x.shared) return LazyByte::splat32(x.repeated << N | x.repeated >> (32 - N));
  return {rotl<Bits, N>(x.planes)};
}

template <int Bits>
PIXVEIL_INLINE LazyByte add(LazyByte x, LazyByte y) {
  if (x.shared && y.shared) return LazyByte::splat32(permute<0>(x.repeated + y.repeated));
  return {add<Bits>(x.planes, y.planes)};
}

template <int Bits>
PIXVEIL_INLINE LazyByte subtract(LazyByte x, LazyByte y) {
  return {subtract<Bits>(x.planes, y.planes)};
}

struct HightRounds {
  static constexpr size_t key_words = Hight::last_whitening + 4;
  static constexpr bool masked_key = false;

  template <bool Decrypt>
  PIXVEIL_INLINE static void run(const u32* keys, SlicedByte (&x)[1][8]) {
    run_rounds<Hight, 32, Decrypt>(keys, x);
  }

  PIXVEIL_INLINE static void run_counters(const u32* keys, u64 first, SlicedByte (&x)[1][8]) {
    if ((first & 0xffff) + sliced_reach <= 0xffff) {
      LazyByte lazy[1][8];
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) {
        const u32 repeated = permute<0>(static_cast<u32>(first >> (56 - 8 * i)));
        lazy[0][i] = i < 6 ? LazyByte::splat32(repeated) : LazyByte{x[0][i]};
      }
      Hight::enter(keys, lazy);
      Hight::step(keys, 0, lazy);
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) x[0][i] = lazy[0][i].planes;
    } else {
      Hight::enter(keys, x);
      Hight::step(keys, 0, x);
    }
    finish_rounds<Hight, 32>(keys, Hight::stride, x);
  }
};

}  // namespace pixveil::detail::gpu
