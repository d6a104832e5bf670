// FF1 at radix 256 on many runs at once, one in each lane. The runs are sliced once, into a row
// for each byte, and stay so for all ten rounds. Only lengths steer branches and addresses.
//
// `Cipher` is a lane-parallel block cipher. It provides:
//   block_size, row_lanes, ways     bytes a block; lanes a row; rows that are worked on together
//   Row, State                      one byte of each lane, with ^; Row[ways][block_size]
//   splat(byte)                     the byte in every lane
//   add_bytes(a, b, carry)          where splat(0) is no carry
//   load, store                     row_lanes blocks in memory to block_size rows, and back
//   encrypt(schedule, state)
#pragma once

#include "ff1_shape.hpp"
#include "kernel_table.hpp"
#include "secret.hpp"

namespace pixveil::detail {

template <class Cipher>
class Ff1Lanes {
 public:
  static constexpr size_t lanes = Cipher::ways * Cipher::row_lanes;

  Ff1Lanes(const Schedule& schedule, const Runs& runs)
      : schedule_(schedule),
        runs_(runs),
        u_(runs.length / 2),
        b_(runs.length - u_),
        d_(ff1_output_size(b_)),
        padding_(ff1_padding(runs.tweak_size + index_size, b_, block_size)),
        text_(whole_blocks(runs.length)),
        stream_(whole_blocks(d_)) {
    u8 header[ff1_header_size];
    ff1_header(header, 256, runs.length, runs.tweak_size + index_size);
    for (const u8 byte : header) absorb(shared_, splat(byte));
    for (size_t i = 0; i < runs.tweak_size; ++i) absorb(shared_, splat(runs.tweak[i]));
  }

  ~Ff1Lanes() {
    wipe(&shared_, sizeof shared_);
    wipe(&tweaked_, sizeof tweaked_);
    wipe(&mac_, sizeof mac_);
    wipe(staging_, sizeof staging_);
  }

  // Transforms runs first .. first + count - 1, for a count of at most `lanes`.
  void apply(size_t first, size_t count) {
    u8* const data = runs_.data + first * runs_.length;
    absorb_indices(runs_.first_index + first);
    gather(data, count);
    // The halves never change places: each round changes one of them, using the other.
    for (size_t step = 0; step < ff1_rounds; ++step) {
      const size_t round = runs_.decrypt ? ff1_rounds - 1 - step : step;
      Column* const left = text_.data();
      Column* const right = left + u_;
      if (round % 2 == 0) {
        round_function(round, right, b_);
        add_stream(left, u_);
      } else {
        round_function(round, left, u_);
        add_stream(right, b_);
      }
    }
    scatter(data, count);
  }

 private:
  using Row = typename Cipher::Row;
  static constexpr size_t block_size = Cipher::block_size;
  static constexpr size_t ways = Cipher::ways;
  static constexpr size_t way_size = Cipher::row_lanes * block_size;
  static constexpr size_t index_size = 4;

  // One byte of every run.
  struct Column {
    Row way[ways];
  };

  // CBC-MAC, with `filled` bytes of the next block already added to the state.
  struct Mac {
    Column state[block_size];
    size_t filled;
  };

  static size_t whole_blocks(size_t size) { return ceil_div(size, block_size) * block_size; }

  static Column splat(u8 byte) {
    Column column;
    for (Row& row : column.way) row = Cipher::splat(byte);
    return column;
  }

  // out = E(a ^ b), where `out` may be `a`. One copy of the rounds keeps the code in cache.
  [[gnu::noinline]] void encrypt_sum(const Column* a, const Column* b, Column* out) const {
    typename Cipher::State x;
    PIXVEIL_UNROLL
    for (size_t i = 0; i < block_size; ++i) {
      for (size_t w = 0; w < ways; ++w) x[w][i] = a[i].way[w] ^ b[i].way[w];
    }
    Cipher::encrypt(schedule_, x);
    PIXVEIL_UNROLL
    for (size_t i = 0; i < block_size; ++i) {
      for (size_t w = 0; w < ways; ++w) out[i].way[w] = x[w][i];
    }
  }

  void absorb_zeros(Mac& mac, size_t count) const {
    for (mac.filled += count; mac.filled >= block_size; mac.filled -= block_size) {
      encrypt_sum(mac.state, zeros_, mac.state);
    }
  }

