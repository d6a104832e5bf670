// FF1's round function for a batch of values of one length: a CBC-MAC of P || Q, stretched to d
// bytes. Each step of it is one call of the cipher, on a block of every value.
#pragma once

#include <algorithm>

#include "ff1_shape.hpp"
#include "pixveil/ciphers.hpp"
#include "secret.hpp"

namespace pixveil::detail {

// Value k has the `size` bytes at data + k * stride. A stride of zero gives them all the same.
struct Strided {
  const u8* data;
  size_t size;
  size_t stride = 0;

  Strided from(size_t k) const { return {data + k * stride, size, stride}; }
};

struct Ff1Batch {
  const EncryptBlocks& encrypt;
  size_t block_size;
  u32 radix;
  size_t length;
  size_t count;
  Strided tweaks;
};

class RoundFunction {
 public:
  RoundFunction(const Ff1Batch& batch, size_t b)
      : encrypt_(batch.encrypt),
        block_size_(batch.block_size),
        count_(batch.count),
        b_(b),
        d_(ff1_output_size(b)),
        extra_size_((d_ - 1) / block_size_ * block_size_),
        storage_(count_ * (2 * block_size_ + extra_size_)),
        prefix_(storage_.data()),
        mac_(prefix_ + count_ * block_size_),
        extra_(mac_ + count_ * block_size_) {
    u8 header[ff1_header_size];
    ff1_header(header, batch.radix, batch.length, batch.tweaks.size);
    const u8 zeros[16] = {};
    const size_t padding = ff1_padding(batch.tweaks.size, b, block_size_);
    // What the values share is worked out once.
    size_t distinct = 1;
    const auto fan_out = [&] {
      for (; distinct < count_; distinct += smaller(distinct, count_ - distinct)) {
        std::copy_n(prefix_, smaller(distinct, count_ - distinct) * block_size_,
                    prefix_ + distinct * block_size_);
      }
    };
    absorb(prefix_, distinct, filled_, {header, sizeof header});
    if (batch.tweaks.stride != 0) fan_out();
    absorb(prefix_, distinct, filled_, batch.tweaks);
    absorb(prefix_, distinct, filled_, {zeros, padding});
    fan_out();
  }

  size_t d() const { return d_; }

  // `halves` has b bytes for each value.
  void run(size_t round, const u8* halves) {
    std::copy_n(prefix_, count_ * block_size_, mac_);
    size_t filled = filled_;
    const u8 number = static_cast<u8>(round);
    absorb(mac_, count_, filled, {&number, 1});
    absorb(mac_, count_, filled, {halves, b_, b_});
    stretch();
  }

  // For b below 8, where the round number and the half are the end of one block.
  void run(size_t round, const u64* halves) {
    u8* const mac = mac_;
    const size_t size = block_size_, count = count_;
    std::copy_n(prefix_, count * size, mac);
    const u64 number = u64{round} << 8 * b_;
    for (size_t k = 0; k < count; ++k) {
      xor_word(mac + (k + 1) * size - 8, number | halves[k]);
    }
    encrypt_({mac, count * size});
    stretch();
  }

  // S for value k.
  void copy_result(size_t k, u8* out) const {
    std::copy_n(mac_ + k * block_size_, smaller(block_size_, d_), out);
    if (d_ > block_size_)
      std::copy_n(extra_ + k * extra_size_, d_ - block_size_, out + block_size_);
  }

  // Its bytes 0 to 7, and 8 to 11.
  u64 head(size_t k) const { return word(mac_ + k * block_size_); }
  u32 tail(size_t k) const {
    return static_cast<u32>(word(block_size_ == 8 ? extra_ + k * 8 : mac_ + k * 16 + 8) >> 32);
  }

 private:
  static u64 word(const u8* at) {
    u64 value;
    std::memcpy(&value, at, sizeof value);
    return __builtin_bswap64(value);
  }

  static void xor_word(u8* at, u64 value) {
    value = __builtin_bswap64(word(at) ^ value);
    std::memcpy(at, &value, sizeof value);
  }

  void absorb(u8* macs, size_t count, size_t& filled, Strided bytes) const {
    const size_t size = block_size_;
    for (size_t done = 0; done < bytes.size;) {
      const size_t part = smaller(bytes.size - done, size - filled);
      for (size_t k = 0; k < count; ++k) {
        u8* const to = macs + k * size + filled;
        const u8* const from = bytes.data + k * bytes.stride + done;
        size_t i = 0;
        for (; i + 8 <= part; i += 8) xor_word(to + i, word(from + i));
        for (; i < part; ++i) to[i] ^= from[i];
      }
      done += part;
      filled = (filled + part) & (size - 1);
      if (filled == 0) encrypt_({macs, count * size});
    }
  }

  void stretch() {
    if (extra_size_ == 0) return;
    const size_t size = block_size_;
    u8* block = extra_;
    for (size_t k = 0; k < count_; ++k) {
      for (size_t j = 1; j * size < d_; ++j, block += size) {
        for (size_t i = 0; i < size; i += 8) std::memcpy(block + i, mac_ + k * size + i, 8);
        xor_word(block + size - 8, j);
      }
    }
    encrypt_({extra_, count_ * extra_size_});
  }

  const EncryptBlocks& encrypt_;
  const size_t block_size_, count_, b_, d_;
  const size_t extra_size_;  // of the whole blocks of S after the first
  Secret<u8> storage_;
  u8* const prefix_;   // the MAC of all that comes before the round number
  size_t filled_ = 0;  // bytes of its last block that are taken
  u8* const mac_;
  u8* const extra_;
};

}  // namespace pixveil::detail
