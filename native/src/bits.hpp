// Helpers shared by all backends. They are always inlined, so that the linker cannot hand a copy
// compiled for one instruction set to another.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define PIXVEIL_INLINE __host__ __device__ __forceinline__
#else
#define PIXVEIL_INLINE [[gnu::always_inline]] inline
#endif

// Arrays of vectors stay in registers only if every index is a constant. Under the sanitizers they
// are in memory anyway, and unrolled kernels take minutes to compile.
#if defined(__clang__) || defined(__CUDA_ARCH__)
#define PIXVEIL_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__SANITIZE_ADDRESS__)
#define PIXVEIL_UNROLL
#else
#define PIXVEIL_UNROLL _Pragma("GCC unroll 16")
#endif

namespace pixveil::detail {

static_assert(std::endian::native == std::endian::little, "words are loaded in memory order");

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using std::size_t;

PIXVEIL_INLINE constexpr size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

PIXVEIL_INLINE constexpr size_t ceil_div(size_t a, size_t b) { return a / b + (a % b != 0); }

PIXVEIL_INLINE void store_big_endian(u8* out, size_t size, u64 value) {
  for (size_t i = size; i-- > 0; value >>= 8) out[i] = static_cast<u8>(value);
}

PIXVEIL_INLINE u64 load_big_endian(const u8* in, size_t size) {
  u64 value = 0;
  for (size_t i = 0; i < size; ++i) value = value << 8 | in[i];
  return value;
}

// Adds to a big-endian counter that wraps.
PIXVEIL_INLINE void advance_counter(u8* counter, size_t size, u64 blocks) {
  u64 carry = 0;
  for (size_t i = size; i-- > 0; blocks >>= 8, carry >>= 8) {
    carry += counter[i] + (blocks & 0xff);
    counter[i] = static_cast<u8>(carry);
  }
}

// Makes the compiler finish its stores to `memory`, and forget what they held.
[[gnu::always_inline]] inline void keep_in_memory(const void* memory) {
  __asm__ volatile("" : : "r"(memory) : "memory");
}

// A plain memset of memory that is about to die would be dropped.
[[gnu::always_inline]] inline void wipe(void* memory, size_t size) {
  if (size == 0) return;
  std::memset(memory, 0, size);
  keep_in_memory(memory);
}

}  // namespace pixveil::detail
