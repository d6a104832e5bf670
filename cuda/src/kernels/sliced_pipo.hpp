// PIPO on bit planes, for any V of rounds/logic.hpp. The S-layer is eight calls of the shared
// S-box, and the R-layer is only the choice of where their results go.
//
// `key(n)` gives bit n of the 64 key bits that a round uses, XOR pipo_flip(n), in every lane.
#pragma once

#include "kernels/sliced.hpp"
#include "rounds/pipo.hpp"

namespace pixveil::detail::gpu {

// The S-box wants some key rows complemented. They are stored so, which saves a NOT for each use.
PIXVEIL_INLINE constexpr u32 pipo_flip(size_t n) {
  return (pipo::complemented_rows >> n / 8 % 8 & 1) ? ~0u : 0;
}

// Key bits that all lanes share, each held as a mask of 32 bits.
template <class V>
struct SharedKey {
  const u32* masks;
  PIXVEIL_INLINE V operator()(size_t n) const { return V::splat32(masks[n]); }
};

PIXVEIL_INLINE constexpr size_t rotated(size_t row, size_t column) {
  return (column + static_cast<size_t>(pipo::rotation(row))) % 8;
}

// The round key of one S-box, in the form that rounds/pipo.hpp takes.
template <class V, class Key>
struct ColumnKey {
  const Key& key;
  u32 round;
  size_t column;

  PIXVEIL_INLINE V operator()(size_t row) const {
    const V bit = key(8 * row + rotated(row, column));
    return row == 0 && column < 5 ? bit ^ V::splat32(mask_of(round, column)) : bit;
  }
};

template <class V, class Key>
PIXVEIL_INLINE void pipo_whiten(Planes<V> (&x)[8], const Key& key) {
  PIXVEIL_UNROLL
  for (size_t n = 0; n < 64; ++n) {
    x[n / 8].bit[n % 8] = x[n / 8].bit[n % 8] ^ key(n) ^ V::splat32(pipo_flip(n));
  }
}

template <bool Undo, class V, class Key>
PIXVEIL_INLINE void pipo_round(Planes<V> (&x)[8], u32 round, const Key& key) {
  Planes<V> next[8];
  PIXVEIL_UNROLL
  for (size_t column = 0; column < 8; ++column) {
    V box[8];
    PIXVEIL_UNROLL
    for (size_t row = 0; row < 8; ++row)
      box[row] = x[row].bit[Undo ? rotated(row, column) : column];
    const ColumnKey<V, Key> column_key{key, round, column};
    if constexpr (Undo) {
      pipo::unsubstitute(box, column_key);
    } else {
      pipo::substitute(box, column_key);
    }
    PIXVEIL_UNROLL
    for (size_t row = 0; row < 8; ++row) {
      next[row].bit[Undo ? column : rotated(row, column)] = box[row];
    }
  }
  PIXVEIL_UNROLL
  for (size_t row = 0; row < 8; ++row) x[row] = next[row];
}

template <size_t KeyBits, u32 Count>
struct PipoRounds {
  static constexpr size_t key_words = KeyBits;
  static constexpr bool masked_key = true;

  // Two rounds a turn let the register allocator absorb the R-layer. Count is odd.
  template <bool Decrypt>
  PIXVEIL_INLINE static void run(const u32* masks, SlicedByte (&x)[1][8]) {
    if constexpr (!Decrypt) pipo_whiten(x[0], key_of(masks, 0));
    PIXVEIL_ROLLED
    for (u32 done = 0; done + 1 < Count; done += 2) {
      round<Decrypt>(masks, done, x[0]);
      round<Decrypt>(masks, done + 1, x[0]);
    }
    round<Decrypt>(masks, Count - 1, x[0]);
    if constexpr (Decrypt) pipo_whiten(x[0], key_of(masks, 0));
  }

  // The first S-layer mixes all eight bytes, so nothing can be precomputed.
  PIXVEIL_INLINE static void run_counters(const u32* masks, u64, SlicedByte (&x)[1][8]) {
    run<false>(masks, x);
  }

 private:
  PIXVEIL_INLINE static SharedKey<Plane> key_of(const u32* masks, u32 round) {
    return {masks + round % (KeyBits / 64) * 64};
  }

  template <bool Decrypt>
  PIXVEIL_INLINE static void round(const u32* masks, u32 done, SlicedByte (&x)[8]) {
    const u32 number = Decrypt ? Count - done : done + 1;
    pipo_round<Decrypt>(x, number, key_of(masks, number));
  }
};

}  // namespace pixveil::detail::gpu
