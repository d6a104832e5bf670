// AVX-512 with GFNI, which slices in 32 or 40 operations instead of 80.
#pragma once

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
  PIXVEIL_UNROLL
  for (int i = 0; i < 4; ++i) perfect_shuffle(x);
  flip_words(x);
}

PIXVEIL_INLINE void unslice(Zmm (&x)[8]) {
  flip_words(x);
  PIXVEIL_UNROLL
  for (int i = 0; i < 3; ++i) perfect_shuffle(x);
}

}  // namespace
}  // namespace pixveil::detail
