// SIMDe's plain C versions of the AVX-512 and GFNI intrinsics, under Intel's names.
#pragma once

// Inlined, each intrinsic is a loop, and the kernels take minutes to compile.
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/gfni.h>

// SIMDe 0.7 lacks this one: the high half of (high:low) << bits, in each 16-bit lane.
#ifndef _mm512_shldi_epi16
#define _mm512_shldi_epi16(high, low, bits) \
  _mm512_or_si512(_mm512_slli_epi16(high, bits), _mm512_srli_epi16(low, 16 - (bits)))
#endif

simde__m512i emulated_linear_map(simde__m512i x, simde__m512i matrix);
#undef _mm512_gf2p8affine_epi64_epi8
#define _mm512_gf2p8affine_epi64_epi8(x, matrix, constant) \
  _mm512_xor_si512(emulated_linear_map(x, matrix), _mm512_set1_epi8(constant))
