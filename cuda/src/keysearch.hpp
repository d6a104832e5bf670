#pragma once

#include "kernels/search.hpp"
#include "pixveil/keysearch.hpp"

namespace pixveil::detail::gpu {

// Checks a request, and turns it into a kernel's parameter.
Search checked_search(const KeySearch& request, u64* found);

// Writes a mask of 32 bits for each bit of `bytes`.
inline void write_masks(Bytes bytes, u32* masks) {
  for (const u8 byte : bytes) {
    PIXVEIL_UNROLL
    for (size_t bit = 0; bit < 8; ++bit) *masks++ = mask_of(u32{byte}, bit);
  }
}

// The same for a PIPO key, as kernels/sliced_pipo.hpp reads it.
inline void write_key_masks(Bytes key, u32* masks) {
  write_masks(key, masks);
  for (size_t n = 0; n < 8 * key.size(); ++n) masks[n] ^= pipo_flip(n);
}

}  // namespace pixveil::detail::gpu
