#include "numerals.hpp"

#include <algorithm>

namespace pixveil::detail {
namespace {

// Regroups digits of `from_bits` as digits of `to_bits`, padding or cutting the high end.
template <class From, class To>
void repack(std::span<const From> from, unsigned from_bits, std::span<To> to, unsigned to_bits) {
  u32 pending = 0;
  unsigned held = 0;
  size_t unread = from.size();
  for (size_t i = to.size(); i-- > 0;) {
    for (; held < to_bits; held += from_bits) {
      if (unread > 0) pending |= u32{from[--unread]} << held;
    }
    to[i] = static_cast<To>(pending & ((1u << to_bits) - 1));
    pending >>= to_bits;
    held -= to_bits;
  }
}

}  // namespace

Radix::Radix(u32 radix, size_t max_numerals)
    : radix_(radix),
      bits_(std::has_single_bit(radix) ? static_cast<unsigned>(std::countr_zero(radix)) : 0),
      limbs_(bits_ ? 0 : max_numerals / 2 + 2) {
  for (; group_base_ * radix <= UINT32_MAX; ++group_) group_base_ *= radix;
}

size_t Radix::byte_length(size_t count) {
  if (bits_) return ceil_div(count * bits_, 8);
  const std::vector<u16> largest(count, static_cast<u16>(radix_ - 1));
  size_t used = to_limbs(largest);
  while (limbs_[used - 1] == 0) --used;
  return 4 * used - static_cast<size_t>(std::countl_zero(limbs_[used - 1])) / 8;
}

size_t Radix::to_limbs(std::span<const u16> numerals) {
  size_t used = 0;
  for (size_t at = 0; at < numerals.size(); at += group_) {
    u64 carry = 0, scale = 1;
    for (const u16 numeral : numerals.subspan(at, smaller(group_, numerals.size() - at))) {
      carry = carry * radix_ + numeral;
      scale *= radix_;
    }
    for (size_t i = 0; i < used; ++i) {
      carry += limbs_[i] * scale;
      limbs_[i] = static_cast<u32>(carry);
      carry >>= 32;
    }
    limbs_[used++] = static_cast<u32>(carry);
  }
  return used;
}

void Radix::to_bytes(std::span<const u16> numerals, std::span<u8> bytes) {
  if (bits_) return repack(numerals, bits_, bytes, 8);
  const size_t used = to_limbs(numerals);
  for (size_t i = 0; i < bytes.size(); ++i) {
    const u32 limb = i / 4 < used ? limbs_[i / 4] : 0;
    bytes[bytes.size() - 1 - i] = static_cast<u8>(limb >> (8 * (i % 4)));
  }
}

void Radix::to_numerals(std::span<const u8> bytes, std::span<u16> numerals) {
  if (bits_) return repack(bytes, 8, numerals, bits_);
  size_t used = ceil_div(bytes.size(), 4);
  std::fill_n(limbs_.data(), used, 0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    limbs_[i / 4] |= u32{bytes[bytes.size() - 1 - i]} << (8 * (i % 4));
  }
  for (size_t left = numerals.size(); left > 0;) {
    u64 remainder = 0;
    for (size_t i = used; i-- > 0;) {
      const u64 dividend = remainder << 32 | limbs_[i];
      limbs_[i] = static_cast<u32>(dividend / group_base_);
      remainder = dividend % group_base_;
    }
    while (used > 0 && limbs_[used - 1] == 0) --used;
    u32 group = static_cast<u32>(remainder);
    for (size_t i = 0; i < group_ && left > 0; ++i, group /= radix_) {
      numerals[--left] = static_cast<u16>(group % radix_);
    }
  }
}

void Radix::add(std::span<u16> a, std::span<const u16> b) const {
  u32 carry = 0;
  for (size_t i = a.size(); i-- > 0;) {
    const u32 reduced = a[i] + (b[i] + carry) - radix_;
    const u32 was_below = reduced >> 31;
    a[i] = static_cast<u16>(reduced + was_below * radix_);
    carry = was_below ^ 1;
  }
}

void Radix::subtract(std::span<u16> a, std::span<const u16> b) const {
  u32 borrow = 0;
  for (size_t i = a.size(); i-- > 0;) {
    const u32 difference = a[i] - (b[i] + borrow);
    borrow = difference >> 31;
    a[i] = static_cast<u16>(difference + borrow * radix_);
  }
}

}  // namespace pixveil::detail
