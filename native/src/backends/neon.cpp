// AArch64's 128-bit registers, with nothing later than Armv8.0.
#include <arm_neon.h>

#include "backends/tables.hpp"
#include "kernels/all.hpp"

namespace pixveil::detail {
namespace {

struct Neon {
  static constexpr size_t registers = 32;
  uint8x16_t bits;

  PIXVEIL_INLINE static Neon of(uint16x8_t lanes) { return {vreinterpretq_u8_u16(lanes)}; }
  PIXVEIL_INLINE static Neon of(uint32x4_t lanes) { return {vreinterpretq_u8_u32(lanes)}; }
  PIXVEIL_INLINE uint16x8_t halves() const { return vreinterpretq_u16_u8(bits); }
  PIXVEIL_INLINE uint32x4_t words() const { return vreinterpretq_u32_u8(bits); }

  PIXVEIL_INLINE static Neon splat32(u32 word) { return of(vdupq_n_u32(word)); }
  PIXVEIL_INLINE static Neon load(const u8* from) { return {vld1q_u8(from)}; }
  PIXVEIL_INLINE void store(u8* to) const { vst1q_u8(to, bits); }
};

PIXVEIL_INLINE Neon operator^(Neon a, Neon b) { return {veorq_u8(a.bits, b.bits)}; }
PIXVEIL_INLINE Neon operator&(Neon a, Neon b) { return {vandq_u8(a.bits, b.bits)}; }
PIXVEIL_INLINE Neon operator|(Neon a, Neon b) { return {vorrq_u8(a.bits, b.bits)}; }
PIXVEIL_INLINE Neon andnot(Neon a, Neon b) { return {vbicq_u8(b.bits, a.bits)}; }
PIXVEIL_INLINE Neon swap_bytes(Neon a) { return {vrev32q_u8(a.bits)}; }

template <int Bits>
PIXVEIL_INLINE Neon shift_left(Neon a) {
  return {vshlq_n_u8(a.bits, Bits)};
}

template <int Bits>
PIXVEIL_INLINE Neon shift_right(Neon a) {
  return {vshrq_n_u8(a.bits, Bits)};
}

template <int Bits>
PIXVEIL_INLINE Neon add(Neon a, Neon b) {
  if constexpr (Bits == 8) return {vaddq_u8(a.bits, b.bits)};
  if constexpr (Bits == 16) return Neon::of(vaddq_u16(a.halves(), b.halves()));
  return Neon::of(vaddq_u32(a.words(), b.words()));
}

template <int Bits>
PIXVEIL_INLINE Neon subtract(Neon a, Neon b) {
  if constexpr (Bits == 8) return {vsubq_u8(a.bits, b.bits)};
  if constexpr (Bits == 16) return Neon::of(vsubq_u16(a.halves(), b.halves()));
  return Neon::of(vsubq_u32(a.words(), b.words()));
}

template <int Bits>
PIXVEIL_INLINE Neon at_least(Neon a, Neon b) {
  if constexpr (Bits == 8) return {vcgeq_u8(a.bits, b.bits)};
  if constexpr (Bits == 16) return Neon::of(vcgeq_u16(a.halves(), b.halves()));
  return Neon::of(vcgeq_u32(a.words(), b.words()));
}

template <int Bits>
PIXVEIL_INLINE Neon zip_low(Neon a, Neon b) {
  if constexpr (Bits == 8) return {vzip1q_u8(a.bits, b.bits)};
  if constexpr (Bits == 16) return Neon::of(vzip1q_u16(a.halves(), b.halves()));
  return Neon::of(vzip1q_u32(a.words(), b.words()));
}

template <int Bits>
PIXVEIL_INLINE Neon zip_high(Neon a, Neon b) {
  if constexpr (Bits == 8) return {vzip2q_u8(a.bits, b.bits)};
  if constexpr (Bits == 16) return Neon::of(vzip2q_u16(a.halves(), b.halves()));
  return Neon::of(vzip2q_u32(a.words(), b.words()));
}

PIXVEIL_INLINE Neon pair(u64 low, u64 high) {
  return {vcombine_u8(vcreate_u8(low), vcreate_u8(high))};
}
PIXVEIL_INLINE Neon look_up(Neon table, Neon index) { return {vqtbl1q_u8(table.bits, index.bits)}; }

// Whole bytes move in one instruction. Any other rotation is a shift, then a shift-and-insert.
template <int Bits, int N>
PIXVEIL_INLINE Neon rotl(Neon a) {
  if constexpr (Bits == 8) {
    return {vsriq_n_u8(vshlq_n_u8(a.bits, N), a.bits, 8 - N)};
  } else if constexpr (Bits == 16 && N == 8) {
    return {vrev16q_u8(a.bits)};
  } else if constexpr (Bits == 16) {
    return Neon::of(vsriq_n_u16(vshlq_n_u16(a.halves(), N), a.halves(), 16 - N));
  } else if constexpr (N == 16) {
    return Neon::of(vrev32q_u16(a.halves()));
  } else if constexpr (N % 8 == 0) {
    constexpr u64 order = rotation_order<32, N>;
    return look_up(a, pair(order, order + 0x0808080808080808));
  } else {
    return Neon::of(vsriq_n_u32(vshlq_n_u32(a.words(), N), a.words(), 32 - N));
  }
}

template <int A, int B, int C>
PIXVEIL_INLINE Neon xor_rotations(Neon x) {
  using Table = NibbleTables<A, B, C>;
  return look_up(pair(Table::low[0], Table::low[1]), x & Neon::splat32(0x0f0f0f0f)) ^
         look_up(pair(Table::high[0], Table::high[1]), shift_right<4>(x));
}

}  // namespace

// Fully sliced PIPO takes a quarter more instructions here, where no operand comes from memory.
constinit const KernelTable neon_kernels = [] {
  KernelTable table = make_kernel_table<Neon, Lanes<Pipo, Neon, 2>>();
  table.pipo.bulk_ctr = nullptr;
  return table;
}();

}  // namespace pixveil::detail