  void absorb(Mac& mac, const Column& column) const {
    Column& target = mac.state[mac.filled];
    for (size_t w = 0; w < ways; ++w) target.way[w] = target.way[w] ^ column.way[w];
    absorb_zeros(mac, 1);
  }

  void absorb_indices(size_t first_index) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      store_big_endian(staging_ + lane * block_size, index_size, first_index + lane);
    }
    Column index[block_size];
    load_staging(index);
    tweaked_ = shared_;
    for (size_t i = 0; i < index_size; ++i) absorb(tweaked_, index[i]);
    absorb_zeros(tweaked_, padding_);
  }

  // Leaves S in stream_.
  void round_function(size_t round, const Column* half, size_t size) {
    mac_ = tweaked_;
    absorb(mac_, splat(static_cast<u8>(round)));
    absorb_zeros(mac_, b_ - size);
    // Q ends with a whole block, so once a block is complete only whole ones remain.
    size_t done = 0;
    while (mac_.filled != 0) absorb(mac_, half[done++]);
    for (; done < size; done += block_size) encrypt_sum(mac_.state, half + done, mac_.state);

    for (size_t i = 0; i < block_size; ++i) stream_[i] = mac_.state[i];
    for (size_t j = 1; j * block_size < d_; ++j) {
      counter_[block_size - 1] = splat(static_cast<u8>(j));
      counter_[block_size - 2] = splat(static_cast<u8>(j >> 8));
      encrypt_sum(mac_.state, counter_, &stream_[j * block_size]);
    }
  }

  // half += S modulo 256^size. Decryption subtracts, as a - s = ~(~a + s).
  void add_stream(Column* half, size_t size) {
    const Row flip = Cipher::splat(runs_.decrypt ? 0xff : 0);
    const Column* const low_bytes = &stream_[d_ - size];
    Column carry = splat(0);
    for (size_t i = size; i-- > 0;) {
      for (size_t w = 0; w < ways; ++w) {
        Row& row = half[i].way[w];
        row = Cipher::add_bytes(row ^ flip, low_bytes[i].way[w], carry.way[w]) ^ flip;
      }
    }
  }

  [[gnu::noinline]] void load_staging(Column* columns) const {
    for (size_t w = 0; w < ways; ++w) {
      Row x[block_size];
      Cipher::load(staging_ + w * way_size, x);
      for (size_t i = 0; i < block_size; ++i) columns[i].way[w] = x[i];
    }
  }

  // The common case has a constant size, which compiles to one move.
  PIXVEIL_INLINE static void copy_block(u8* to, const u8* from, size_t available) {
    if (available >= block_size) {
      std::memcpy(to, from, block_size);
    } else {
      std::memcpy(to, from, available);
    }
  }

  void gather(const u8* data, size_t count) {
    const size_t length = runs_.length;
    for (size_t at = 0; at < length; at += block_size) {
      for (size_t lane = 0; lane < count; ++lane) {
        copy_block(staging_ + lane * block_size, data + lane * length + at, length - at);
      }
      load_staging(&text_[at]);
    }
  }

  void scatter(u8* data, size_t count) {
    const size_t length = runs_.length;
    for (size_t at = 0; at < length; at += block_size) {
      for (size_t w = 0; w < ways; ++w) {
        Row x[block_size];
        for (size_t i = 0; i < block_size; ++i) x[i] = text_[at + i].way[w];
        Cipher::store(x, staging_ + w * way_size);
      }
      for (size_t lane = 0; lane < count; ++lane) {
        copy_block(data + lane * length + at, staging_ + lane * block_size, length - at);
      }
    }
  }

  Mac shared_{};   // after P and the part of the tweak that all runs share
  Mac tweaked_{};  // after each run's index and the padding as well
  Mac mac_{};
  const Column zeros_[block_size]{};
  Column counter_[block_size]{};
  alignas(Row) u8 staging_[lanes * block_size]{};
  const Schedule& schedule_;
  const Runs runs_;
  const size_t u_, b_, d_, padding_;  // at radix 256, b is also v, the right half's length
  Secret<Column> text_;
  Secret<Column> stream_;
};

template <class Cipher>
void ff1_runs(const Schedule& schedule, const Runs& runs) {
  constexpr size_t lanes = Ff1Lanes<Cipher>::lanes;
  Ff1Lanes<Cipher> batch(schedule, runs);
  for (size_t first = 0; first < runs.count; first += lanes) {
    batch.apply(first, smaller(lanes, runs.count - first));
  }
}

}  // namespace pixveil::detail
