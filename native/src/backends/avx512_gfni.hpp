// AVX-512 with GFNI and VBMI2, as on Ice Lake, Zen 4 and later. One instruction then transposes the
// bits of a word, computes HIGHT's F0 or F1, or rotates 16-bit words.
#pragma once

#define PIXVEIL_GFNI
#include "backends/avx512.hpp"

namespace pixveil::detail {
namespace {

// With the data as the matrix, bit c of byte a in each word goes to bit 7 - a of byte 7 - c.
PIXVEIL_INLINE void flip_words(Zmm (&x)[8]) {
  const Zmm unit_vectors = Zmm::splat(bit_of_each_byte);
  PIXVEIL_UNROLL
  for (Zmm& row : x) row = {_mm512_gf2p8affine_epi64_epi8(unit_vectors.bits, row.bits, 0)};
}

PIXVEIL_INLINE void slice(Zmm (&x)[8]) {
  perfect_shuffle<8, 4>(x);
  flip_words(x);
}

PIXVEIL_INLINE void unslice(Zmm (&x)[8]) {
  flip_words(x);
  perfect_shuffle<8, 3>(x);
}

PIXVEIL_INLINE void to_planes(Zmm (&x)[8]) {
  flip_words(x);
  perfect_shuffle<8, 4>(x);
  reverse(x);
}

PIXVEIL_INLINE void from_planes(Zmm (&x)[8]) {
  reverse(x);
  perfect_shuffle<8, 3>(x);
  flip_words(x);
}

}  // namespace
}  // namespace pixveil::detail
