// A slow AES (FIPS 197), so that NIST's FF1 and CTR_DRBG vectors also run where Python does not.
#pragma once

#include <array>
#include <bit>

#include "pixveil/ciphers.hpp"

namespace pixveil::test {

inline EncryptBlocks aes(Bytes key) {
  using Byte = std::uint8_t;
  static constexpr auto twice = [](int x) { return static_cast<Byte>(x << 1 ^ (x >> 7) * 0x1b); };
  static const auto box = [] {
    std::array<Byte, 256> powers = {1}, table = {0x63};
    for (std::size_t i = 1; i < 256; ++i) powers[i] = powers[i - 1] ^ twice(powers[i - 1]);
    for (std::size_t i = 0; i < 255; ++i) {
      table[powers[i]] = 0x63;
      for (int by = 0; by < 5; ++by) table[powers[i]] ^= std::rotl(powers[255 - i], by);
    }
    return table;
  }();

  const std::size_t n = key.size(), rounds = n / 4 + 6;
  std::vector<Byte> w(key.begin(), key.end());
  for (Byte constant = 1; w.size() < 16 * (rounds + 1);) {
    const std::size_t at = w.size(), turn = at % n == 0;
    for (std::size_t i = 0; i < 4; ++i) {
      const Byte previous = w[at - 4 + (i + turn) % 4];
      w.push_back(w[at - n + i] ^ (turn || (n == 32 && at % n == 16) ? box[previous] : previous));
    }
    if (turn) {
      w[at] ^= constant;
      constant = twice(constant);
    }
  }

  return [w, rounds](MutableBytes blocks) {
    for (std::size_t at = 0; at < blocks.size(); at += 16) {
      Byte *const x = &blocks[at], y[16];
      for (std::size_t i = 0; i < 16; ++i) x[i] ^= w[i];
      for (std::size_t round = 1; round <= rounds; ++round) {
        for (std::size_t i = 0; i < 16; ++i) y[i] = box[x[5 * i % 16]];
        for (std::size_t i = 0; i < 16; ++i) {
          const auto row = [&](std::size_t k) { return y[i / 4 * 4 + (i + k) % 4]; };
          const int mixed = twice(row(0) ^ row(1)) ^ row(1) ^ row(2) ^ row(3);
          x[i] = static_cast<Byte>((round < rounds ? mixed : y[i]) ^ w[16 * round + i]);
        }
      }
    }
  };
}

}  // namespace pixveil::test
