#include "rounds/hight.hpp"

#include <algorithm>
#include <array>

#include "ciphers/ciphers.hpp"

namespace pixveil::detail::hight {
namespace {

constexpr size_t rounds = 32;

constexpr auto deltas = [] {
  std::array<u8, 4 * rounds> d = {0x5a};
  for (size_t n = 1; n < d.size(); ++n) {
    d[n] = static_cast<u8>(d[n - 1] >> 1 | ((d[n - 1] ^ d[n - 1] >> 3) & 1) << 6);
  }
  return d;
}();

u8 subkey(Bytes key, size_t n) {
  return static_cast<u8>(key[(n & 8) + (n - n / 16) % 8] + deltas[n]);
}

u8 f0(u8 x) { return std::rotl(x, 1) ^ std::rotl(x, 2) ^ std::rotl(x, 7); }
u8 f1(u8 x) { return std::rotl(x, 3) ^ std::rotl(x, 4) ^ std::rotl(x, 6); }

void whiten(u8* x, const u8* key) {
  x[0] += key[0];
  x[2] ^= key[1];
  x[4] += key[2];
  x[6] ^= key[3];
}

}  // namespace

void reference_encrypt(Bytes key, u8* x) {
  whiten(x, &key[12]);
  for (size_t i = 0; i < rounds; ++i) {
    x[1] += static_cast<u8>(f1(x[0]) ^ subkey(key, 4 * i));
    x[3] ^= static_cast<u8>(f0(x[2]) + subkey(key, 4 * i + 1));
    x[5] += static_cast<u8>(f1(x[4]) ^ subkey(key, 4 * i + 2));
    x[7] ^= static_cast<u8>(f0(x[6]) + subkey(key, 4 * i + 3));
    if (i < rounds - 1) std::rotate(x, x + 7, x + 8);
  }
  whiten(x, &key[0]);
}

void expand_key(Bytes key, Schedule& schedule) {
  schedule.rounds = rounds;
  for (size_t n = 0; n < 4 * rounds; ++n) schedule.keys[n] = repeat<8>(subkey(key, n));
  for (size_t i = 0; i < 4; ++i) {
    schedule.keys[Hight::first_whitening + i] = repeat<8>(key[12 + i]);
    schedule.keys[Hight::last_whitening + i] = repeat<8>(key[i]);
  }
}

}  // namespace pixveil::detail::hight
