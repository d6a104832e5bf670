// LEA's rounds (see words.hpp). There are six keys a round. The words never move: in round r, the
// specification's X[j] is x[(j + r) mod 4].
#pragma once

#include "rounds/words.hpp"

namespace pixveil::detail {

struct Lea {
  static constexpr int word_bits = 32;
  static constexpr size_t words = 4, stride = 4, head_rounds = 4, fixed_words = 5;

  template <class State>
  PIXVEIL_INLINE static void enter(const u32*, State&) {}
  template <class State>
  PIXVEIL_INLINE static void leave(const u32*, State&) {}
  template <class State>
  PIXVEIL_INLINE static void unenter(const u32*, State&) {}
  template <class State>
  PIXVEIL_INLINE static void unleave(const u32*, State&) {}

  template <class State>
  PIXVEIL_INLINE static void step(const u32* keys, size_t first, State& x) {
    PIXVEIL_UNROLL
    for (size_t r = 0; r < stride; ++r) round(keys + 6 * first, r, x);
  }

  template <class State>
  PIXVEIL_INLINE static void unstep(const u32* keys, size_t first, State& x) {
    PIXVEIL_UNROLL
    for (size_t left = stride; left > 0; --left) {
      unmix<0>(keys + 6 * first, left - 1, x);
      unmix<1>(keys + 6 * first, left - 1, x);
      unmix<2>(keys + 6 * first, left - 1, x);
    }
  }

  // Two thirds of round 0, and a third of round 1.
  template <class V>
  PIXVEIL_INLINE static void prepare(const u32* keys, V (&x)[1][words], V (&fixed)[fixed_words]) {
    fixed[0] = x[0][0];
    fixed[2] = x[0][2];
    mix<1>(keys, 0, x);
    mix<0>(keys, 0, x);
    fixed[1] = x[0][1];
    fixed[3] = x[0][2];
    mix<0>(keys, 1, x);
    fixed[4] = x[0][2];
  }

  template <class Fixed, class V, size_t Ways>
  PIXVEIL_INLINE static void resume(const u32* keys, const Fixed& fixed, V (&x)[Ways][words]) {
    take(fixed, 2, x, 2);
    mix<2>(keys, 0, x);
    take(fixed, 0, x, 0);
    mix<2>(keys, 1, x);
    take(fixed, 3, x, 2);
    mix<1>(keys, 1, x);
    take(fixed, 1, x, 1);
    take(fixed, 4, x, 2);
    round(keys, 2, x);
    round(keys, 3, x);
  }

 private:
  template <size_t J>
  static constexpr int rotation = J == 0 ? 9 : (J == 1 ? -5 : -3);

  // The next round's X[J], from this round's X[J] and X[J + 1].
  template <size_t J, class V, size_t Ways>
  PIXVEIL_INLINE static void mix(const u32* keys, size_t r, V (&x)[Ways][words]) {
    const V a = V::splat32(keys[6 * r + 2 * J]), b = V::splat32(keys[6 * r + 2 * J + 1]);
    PIXVEIL_UNROLL
    for (auto& way : x) {
      V& target = way[(r + J + 1) % 4];
      target = rotate<32, rotation<J>>(add<32>(way[(r + J) % 4] ^ a, target ^ b));
    }
  }

  template <size_t J, class V, size_t Ways>
  PIXVEIL_INLINE static void unmix(const u32* keys, size_t r, V (&x)[Ways][words]) {
    const V a = V::splat32(keys[6 * r + 2 * J]), b = V::splat32(keys[6 * r + 2 * J + 1]);
    PIXVEIL_UNROLL
    for (auto& way : x) {
      V& target = way[(r + J + 1) % 4];
      target = subtract<32>(rotate<32, -rotation<J>>(target), way[(r + J) % 4] ^ a) ^ b;
    }
  }

  template <class State>
  PIXVEIL_INLINE static void round(const u32* keys, size_t r, State& x) {
    mix<2>(keys, r, x);
    mix<1>(keys, r, x);
    mix<0>(keys, r, x);
  }
};

}  // namespace pixveil::detail
