// The kernels of any cipher in rounds/, with a word of a block in each lane of a vector. `Ways`
// independent states go through the rounds together, to fill the pipeline.
//
// Beyond what rounds/words.hpp asks, V provides:
//   V::load, store                  unaligned memory access
//   zip_low, zip_high<Bits>         interleave the low or high halves of each 128 bits
//   at_least<Bits>                  all ones in the lanes where a >= b, unsigned
//   swap_bytes                      within each 32 bits
//   shift_left, shift_right<Bits>   within lanes of any width
#pragma once

#include "kernel_table.hpp"
#include "kernels/batches.hpp"
#include "kernels/ff1_runs.hpp"
#include "kernels/transpose.hpp"
#include "rounds/words.hpp"

namespace pixveil::detail {

template <class Cipher, class V, size_t Ways>
class Lanes {
  static constexpr int bits = Cipher::word_bits;
  static constexpr size_t words = Cipher::words, word_size = bits / 8;

 public:
  static constexpr Kernels kernels() { return {ecb<true>, ecb<false>, ctr, ff1_runs<Lanes>}; }

  // For ff1_runs, whose rows hold bytes. A row of bytes fills `word_size` ways of words.
  static constexpr size_t block_size = words * word_size;
  static constexpr size_t ways = ceil_div(Ways, word_size);
  static constexpr size_t row_lanes = sizeof(V);
  using Row = V;
  using State = V[ways][block_size];

  PIXVEIL_INLINE static V splat(u8 byte) { return V::splat32(repeat<8>(byte)); }
  PIXVEIL_INLINE static void load(const u8* from, V (&x)[block_size]) { load_rows<8>(from, x); }
  PIXVEIL_INLINE static void store(V (&x)[block_size], u8* to) { store_rows<8>(x, to); }

  // `carry` is 0 or 1 in each byte.
  PIXVEIL_INLINE static V add_bytes(V a, V b, V& carry) {
    const V sum = add<8>(add<8>(a, b), carry);
    carry = shift_right<7>((a & b) | andnot(sum, a | b)) & splat(1);
    return sum;
  }

  PIXVEIL_INLINE static void encrypt(const Schedule& schedule, State& rows) {
    if constexpr (word_size == 1) {
      encrypt_words<Cipher>(schedule.keys, schedule.rounds, rows);
    } else {
      constexpr size_t groups = ways * word_size, together = groups % Ways == 0 ? Ways : 2;
      V x[groups / together][together][words];
      const auto convert = [&](auto each_word) {
        PIXVEIL_UNROLL
        for (size_t k = 0; k < ways * words; ++k) {
          V* places[word_size];
          PIXVEIL_UNROLL
          for (size_t j = 0; j < word_size; ++j) {
            const size_t group = k / words * word_size + j;
            places[j] = &x[group / together][group % together][k % words];
          }
          each_word(&rows[k / words][k % words * word_size], places);
        }
      };
      convert([](const V* bytes, V* const* places) {
        V y[word_size];
        for (size_t j = 0; j < word_size; ++j) y[j] = bytes[j];
        from_rows<8>(y);
        for (size_t j = 0; j < word_size; ++j) *places[j] = y[j];
      });
      for (auto& some : x) encrypt_words<Cipher>(schedule.keys, schedule.rounds, some);
      convert([](V* bytes, V* const* places) {
        V y[word_size];
        for (size_t j = 0; j < word_size; ++j) y[j] = *places[j];
        to_rows<8>(y);
        for (size_t j = 0; j < word_size; ++j) bytes[j] = y[j];
      });
    }
  }

 private:
  static constexpr size_t lanes = sizeof(V) / word_size;
  static constexpr size_t way_size = words * sizeof(V);
  static constexpr size_t batch_size = Ways * way_size;

  template <bool Encrypt>
  static void ecb(const Schedule& schedule, const u8* in, u8* out, size_t size) {
    for_each_batch<batch_size>(in, out, size, [&](const u8* from, u8* to) {
      V x[Ways][words];
      PIXVEIL_UNROLL
      for (size_t w = 0; w < Ways; ++w) load_rows<bits>(from + w * way_size, x[w]);
      if constexpr (Encrypt) {
        encrypt_words<Cipher>(schedule.keys, schedule.rounds, x);
      } else {
        decrypt_words<Cipher>(schedule.keys, schedule.rounds, x);
      }
      PIXVEIL_UNROLL
      for (size_t w = 0; w < Ways; ++w) store_rows<bits>(x[w], to + w * way_size);
    });
  }

