// SIMDe's plain C versions of the AVX-512 and GFNI intrinsics, under Intel's names.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/gfni.h>
