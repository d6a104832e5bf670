// What a backend provides: one set of kernels for each family of ciphers. Kernels check nothing.
#pragma once

#include "bits.hpp"

namespace pixveil::detail {

constexpr size_t max_block_size = 16;

// Round keys, in a form that all backends share.
struct Schedule {
  alignas(64) u64 spread_keys[144];  // PIPO only: `keys` in the form of kernels/sliced.hpp
  u32 keys[240];                     // as the cipher's header in rounds/ describes them
  size_t rounds;
};

// Bounds the memory of the FF1 kernels, and keeps their block counter within two bytes.
constexpr size_t max_run_length = 4096;

// Radix-256 strings of one length, back to back. Run k has the tweak `tweak || first_index + k`.
struct Runs {
  u8* data;
  size_t count;
  size_t length;
  const u8* tweak;
  size_t tweak_size;
  u32 first_index;
  bool decrypt;
};

constexpr size_t bulk_unit = 4096;

// Sizes are in bytes, and `out` may equal `in`.
struct Kernels {
  void (*encrypt_ecb)(const Schedule&, const u8* in, u8* out, size_t size);
  void (*decrypt_ecb)(const Schedule&, const u8* in, u8* out, size_t size);
  void (*ctr)(const Schedule&, const u8* iv, const u8* in, u8* out, size_t size);
  void (*ff1_runs)(const Schedule&, const Runs&);
  // Optional: another CTR, for multiples of bulk_unit bytes, that is faster on some processors.
  void (*bulk_ctr)(const Schedule&, const u8* iv, const u8* in, u8* out, size_t size) = nullptr;
};

struct KernelTable {
  Kernels pipo, hight, lea, cham_64, cham_128;
};

extern const KernelTable portable_kernels;
extern const KernelTable neon_kernels;
extern const KernelTable avx2_kernels;
extern const KernelTable avx512_kernels;
extern const KernelTable avx512_gfni_kernels;

}  // namespace pixveil::detail
