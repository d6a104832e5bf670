#include "rounds/pipo.hpp"

#include "ciphers/ciphers.hpp"
#include "kernels/sliced.hpp"

namespace pixveil::detail::pipo {
namespace {

constexpr int rotations[8] = {0, 7, 4, 3, 6, 5, 1, 2};

size_t rounds_for(Bytes key) { return key.size() == 16 ? 13 : 17; }

u8 round_key_byte(Bytes key, size_t round, size_t i) {
  const u8 byte = key[(8 * round + i) & (key.size() - 1)];
  return i == 0 ? static_cast<u8>(byte ^ round) : byte;
}

void s_layer(u8* x) {
  const int a5 = x[5] ^ (x[6] & x[7]);
  const int a4 = x[4] ^ (x[3] & a5);
  const int a7 = x[7] ^ a4;
  const int a6 = x[6] ^ x[3];
  const int a3 = x[3] ^ (a4 | a5);
  const int b5 = a5 ^ a7;
  const int b4 = a4 ^ (b5 & a6);

  const int a2 = x[2] ^ (x[0] & x[1]);
  const int a0 = x[0] ^ (a2 | x[1]);
  const int a1 = x[1] ^ (a2 | a0);
  const int b2 = ~a2;

  int y[8];
  y[0] = a7 ^ a1;
  y[6] = a3 ^ b2;
  y[5] = b4 ^ a0;
  const int b6 = a6 ^ (y[0] & b5);
  y[3] = b6 ^ (y[5] | y[6]);
  y[4] = b5 ^ (y[3] | y[5]);

  const int p = y[0] ^ b6;
  const int q = y[6] ^ b5;
  y[2] = b2 ^ p;
  y[1] = a0 ^ q;
  y[7] = a1 ^ y[5] ^ (p & q);
  for (size_t i = 0; i < 8; ++i) x[i] = static_cast<u8>(y[i]);
}

}  // namespace

void reference_encrypt(Bytes key, u8* block) {
  for (size_t i = 0; i < 8; ++i) block[i] ^= round_key_byte(key, 0, i);
  for (size_t round = 1; round <= rounds_for(key); ++round) {
    s_layer(block);
    for (size_t i = 0; i < 8; ++i) {
      block[i] = std::rotl(block[i], rotations[i]) ^ round_key_byte(key, round, i);
    }
  }
}

void expand_key(Bytes key, Schedule& schedule) {
  schedule.rounds = rounds_for(key);
  const auto set = [&](size_t index, u8 byte) {
    schedule.keys[index] = repeat<8>(byte);
    schedule.spread_keys[index] = spread(byte);
  };
  for (size_t i = 0; i < 8; ++i) set(i, key[i]);
  for (size_t round = 1; round <= schedule.rounds; ++round) {
    PIXVEIL_UNROLL
    for (size_t i = 0; i < 8; ++i) {
      const u8 byte = std::rotr(round_key_byte(key, round, i), rotations[i]);
      set(8 * round + i, (complemented_rows >> i & 1) ? static_cast<u8>(~byte) : byte);
    }
  }
}

}  // namespace pixveil::detail::pipo
