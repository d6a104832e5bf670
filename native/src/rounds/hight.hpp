// HIGHT's rounds (see words.hpp). There are four keys a round, and then the eight whitening keys.
// The bytes move only at the end: in round r, the specification's X[j] is x[(j - r) mod 8]. A round
// is four branches, each from a byte x[s] into x[s + 1], for every s with the parity of r.
#pragma once

#include "rounds/words.hpp"

namespace pixveil::detail {

struct Hight {
  static constexpr int word_bits = 8;
  static constexpr size_t words = 8, stride = 8, head_rounds = 8, fixed_words = 11;
  static constexpr size_t first_whitening = 128, last_whitening = 132;  // indices of keys

  template <class State>
  PIXVEIL_INLINE static void enter(const u32* keys, State& x) {
    whiten<false>(keys + first_whitening, x);
  }
  template <class State>
  PIXVEIL_INLINE static void leave(const u32* keys, State& x) {
    shift<1>(x);
    whiten<false>(keys + last_whitening, x);
  }
  template <class State>
  PIXVEIL_INLINE static void unenter(const u32* keys, State& x) {
    whiten<true>(keys + first_whitening, x);
  }
  template <class State>
  PIXVEIL_INLINE static void unleave(const u32* keys, State& x) {
    whiten<true>(keys + last_whitening, x);
    shift<7>(x);
  }

  template <class State>
  PIXVEIL_INLINE static void step(const u32* keys, size_t first, State& x) {
    PIXVEIL_UNROLL
    for (size_t r = 0; r < stride; ++r) {
      PIXVEIL_UNROLL
      for (size_t s = r % 2; s < 8; s += 2) branch<false>(keys + 4 * first, r, s, x);
    }
  }

  template <class State>
  PIXVEIL_INLINE static void unstep(const u32* keys, size_t first, State& x) {
    PIXVEIL_UNROLL
    for (size_t left = stride; left > 0; --left) {
      PIXVEIL_UNROLL
      for (size_t s = (left - 1) % 2; s < 8; s += 2) branch<true>(keys + 4 * first, left - 1, s, x);
    }
  }

  // The last byte reaches x[s] in round s + 1, so 16 branches come before it: four rounds' worth.
  // The values are x[0..6], then the four terms that x[6] sends into the last byte.
  template <class V>
  PIXVEIL_INLINE static void prepare(const u32* keys, V (&x)[1][words], V (&fixed)[fixed_words]) {
    enter(keys, x);
    PIXVEIL_UNROLL
    for (size_t r = 0; r < 7; ++r) {
      PIXVEIL_UNROLL
      for (size_t s = r % 2; s < 6; s += 2) {
        if (r <= s) branch<false>(keys, r, s, x);
      }
      if (r % 2 == 0) fixed[7 + r / 2] = term(keys, r, 6, x[0][6]);
    }
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 7; ++i) fixed[i] = x[0][i];
  }

  template <class Fixed, class V, size_t Ways>
  PIXVEIL_INLINE static void resume(const u32* keys, const Fixed& fixed, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (size_t r = 0; r < head_rounds; ++r) {
      if (r > 0) take(fixed, r - 1, x, r - 1);
      PIXVEIL_UNROLL
      for (size_t s = r % 2; s < 8; s += 2) {
        if (s == 7 || r > s) branch<false>(keys, r, s, x);
      }
      PIXVEIL_UNROLL
      for (size_t w = 0; w < Ways; ++w) {
        if (r % 2 == 0) x[w][7] = combine<false>(r, 6, x[w][7], fixed(w, 7 + r / 2));
      }
    }
  }

 private:
  // Branches alternate between X[j+1] += F1(X[j]) ^ key and X[j+1] ^= F0(X[j]) + key.
  PIXVEIL_INLINE static constexpr bool adds(size_t r, size_t s) { return (r + s) % 4 == 0; }

  template <class V>
  PIXVEIL_INLINE static V term(const u32* keys, size_t r, size_t s, V source) {
    const V key = V::splat32(keys[4 * r + (r + s) % 8 / 2]);
    if (adds(r, s)) return xor_rotations<3, 4, 6>(source) ^ key;
    return add<8>(xor_rotations<1, 2, 7>(source), key);
  }

  template <bool Undo, class V>
  PIXVEIL_INLINE static V combine(size_t r, size_t s, V target, V value) {
    if (!adds(r, s)) return target ^ value;
    return Undo ? subtract<8>(target, value) : add<8>(target, value);
  }

  template <bool Undo, class V, size_t Ways>
  PIXVEIL_INLINE static void branch(const u32* keys, size_t r, size_t s, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      way[(s + 1) % 8] = combine<Undo>(r, s, way[(s + 1) % 8], term(keys, r, s, way[s]));
    }
  }

  template <bool Undo, class V, size_t Ways>
  PIXVEIL_INLINE static void whiten(const u32* keys, V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      PIXVEIL_UNROLL
      for (size_t s = 0; s < 8; s += 2) {
        way[s] = combine<Undo>(0, s, way[s], V::splat32(keys[s / 2]));
      }
    }
  }

  template <size_t By, class V, size_t Ways>
  PIXVEIL_INLINE static void shift(V (&x)[Ways][words]) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      V before[8];
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) before[i] = way[i];
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) way[i] = before[(i + By) % 8];
    }
  }
};

}  // namespace pixveil::detail
