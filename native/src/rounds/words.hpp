// What the ciphers in this folder have in common. All of it compiles for CUDA as well.
//
// A cipher works on `V x[Ways][words]`. x[w][i] holds word i (little-endian) of as many blocks as V
// has lanes of `word_bits`, and the ways are independent. V provides ^, &, |, andnot,
// V::splat32(word) and, lane by lane, add<Bits>, subtract<Bits> and rotl<Bits, N>.
//
// `keys` is Schedule::keys, where a key narrower than 32 bits is repeated to fill them. A cipher
// has:
//   enter, step, leave          encryption; step(keys, r, x) runs rounds r .. r + stride - 1
//   unleave, unstep, unenter    their inverses
//   prepare, resume             CTR. prepare does the early work that does not read a block's last
//                               word, giving `fixed_words` values. resume takes those, as
//                               fixed(way, index), and the last word, which is in place in x, to
//                               the state after `head_rounds`.
#pragma once

#include "rounds/logic.hpp"

namespace pixveil::detail {

// `lane` in each Bits-wide lane of 32 bits.
template <int Bits>
PIXVEIL_INLINE constexpr u32 repeat(u32 lane) {
  return lane * (Bits == 8 ? 0x01010101u : Bits == 16 ? 0x00010001u : 1u);
}

// An integer of up to 32 bits as a V. It has several lanes if it is wider than the cipher's word.
template <class T>
struct Scalar {
  T bits;

  PIXVEIL_INLINE static Scalar splat32(u32 word) { return {static_cast<T>(word)}; }
  PIXVEIL_INLINE friend Scalar operator^(Scalar a, Scalar b) { return splat32(a.bits ^ b.bits); }
  PIXVEIL_INLINE friend Scalar operator&(Scalar a, Scalar b) { return splat32(a.bits & b.bits); }
  PIXVEIL_INLINE friend Scalar operator|(Scalar a, Scalar b) { return splat32(a.bits | b.bits); }
  PIXVEIL_INLINE friend Scalar andnot(Scalar a, Scalar b) { return splat32(~u32{a.bits} & b.bits); }
};

template <int Bits, class T>
PIXVEIL_INLINE Scalar<T> add(Scalar<T> x, Scalar<T> y) {
  // Carries must stop at the top bit of a lane.
  constexpr u32 top = Bits == 8 * sizeof(T) ? 0 : repeat<Bits>(1u << (Bits - 1));
  const u32 a = x.bits, b = y.bits;
  return Scalar<T>::splat32(((a & ~top) + (b & ~top)) ^ ((a ^ b) & top));
}

template <int Bits, class T>
PIXVEIL_INLINE Scalar<T> subtract(Scalar<T> x, Scalar<T> y) {
  constexpr u32 top = Bits == 8 * sizeof(T) ? 0 : repeat<Bits>(1u << (Bits - 1));
  const u32 a = x.bits, b = y.bits;
  return Scalar<T>::splat32(((a | top) - (b & ~top)) ^ ((a ^ ~b) & top));
}

template <int Bits, int N, class T>
PIXVEIL_INLINE Scalar<T> rotl(Scalar<T> x) {
  if constexpr (Bits == 8 * sizeof(T)) {
    return {static_cast<T>(x.bits << N | x.bits >> (Bits - N))};
  } else {
    constexpr u32 low = repeat<Bits>((1u << N) - 1);
    const u32 a = x.bits;
    return Scalar<T>::splat32((a << N & ~low) | (a >> (Bits - N) & low));
  }
}

// Left by N, which may be negative or a multiple of Bits.
template <int Bits, int N, class V>
PIXVEIL_INLINE V rotate(V x) {
  if constexpr (N % Bits == 0) {
    return x;
  } else {
    return rotl<Bits, (N % Bits + Bits) % Bits>(x);
  }
}

// The XOR of three left rotations of each byte. A backend with a shorter way overloads it.
template <int A, int B, int C, class V>
PIXVEIL_INLINE V xor_rotations(V x) {
  return xor3(rotl<8, A>(x), rotl<8, B>(x), rotl<8, C>(x));
}

// For resume: word `word` of every way becomes prepared value `index`.
template <class Fixed, class V, size_t Ways, size_t Words>
PIXVEIL_INLINE void take(const Fixed& fixed, size_t index, V (&x)[Ways][Words], size_t word) {
  PIXVEIL_UNROLL
  for (size_t w = 0; w < Ways; ++w) x[w][word] = fixed(w, index);
}

template <class Cipher, class State>
PIXVEIL_INLINE void finish_encryption(const u32* keys, size_t first, size_t rounds, State& x) {
  for (size_t r = first; r < rounds; r += Cipher::stride) Cipher::step(keys, r, x);
  Cipher::leave(keys, x);
}

template <class Cipher, class State>
PIXVEIL_INLINE void encrypt_words(const u32* keys, size_t rounds, State& x) {
  Cipher::enter(keys, x);
  finish_encryption<Cipher>(keys, 0, rounds, x);
}

template <class Cipher, class State>
PIXVEIL_INLINE void decrypt_words(const u32* keys, size_t rounds, State& x) {
  Cipher::unleave(keys, x);
  for (size_t r = rounds; r > 0; r -= Cipher::stride) Cipher::unstep(keys, r - Cipher::stride, x);
  Cipher::unenter(keys, x);
}

}  // namespace pixveil::detail
