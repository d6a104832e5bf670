// LEA and CHAM. A piece is one block of four 32-bit words, or two blocks of four 16-bit words.
#pragma once

#include <type_traits>

#include "kernels/batch.hpp"

namespace pixveil::detail::gpu {

// The same 16-bit word of two blocks, as a V of rounds/words.hpp.
struct Halves {
  u32 bits;

  PIXVEIL_INLINE static Halves splat32(u32 word) { return {word}; }
};

PIXVEIL_INLINE Halves operator^(Halves x, Halves y) { return {x.bits ^ y.bits}; }

// The high half comes from a second sum, in which the low half cannot carry.
template <int Bits>
PIXVEIL_INLINE Halves add(Halves x, Halves y) {
  return Halves{permute<0x7610>(x.bits + y.bits, x.bits + (y.bits & 0xffff0000))};
}

template <int Bits>
PIXVEIL_INLINE Halves subtract(Halves x, Halves y) {
  return Halves{permute<0x7610>(x.bits - y.bits, x.bits - (y.bits & 0xffff0000))};
}

template <int Bits, int N>
PIXVEIL_INLINE Halves rotl(Halves x) {
  if constexpr (N == 8) {
    return Halves{permute<0x2301>(x.bits)};
  } else {
    return Halves{select(repeat<16>((1u << N) - 1), x.bits >> (16 - N), x.bits << N)};
  }
}

template <class Rounds, size_t Count, size_t KeysPerRound>
struct Worded {
  static constexpr size_t block_size = Rounds::word_bits / 2, pieces = 8;
  static constexpr size_t key_words = Count * KeysPerRound;
  static constexpr bool masked_key = false;

  // Unless the last word of the counter wraps among a thread's blocks, they share their other
  // words, and the work on those is done once.
  PIXVEIL_INLINE static void keystream(const u32* keys, Counter first, Piece (&out)[pieces]) {
    static_assert(Rounds::head_rounds == Rounds::stride);
    constexpr u64 step = piece_stride / block_size, largest = (u64{1} << Rounds::word_bits) - 1;
    constexpr u64 reach = (pieces - 1) * step + piece_size / block_size - 1;
    V x[pieces][4];
    if ((first.low & largest) + reach <= largest) {
      V common[1][4];
      Fixed fixed;
      unpack(counter_piece(first), common[0]);
      Rounds::prepare(keys, common, fixed.values);
      PIXVEIL_UNROLL
      for (size_t j = 0; j < pieces; ++j) unpack(counter_piece(first + j * step), x[j]);
      Rounds::resume(keys, fixed, x);
    } else {
      PIXVEIL_UNROLL
      for (size_t j = 0; j < pieces; ++j) unpack(counter_piece(first + j * step), x[j]);
      Rounds::enter(keys, x);
      Rounds::step(keys, 0, x);
    }
    finish_rounds<Rounds, Count>(keys, Rounds::head_rounds, x);
    PIXVEIL_UNROLL
    for (size_t j = 0; j < pieces; ++j) out[j] = pack(x[j]);
  }

  template <bool Decrypt>
  PIXVEIL_INLINE static void crypt(const u32* keys, Piece (&data)[pieces]) {
    V x[pieces][4];
    PIXVEIL_UNROLL
    for (size_t j = 0; j < pieces; ++j) unpack(data[j], x[j]);
    run_rounds<Rounds, Count, Decrypt>(keys, x);
    PIXVEIL_UNROLL
    for (size_t j = 0; j < pieces; ++j) data[j] = pack(x[j]);
  }

 private:
  static constexpr bool paired = block_size == 8;
  using V = std::conditional_t<paired, Halves, Scalar<u32>>;

  struct Fixed {
    V values[Rounds::fixed_words];
    PIXVEIL_INLINE V operator()(size_t, size_t index) const { return values[index]; }
  };

  PIXVEIL_INLINE static u32 big_endian(u64 word) { return permute<0x0123>(static_cast<u32>(word)); }

  PIXVEIL_INLINE static Piece counter_piece(Counter counter) {
    const u64 front = paired ? counter.low : counter.high;
    const u64 back = paired ? counter.low + 1 : counter.low;
    return {{big_endian(front >> 32), big_endian(front), big_endian(back >> 32), big_endian(back)}};
  }

  PIXVEIL_INLINE static void unpack(Piece piece, V (&x)[4]) {
    const auto& [a, b, c, d] = piece.words;
    x[0] = {paired ? permute<0x5410>(a, c) : a};
    x[1] = {paired ? permute<0x7632>(a, c) : b};
    x[2] = {paired ? permute<0x5410>(b, d) : c};
    x[3] = {paired ? permute<0x7632>(b, d) : d};
  }

  PIXVEIL_INLINE static Piece pack(const V (&x)[4]) {
    const u32 a = x[0].bits, b = x[1].bits, c = x[2].bits, d = x[3].bits;
    if constexpr (paired) {
      return {{permute<0x5410>(a, b), permute<0x5410>(c, d), permute<0x7632>(a, b),
               permute<0x7632>(c, d)}};
    } else {
      return {{a, b, c, d}};
    }
  }
};

}  // namespace pixveil::detail::gpu
