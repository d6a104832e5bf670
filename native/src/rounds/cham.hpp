// Revised CHAM's rounds (see words.hpp). A round has two keys: its number, then its round key.
// Round r changes x[r mod 4]. An even round leaves its closing rotation by 8 to the word's next
// users. One of them rotates by 8 again, and for 16-bit words the two cancel.
#pragma once

#include "rounds/words.hpp"

namespace pixveil::detail {

template <int Bits>
struct Cham {
  static constexpr int word_bits = Bits;
  static constexpr size_t words = 4, stride = 8, head_rounds = 8, fixed_words = 4;

  template <class State>
  PIXVEIL_INLINE static void enter(const u32*, State& x) {
    rotate_even_words<-8>(x);
  }
  template <class State>
  PIXVEIL_INLINE static void leave(const u32*, State& x) {
    rotate_even_words<8>(x);
  }
  template <class State>
  PIXVEIL_INLINE static void unenter(const u32* keys, State& x) {
    leave(keys, x);
  }
  template <class State>
  PIXVEIL_INLINE static void unleave(const u32* keys, State& x) {
    enter(keys, x);
  }

  template <class State>
  PIXVEIL_INLINE static void step(const u32* keys, size_t first, State& x) {
    PIXVEIL_UNROLL
    for (size_t r = 0; r < stride; ++r) round(keys + 2 * first, r, x);
  }

  template <class State>
  PIXVEIL_INLINE static void unstep(const u32* keys, size_t first, State& x) {
    PIXVEIL_UNROLL
    for (size_t left = stride; left > 0; --left) unround(keys + 2 * first, left - 1, x);
  }

  // Rounds 0, 1 and 4.
  template <class V>
  PIXVEIL_INLINE static void prepare(const u32* keys, V (&x)[1][words], V (&fixed)[fixed_words]) {
    enter(keys, x);
    round(keys, 0, x);
    round(keys, 1, x);
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 3; ++i) fixed[i] = x[0][i];
    round(keys, 4, x);
    fixed[3] = x[0][0];
  }

  template <class Fixed, class V, size_t Ways>
  PIXVEIL_INLINE static void resume(const u32* keys, const Fixed& fixed, V (&x)[Ways][words]) {
    take(fixed, 2, x, 2);
    round(keys, 2, x);
    take(fixed, 0, x, 0);
    round(keys, 3, x);
    take(fixed, 1, x, 1);
    take(fixed, 3, x, 0);
    PIXVEIL_UNROLL
    for (size_t r = 5; r < head_rounds; ++r) round(keys, r, x);
  }

 private:
  template <int N, class V, size_t Ways>
  PIXVEIL_INLINE static void rotate_even_words(V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      way[0] = rotate<Bits, N>(way[0]);
      way[2] = rotate<Bits, N>(way[2]);
    }
  }

  template <class V, size_t Ways>
  PIXVEIL_INLINE static void round(const u32* keys, size_t r, V (&x)[Ways][words]) {
    const V number = V::splat32(keys[2 * r]), key = V::splat32(keys[2 * r + 1]);
    PIXVEIL_UNROLL
    for (auto& way : x) {
      V& target = way[r % 4];
      const V next = way[(r + 1) % 4];
      if (r % 2 == 0) {
        target = add<Bits>(rotate<Bits, 8>(target) ^ number, rotate<Bits, 1>(next) ^ key);
      } else {
        target = rotate<Bits, 1>(add<Bits>(target ^ number, rotate<Bits, 16>(next) ^ key));
      }
    }
  }

  template <class V, size_t Ways>
  PIXVEIL_INLINE static void unround(const u32* keys, size_t r, V (&x)[Ways][words]) {
    const V number = V::splat32(keys[2 * r]), key = V::splat32(keys[2 * r + 1]);
    PIXVEIL_UNROLL
    for (auto& way : x) {
      V& target = way[r % 4];
      const V next = way[(r + 1) % 4];
      if (r % 2 == 0) {
        target = rotate<Bits, -8>(subtract<Bits>(target, rotate<Bits, 1>(next) ^ key) ^ number);
      } else {
        target = subtract<Bits>(rotate<Bits, -1>(target), rotate<Bits, 16>(next) ^ key) ^ number;
      }
    }
  }
};

}  // namespace pixveil::detail
