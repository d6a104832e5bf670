// The search kernel on a CPU's vectors of `Words` 32-bit words. Each file that includes this gets
// its own copy, compiled for that file's instruction set.
#pragma once

#include "kernels/search.hpp"

namespace pixveil::detail::gpu {

void search_with_avx2(const Search& search);

namespace {

template <size_t Words>
struct Wide {
  typedef u32 Vector __attribute__((vector_size(4 * Words)));
  Vector bits;

  PIXVEIL_INLINE static Wide splat32(u32 word) { return {Vector{} + word}; }
  PIXVEIL_INLINE friend Wide operator^(Wide a, Wide b) { return {a.bits ^ b.bits}; }
  PIXVEIL_INLINE friend Wide operator&(Wide a, Wide b) { return {a.bits & b.bits}; }
  PIXVEIL_INLINE friend Wide operator|(Wide a, Wide b) { return {a.bits | b.bits}; }
  PIXVEIL_INLINE friend Wide andnot(Wide a, Wide b) { return {~a.bits & b.bits}; }
};

template <size_t Words>
PIXVEIL_INLINE void search_with(const Search& search) {
  constexpr size_t lanes = 32 * Words, lane_bits = std::countr_zero(lanes);
  Wide<Words> numbers[lane_bits];
  for (size_t n = 0; n < lane_bits; ++n) {
    for (u32 word = 0; word < Words; ++word) {
      numbers[n].bits[word] = n < 5 ? lane_number(n) : mask_of(word, n - 5);
    }
  }
  for (u64 base = search.first / lanes * lanes; base < search.end; base += lanes) {
    const Wide<Words> missed = misses(search, base, numbers);
    for (size_t word = 0; word < Words; ++word) report(search, base + 32 * word, missed.bits[word]);
  }
}

}  // namespace
}  // namespace pixveil::detail::gpu
