// SIMDe's plain C versions of the AVX-512 and GFNI intrinsics, under Intel's names.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/gfni.h>

// SIMDe 0.7 lacks this one: the high half of (high:low) << bits, in each 16-bit lane.
#ifndef _mm512_shldi_epi16
#define _mm512_shldi_epi16(high, low, bits) \
  _mm512_or_si512(_mm512_slli_epi16(high, bits), _mm512_srli_epi16(low, 16 - (bits)))
#endif
