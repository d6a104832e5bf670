// PIPO's kernels for a vector type V (see sliced.hpp). `Ways` independent states go through the
// rounds together, where there are registers for them, to fill the pipeline.
#pragma once

#include "kernel_table.hpp"
#include "kernels/batches.hpp"
#include "kernels/ff1_runs.hpp"
#include "kernels/sliced.hpp"
#include "rounds/pipo.hpp"

namespace pixveil::detail::pipo {

template <class V, size_t Ways>
class Sliced {
 public:
  static constexpr size_t block_size = 8;
  static constexpr size_t ways = Ways;
  static constexpr size_t row_lanes = sizeof(V);
  using Row = V;
  using State = V[Ways][8];

  static constexpr Kernels kernels() { return {ecb<encrypt>, ecb<decrypt>, ctr, ff1_runs<Sliced>}; }

  PIXVEIL_INLINE static V splat(u8 byte) { return V::splat(spread(byte)); }
  PIXVEIL_INLINE static V add_bytes(V a, V b, V& carry) { return add_rows(a, b, carry); }

  PIXVEIL_INLINE static void load(const u8* blocks, V (&x)[8]) {
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 8; ++i) x[i] = V::load(blocks + i * sizeof(V));
    slice(x);
  }

  // Spoils x.
  PIXVEIL_INLINE static void store(V (&x)[8], u8* blocks) {
    unslice(x);
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 8; ++i) x[i].store(blocks + i * sizeof(V));
  }

  PIXVEIL_INLINE static void encrypt(const Schedule& schedule, State& x) {
    whiten(schedule, x);
    encrypt_rounds(schedule, 0, schedule.rounds, x);
  }

 private:
  static constexpr size_t way_size = 8 * sizeof(V);
  static constexpr size_t batch_size = Ways * way_size;

  struct RoundKey {
    const u64* words;
    PIXVEIL_INLINE V operator()(size_t row) const { return V::splat(words[row]); }
  };

  template <int Sign, size_t I = 1>
  PIXVEIL_INLINE static void rotate_rows(V (&x)[8]) {
    x[I] = rotate_row<(8 + Sign * rotation(I)) % 8>(x[I]);
    if constexpr (I < 7) rotate_rows<Sign, I + 1>(x);
  }

  PIXVEIL_INLINE static void whiten(const Schedule& schedule, State& x) {
    PIXVEIL_UNROLL
    for (auto& way : x) {
      PIXVEIL_UNROLL
      for (size_t i = 0; i < 8; ++i) way[i] = way[i] ^ V::splat(schedule.spread_keys[i]);
    }
  }

  // The rounds after `done`, up to and including `last`.
  PIXVEIL_INLINE static void encrypt_rounds(const Schedule& schedule, size_t done, size_t last,
                                            State& x) {
    for (size_t round = done + 1; round <= last; ++round) {
      PIXVEIL_UNROLL
      for (auto& way : x) {
        substitute(way, RoundKey{schedule.spread_keys + 8 * round});
        rotate_rows<1>(way);
      }
    }
  }

  PIXVEIL_INLINE static void decrypt(const Schedule& schedule, State& x) {
    for (size_t round = schedule.rounds; round >= 1; --round) {
      PIXVEIL_UNROLL
      for (auto& way : x) {
        rotate_rows<-1>(way);
        unsubstitute(way, RoundKey{schedule.spread_keys + 8 * round});
      }
    }
    whiten(schedule, x);
  }

  template <void (*Transform)(const Schedule&, State&)>
  static void ecb(const Schedule& schedule, const u8* in, u8* out, size_t size) {
    for_each_batch<batch_size>(in, out, size, [&](const u8* from, u8* to) {
      State x;
      PIXVEIL_UNROLL
      for (size_t way = 0; way < Ways; ++way) load(from + way * way_size, x[way]);
      Transform(schedule, x);
      PIXVEIL_UNROLL
      for (size_t way = 0; way < Ways; ++way) store(x[way], to + way * way_size);
    });
  }

  // Makes whitened counter blocks in sliced form, with no branch on the IV. Their last byte repeats
  // every 256 blocks, a page. Within a page the other seven take just two values: one before the
  // last byte wraps, and the next after.
  class Counters {
   public:
    Counters(const Schedule& schedule, const u8* iv, size_t blocks)
        : whitening_(schedule.spread_keys), high_(load_big_endian(iv, 7)) {
      for (size_t step = 0; step < steps && step * row_lanes < blocks + Ways * row_lanes; ++step) {
        u64 pattern[row_lanes];
        for (size_t lane = 0; lane < row_lanes; ++lane) {
          const u64 low = iv[7] + step * row_lanes + lane;
          pattern[lane] = low << 56 | (low >> 8) * 0xff;
        }
        V x[8];
        load(reinterpret_cast<const u8*>(pattern), x);
        wrapped_[step] = x[0];
        last_byte_[step] = x[7] ^ V::splat(whitening_[7]);
      }
      turn_page();
    }

    ~Counters() { wipe(this, sizeof *this); }

    PIXVEIL_INLINE void next(State& x) {
      if (step_ == steps) turn_page();
      PIXVEIL_UNROLL
      for (auto& way : x) {
        PIXVEIL_UNROLL
        for (size_t i = 0; i < 7; ++i) {
          way[i] = xor_and(V::splat(before_[i]), wrapped_[step_], V::splat(change_[i]));
        }
        way[7] = last_byte_[step_++];
      }
    }

   private:
    static constexpr size_t steps = 256 / row_lanes;
    static_assert(steps % Ways == 0);

    PIXVEIL_INLINE void turn_page() {
      const u64 now = __builtin_bswap64(high_ << 8);
      const u64 change = now ^ __builtin_bswap64((high_ + 1) << 8);
      for (size_t i = 0; i < 8; i += sizeof(V) / 8) {
        const V key = V::load(reinterpret_cast<const u8*>(whitening_ + i));
        (V::spread_each(now >> 8 * i) ^ key).store(reinterpret_cast<u8*>(before_ + i));
        V::spread_each(change >> 8 * i).store(reinterpret_cast<u8*>(change_ + i));
      }
      ++high_;
      step_ = 0;
    }

    V last_byte_[steps];
    V wrapped_[steps];
    u64 before_[8];
    u64 change_[8];
    const u64* whitening_;
    u64 high_;
    size_t step_;
  };

  PIXVEIL_INLINE static void emit(const V (&keystream)[8], const u8* from, u8* to) {
    V x[8];
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 8; ++i) x[i] = keystream[i];
    unslice(x);
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 8; ++i) (x[i] ^ V::load(from + i * sizeof(V))).store(to + i * sizeof(V));
  }

  // A batch is written out between the rounds of the next. Shuffles and cache misses then overlap
  // with logic, which can use other execution ports.
  static void ctr(const Schedule& schedule, const u8* iv, const u8* in, u8* out, size_t size) {
    constexpr size_t rounds_apart = 2;
    if (size == 0) return;
    Counters counters(schedule, iv, ceil_div(size, block_size));
    State finished;
    size_t written = 0;
    for (size_t at = 0; at < size; at += batch_size) {
      State x;
      counters.next(x);
      PIXVEIL_UNROLL
      for (size_t way = 0; way < Ways; ++way) {
        encrypt_rounds(schedule, way * rounds_apart, (way + 1) * rounds_apart, x);
        if (at == 0) continue;
        emit(finished[way], in + written, out + written);
        written += way_size;
      }
      encrypt_rounds(schedule, Ways * rounds_apart, schedule.rounds, x);
      PIXVEIL_UNROLL
      for (size_t k = 0; k < 8 * Ways; ++k) finished[k / 8][k % 8] = x[k / 8][k % 8];
      keep_in_memory(finished);  // The rounds need the registers.
    }
    size_t way = 0;
    for_each_batch<way_size>(in + written, out + written, size - written,
                             [&](const u8* from, u8* to) { emit(finished[way++], from, to); });
    wipe(finished, sizeof finished);
  }
};

}  // namespace pixveil::detail::pipo
