// PIPO's CTR with each of the 64 state bits in a vector of its own, a plane. The R-layer is then
// only a choice of address, and a round is eight independent S-boxes. The price is a state that
// lives in memory, and a batch of 128 to 512 blocks.
#pragma once

#include "kernel_table.hpp"
#include "kernels/transpose.hpp"
#include "rounds/pipo.hpp"

namespace pixveil::detail::pipo {

template <class V>
class Planes {
 public:
  static void ctr(const Schedule& schedule, const u8* iv, const u8* in, u8* out, size_t size) {
    Planes(schedule, iv).run(in, out, size);
  }

 private:
  static constexpr size_t batch_blocks = 8 * sizeof(V), batch_size = 8 * batch_blocks;
  static constexpr size_t low_bits = std::countr_zero(batch_blocks);
  static constexpr size_t group_size = 8 * sizeof(V);
  static constexpr size_t max_rounds = 17;
  static_assert(bulk_unit % batch_size == 0);

  // Bit j of state byte i is at [i][j].
  using State = V[8][8];
  using Masks = u32[8][8];

  struct Key {
    const Masks& masks;
    size_t bit;
    PIXVEIL_INLINE V operator()(size_t row) const { return V::splat32(masks[row][bit]); }
  };

  Planes(const Schedule& schedule, const u8* iv)
      : rounds_(schedule.rounds), counter_(load_big_endian(iv, 8)) {
    for (size_t round = 0; round <= rounds_; ++round) {
      u64 key = 0;
      for (size_t i = 0; i < 8; ++i) key |= u64{schedule.keys[8 * round + i] & 0xff} << 8 * i;
      if (round == 0) whitening_ = key;
      expand(key, keys_[round]);
    }
    slice_low_bits();
  }

  ~Planes() { wipe(this, sizeof *this); }

  // All ones for each bit of `bits` that is set.
  PIXVEIL_INLINE static void expand(u64 bits, Masks& masks) {
    constexpr size_t lanes = sizeof(V) / 4;
    static constexpr u32 single_bits[16] = {1,   2,   4,    8,    16,   32,   64,    128,
                                            256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const V wanted = V::load(reinterpret_cast<const u8*>(single_bits));
    PIXVEIL_UNROLL
    for (size_t k = 0; k < 64; k += lanes) {
      const V some = V::splat32(static_cast<u32>(bits >> k)) & wanted;
      at_least<32>(some, wanted).store(reinterpret_cast<u8*>(masks) + 4 * k);
    }
  }

  // The low bits of a lane's counter are the same in every batch, and so is their carry.
  void slice_low_bits() {
    u8 numbers[sizeof(V)], bytes[2][8][sizeof(V)];
    item_numbers<8, 8, V>().store(numbers);
    for (size_t group = 0; group < 8; ++group) {
      for (size_t lane = 0; lane < sizeof(V); ++lane) {
        const auto low =
            static_cast<u16>(counter_ % batch_blocks + group * sizeof(V) + numbers[lane]);
        bytes[0][group][lane] = static_cast<u8>(low);
        bytes[1][group][lane] = static_cast<u8>(low >> 8);
      }
    }
    for (size_t half = 0; half < 2; ++half) {
      for (size_t group = 0; group < 8; ++group) low_[half][group] = V::load(bytes[half][group]);
      to_planes(low_[half]);
    }
    for (size_t k = 0; k < low_bits; ++k) {
      low_[k / 8][k % 8] = low_[k / 8][k % 8] ^ V::splat32(keys_[0][7 - k / 8][k % 8]);
    }
    wipe(bytes, sizeof bytes);
  }

  // The upper bits of the batch's counters, whitened, and what a carry changes in them.
  PIXVEIL_INLINE void advance() {
    const u64 now = __builtin_bswap64(counter_);
    counter_ += batch_blocks;
    expand(now ^ whitening_, high_);
    expand(now ^ __builtin_bswap64(counter_), change_);
  }

  template <class Source>
  PIXVEIL_INLINE static void round(Source source, const Masks& key, State& to) {
    PIXVEIL_UNROLL
    for (size_t bit = 0; bit < 8; ++bit) {
      V x[8];
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) x[i] = source(i, bit);
      substitute(x, Key{key, bit});
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) to[i][(bit + static_cast<size_t>(rotation(i))) % 8] = x[i];
    }
  }

  [[gnu::noinline]] void first_round(State& __restrict to) {
    const V carry = low_[low_bits / 8][low_bits % 8];
    const auto counters = [&](size_t i, size_t bit) {
      if (8 * (7 - i) + bit < low_bits) return low_[7 - i][bit];
      return xor_and(V::splat32(high_[i][bit]), carry, V::splat32(change_[i][bit]));
    };
    round(counters, keys_[1], to);
  }

  [[gnu::noinline]] static void next_round(const State& __restrict from,
                                           const Masks& __restrict key, State& __restrict to) {
    round([&](size_t i, size_t bit) { return from[i][bit]; }, key, to);
  }

  // Turns finished_ into output, in `parts` calls.
  static constexpr size_t parts = 12;
  [[gnu::noinline]] void emit(size_t part, const u8* in, u8* out) {
    V x[8];
    if (part < 4) {
      for (size_t i = 2 * part; i < 2 * part + 2; ++i) {
        PIXVEIL_UNROLL
        for (size_t j = 0; j < 8; ++j) x[j] = finished_[i][j];
        from_planes(x);
        PIXVEIL_UNROLL
        for (size_t j = 0; j < 8; ++j) finished_[i][j] = x[j];
      }
    } else {
      const size_t group = part - 4;
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) x[i] = finished_[i][group];
      xor_rows<8>(x, in + group * group_size, out + group * group_size);
    }
  }

  // A batch is written out between the rounds of the next. Shuffles and cache misses then overlap
  // with logic, which needs other execution ports.
  void run(const u8* in, u8* out, size_t size) {
    if (size == 0) return;
    advance();
    for (size_t at = 0; at < size; at += batch_size) {
      first_round(states_[1]);
      advance();
      for (size_t r = 2; r <= rounds_; ++r) {
        if (at > 0 && r - 2 < parts) emit(r - 2, in + at - batch_size, out + at - batch_size);
        next_round(states_[(r - 1) % 2], keys_[r], r == rounds_ ? finished_ : states_[r % 2]);
      }
    }
    for (size_t part = 0; part < parts; ++part) {
      emit(part, in + size - batch_size, out + size - batch_size);
    }
  }

  State states_[2], finished_;
  V low_[2][8];
  Masks keys_[max_rounds + 1], high_, change_;
  size_t rounds_;
  u64 counter_, whitening_;
};

}  // namespace pixveil::detail::pipo
