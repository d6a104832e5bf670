// SIMDe's GFNI affine map is many other intrinsics, so this one copy has them inlined.
#include <simde/x86/gfni.h>

simde__m512i emulated_linear_map(simde__m512i x, simde__m512i matrix) {
  return simde_mm512_gf2p8affine_epi64_epi8(x, matrix, 0);
}
