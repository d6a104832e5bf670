// FF1 over PIPO at radix 256. A thread owns four runs, one in each byte of its words.
//
// A run's 130 cipher calls depend on one another, and a frame has only some thousands of runs.
// Bitslicing 32 of them into a thread would leave most of a GPU idle.
//
// The runs are copied once into `scratch`, with a row of words for each of their bytes, so that
// the rounds' accesses are contiguous in a warp. Only lengths steer branches and addresses.
#pragma once

#include "ff1_shape.hpp"
#include "kernels/batch.hpp"
#include "rounds/pipo.hpp"

namespace pixveil::detail::gpu {

constexpr u32 runs_per_thread = 4, tile_runs = block_threads * runs_per_thread;
constexpr u32 ff1_index_size = 4;

// The work of one thread block: runs of one length, key and tweak.
struct Ff1Tile {
  u32 data_at, scratch_at;  // in bytes and in words
  u32 count, length, first_index;
  u32 padding;  // zeros between a run's index and the round number
  // The CBC-MAC of P and the shared tweak, with `filled` bytes added to its last block.
  u32 filled;
  u32 cipher_rounds;
  u32 mac[8], keys[144];  // each byte repeated to fill a word
};

struct Ff1Launch {
  const Ff1Tile* tiles;
  u8* data;
  u32* scratch;
  u32 decrypt;
};

// Here a Plane is one byte of each of four runs.
template <int Bits, int N>
PIXVEIL_INLINE Plane rotl(Plane x) {
  static_assert(Bits == 8);
  return Plane{select(repeat<8>((1u << N) - 1), x.bits >> (8 - N), x.bits << N)};
}

// a + b + carry in each byte. A carry is 0 or 1.
PIXVEIL_INLINE u32 add_bytes(u32 a, u32 b, u32& carry) {
  constexpr u32 top = repeat<8>(0x80);
  const u32 low = (a & ~top) + (b & ~top) + carry;
  carry = (lop3<(in_a & in_b) | (in_a & in_c) | (in_b & in_c)>(a, b, low) & top) >> 7;
  return low ^ ((a ^ b) & top);
}

class Ff1Thread {
 public:
  PIXVEIL_INLINE Ff1Thread(const Ff1Launch& launch, const Ff1Tile& tile, u32 thread)
      : tile_(tile),
        length_(tile.length),
        b_(length_ - length_ / 2),
        first_index_(tile.first_index + thread * runs_per_thread),
        runs_(static_cast<u32>(smaller(tile.count - thread * runs_per_thread, runs_per_thread))),
        flip_(launch.decrypt ? ~0u : 0),
        data_(launch.data + tile.data_at + thread * runs_per_thread * length_),
        text_(launch.scratch + tile.scratch_at + thread) {}

  PIXVEIL_INLINE void run() const {
    PIXVEIL_ROLLED
    for (u32 i = 0; i < length_; ++i) {
      u32 word = 0;
      PIXVEIL_UNROLL
      for (u32 k = 0; k < runs_per_thread; ++k) {
        if (k < runs_) word |= u32{data_[k * length_ + i]} << 8 * k;
      }
      row(i) = word;
    }
    // The halves never change places: each round changes one of them, using the other.
    PIXVEIL_ROLLED
    for (u32 step = 0; step < ff1_rounds; ++step) {
      const u32 round = flip_ ? u32{ff1_rounds} - 1 - step : step, u = length_ / 2;
      const Half left{0, u}, right{u, b_};
      Block mac;
      authenticate(round, round % 2 ? left : right, mac);
      add_stream(mac, round % 2 ? right : left);
    }
    PIXVEIL_ROLLED
    for (u32 i = 0; i < length_; ++i) {
      const u32 word = row(i);
      PIXVEIL_UNROLL
      for (u32 k = 0; k < runs_per_thread; ++k) {
        if (k < runs_) data_[k * length_ + i] = static_cast<u8>(word >> 8 * k);
      }
    }
  }

 private:
  using Block = Plane[1][8];

  struct Half {
    u32 first, size;
  };

  PIXVEIL_INLINE u32& row(u32 i) const { return text_[i * block_threads]; }

  PIXVEIL_INLINE void encrypt(Block& x) const {
    Pipo::enter(tile_.keys, x);
    const u32 rounds = tile_.cipher_rounds;
    PIXVEIL_ROLLED
    for (u32 r = 0; r < rounds; ++r) Pipo::step(tile_.keys, r, x);
  }

  // Byte `place` of each run's big-endian index.
  PIXVEIL_INLINE u32 index_row(u32 place) const {
    u32 word = 0;
    PIXVEIL_UNROLL
    for (u32 k = 0; k < runs_per_thread; ++k) {
      word |= ((first_index_ + k) >> 8 * (ff1_index_size - 1 - place) & 0xff) << 8 * k;
    }
    return word;
  }

  // R, from the rest of Q: the index, zeros, the round number, and the half in b bytes.
  PIXVEIL_INLINE void authenticate(u32 round, Half half, Block& mac) const {
    const u32 index_at = tile_.filled, round_at = index_at + ff1_index_size + tile_.padding;
    const u32 end = round_at + 1 + b_, half_at = end - half.size;
    PIXVEIL_UNROLL
    for (u32 i = 0; i < 8; ++i) mac[0][i] = {tile_.mac[i]};
    PIXVEIL_ROLLED
    for (u32 block = 0; block < end; block += 8) {
      PIXVEIL_UNROLL
      for (u32 i = 0; i < 8; ++i) {
        const u32 at = block + i;
        if (at >= half_at) {
          mac[0][i].bits ^= row(half.first + at - half_at);
        } else if (at == round_at) {
          mac[0][i].bits ^= repeat<8>(round);
        } else if (at - index_at < ff1_index_size) {
          mac[0][i].bits ^= index_row(at - index_at);
        }
      }
      encrypt(mac);
    }
  }

  // half += S modulo 256^size. Decryption subtracts, as a - s = ~(~a + s). The blocks of S depend
  // on R alone, so they are made in the order of the carries, and never stored.
  PIXVEIL_INLINE void add_stream(const Block& r, Half half) const {
    const u32 d = static_cast<u32>(ff1_output_size(b_)), unused = d - half.size;
    u32 carry = 0;
    PIXVEIL_ROLLED
    for (u32 j = (d + 7) / 8; j-- > unused / 8;) {
      Block s;
      PIXVEIL_UNROLL
      for (u32 i = 0; i < 8; ++i) s[0][i] = r[0][i];
      s[0][6].bits ^= repeat<8>(j >> 8);
      s[0][7].bits ^= repeat<8>(j & 0xff);
      if (j != 0) encrypt(s);
      PIXVEIL_UNROLL
      for (u32 back = 0; back < 8; ++back) {
        const u32 i = 7 - back, place = 8 * j + i - unused;  // It wraps for the unused bytes.
        if (place < half.size) {
          u32& word = row(half.first + place);
          word = add_bytes(word ^ flip_, s[0][i].bits, carry) ^ flip_;
        }
      }
    }
  }

  const Ff1Tile& tile_;
  const u32 length_, b_;  // at radix 256, b is the right half's length
  const u32 first_index_, runs_, flip_;
  u8* const data_;
  u32* const text_;
};

// Threads share nothing, so the host may run them in any order.
PIXVEIL_INLINE void ff1_thread(const Ff1Launch& launch, u32 block, u32 thread) {
  const Ff1Tile& tile = launch.tiles[block];
  if (thread * runs_per_thread < tile.count) Ff1Thread(launch, tile, thread).run();
}

}  // namespace pixveil::detail::gpu