  // Makes counter blocks, with no branch on the IV, which is a secret in CTR_DRBG. In a page, the
  // last word wraps at most once, so the other words take two values. The cipher prepares both, and
  // each lane picks one by a mask.
  class Counters {
   public:
    Counters(const u32* keys, const u8* iv) : keys_(keys) {
      std::memcpy(counter_, iv, block_size);
      if constexpr (bits == 8) prepare(after_);
      last_ = add<bits>(last_word(), item_numbers<bits, words, V>());
    }

    ~Counters() { wipe(this, sizeof *this); }

    // Leaves x as it is after the cipher's head rounds.
    PIXVEIL_INLINE void next(V (&x)[Ways][words]) {
      if (batches_left_ == 0) turn_page();
      --batches_left_;
      V not_wrapped[Ways];
      PIXVEIL_UNROLL
      for (size_t w = 0; w < Ways; ++w) {
        not_wrapped[w] = at_least<bits>(last_, first_);
        if constexpr (bits == 32) {
          x[w][words - 1] = swap_bytes(last_);
        } else {
          x[w][words - 1] = rotate<bits, 8>(last_);
        }
        last_ = add<bits>(last_, V::splat32(repeat<bits>(lanes)));
      }
      const auto fixed = [&](size_t way, size_t i) {
        return xor_and(after_[i], not_wrapped[way], change_[i]);
      };
      Cipher::resume(keys_, fixed, x);
    }

   private:
    // Pages of wide words are shorter than they could be, so that tests reach their ends.
    static constexpr size_t batches = (bits == 8 ? 256 : 8192) / (Ways * lanes);
    static_assert(bits > 8 || batches * Ways * lanes == 256);

    PIXVEIL_INLINE V last_word() const {
      const u64 word = load_big_endian(counter_ + block_size - word_size, word_size);
      return V::splat32(repeat<bits>(static_cast<u32>(word)));
    }

    [[gnu::noinline]] void turn_page() {
      first_ = last_word();
      batches_left_ = batches;
      if constexpr (bits == 8) {
        // A page is a whole cycle of the last byte, so it starts where the one before ended.
        for (size_t i = 0; i < Cipher::fixed_words; ++i) change_[i] = after_[i];
      } else {
        prepare(change_);
      }
      // The page's end is past the wrap if any lane is.
      advance_counter(counter_, block_size, batches * Ways * lanes);
      prepare(after_);
      for (size_t i = 0; i < Cipher::fixed_words; ++i) change_[i] = change_[i] ^ after_[i];
    }

    PIXVEIL_INLINE void prepare(V (&fixed)[Cipher::fixed_words]) const {
      V x[1][words];
      PIXVEIL_UNROLL
      for (size_t i = 0; i < words; ++i) {
        u32 word = 0;
        std::memcpy(&word, counter_ + i * word_size, word_size);
        x[0][i] = V::splat32(repeat<bits>(word));
      }
      Cipher::prepare(keys_, x, fixed);
    }

    V after_[Cipher::fixed_words];
    V change_[Cipher::fixed_words];
    V first_;  // the last word at the start of the page, as a number
    V last_;   // and in each lane of the next way
    const u32* keys_;
    u8 counter_[block_size];
    size_t batches_left_ = 0;
  };

  static void ctr(const Schedule& schedule, const u8* iv, const u8* in, u8* out, size_t size) {
    Counters counters(schedule.keys, iv);
    for_each_batch<batch_size>(in, out, size, [&](const u8* from, u8* to) {
      V x[Ways][words];
      counters.next(x);
      finish_encryption<Cipher>(schedule.keys, Cipher::head_rounds, schedule.rounds, x);
      PIXVEIL_UNROLL
      for (size_t w = 0; w < Ways; ++w)
        xor_rows<bits>(x[w], from + w * way_size, to + w * way_size);
    });
  }
};

}  // namespace pixveil::detail
