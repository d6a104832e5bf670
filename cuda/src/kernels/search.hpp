// Tries PIPO-64/128 keys side by side, one to a lane. A candidate is the value of the key's first
// five bytes, read as a little-endian integer.
#pragma once

#include "kernels/sliced_pipo.hpp"

namespace pixveil::detail::gpu {

constexpr size_t candidate_bits = 40;
constexpr u64 no_candidate = ~u64{0};

struct Search {
  u64 first, end;  // candidates
  u64* found;
  u32 key[128], plaintext[64], ciphertext[64];  // a mask for each bit; the key's are flipped
};

template <class V>
struct CandidateKey {
  V low[candidate_bits];
  const u32* masks;
  PIXVEIL_INLINE V operator()(size_t n) const {
    return n < candidate_bits ? low[n] : V::splat32(masks[n]);
  }
};

// The lanes hold the candidates from `base`, a multiple of their number. `numbers` gives the low
// bits of each lane's own number. A lane of the result is 0 if its candidate fits.
template <class V, size_t LaneBits>
PIXVEIL_INLINE V misses(const Search& search, u64 base, const V (&numbers)[LaneBits]) {
  CandidateKey<V> even;
  even.masks = search.key;
  PIXVEIL_UNROLL
  for (size_t n = 0; n < LaneBits; ++n) even.low[n] = numbers[n] ^ V::splat32(pipo_flip(n));
  PIXVEIL_UNROLL
  for (size_t n = LaneBits; n < candidate_bits; ++n) {
    even.low[n] = V::splat32(mask_of(base, n) ^ pipo_flip(n));
  }
  const SharedKey<V> odd{search.key + 64};

  Planes<V> x[8];
  PIXVEIL_UNROLL
  for (size_t n = 0; n < 64; ++n) x[n / 8].bit[n % 8] = V::splat32(search.plaintext[n]);
  pipo_whiten(x, even);
  PIXVEIL_ROLLED
  for (u32 round = 1; round < 13; round += 2) {
    pipo_round<false>(x, round, odd);
    pipo_round<false>(x, round + 1, even);
  }
  pipo_round<false>(x, 13, odd);

  V missed = V::splat32(0);
  PIXVEIL_UNROLL
  for (size_t n = 0; n < 64; ++n) {
    missed = missed | (x[n / 8].bit[n % 8] ^ V::splat32(search.ciphertext[n]));
  }
  return missed;
}

// Stores a candidate among the 32 from `base` that fits and was asked for. Should two fit, either
// store may win.
PIXVEIL_INLINE void report(const Search& search, u64 base, u32 missed) {
  PIXVEIL_ROLLED
  for (u32 hits = ~missed; hits != 0; hits >>= 1, ++base) {
    if ((hits & 1) && base >= search.first && base < search.end) *search.found = base;
  }
}

PIXVEIL_INLINE void search_thread(const Search& search, u32 block, u32 thread) {
  const u64 base = (search.first / 32 + u64{block} * block_threads + thread) * 32;
  Plane numbers[5];
  PIXVEIL_UNROLL
  for (size_t n = 0; n < 5; ++n) numbers[n] = {lane_number(n)};
  report(search, base, misses(search, base, numbers).bits);
}

}  // namespace pixveil::detail::gpu
