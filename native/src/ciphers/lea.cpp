#include "ciphers/ciphers.hpp"

namespace pixveil::detail::lea {

void expand_key(Bytes key, Schedule& schedule) {
  constexpr u32 deltas[] = {0xc3efe9db, 0x44626b02, 0x79e27c8a, 0x78df30ec,
                            0x715ea49e, 0xc785da0a, 0xe04ef22a, 0xe5c40957};
  constexpr int shifts[] = {1, 3, 6, 11, 13, 17};
  const size_t n = key.size() / 4;
  u32 t[8];
  std::memcpy(t, key.data(), key.size());

  schedule.rounds = 16 + 2 * n;
  for (size_t i = 0; i < schedule.rounds; ++i) {
    u32* const k = schedule.keys + 6 * i;
    for (size_t j = 0; j < smaller(n, 6); ++j) {
      u32& word = t[n == 8 ? (6 * i + j) % 8 : j];
      k[j] = word = std::rotl(word + std::rotl(deltas[i % n], static_cast<int>(i + j)), shifts[j]);
    }
    if (n == 4) {
      k[4] = k[3];
      k[3] = k[5] = k[1];
    }
  }
  wipe(t, sizeof t);
}

void reference_encrypt(Bytes key, u8* block) {
  Schedule schedule;
  expand_key(key, schedule);
  u32 x[4];
  std::memcpy(x, block, sizeof x);
  for (size_t i = 0; i < schedule.rounds; ++i) {
    const u32* const k = schedule.keys + 6 * i;
    const u32 first = x[0];
    x[0] = std::rotl((x[0] ^ k[0]) + (x[1] ^ k[1]), 9);
    x[1] = std::rotr((x[1] ^ k[2]) + (x[2] ^ k[3]), 5);
    x[2] = std::rotr((x[2] ^ k[4]) + (x[3] ^ k[5]), 3);
    x[3] = first;
  }
  std::memcpy(block, x, sizeof x);
  wipe(schedule.keys, sizeof schedule.keys);
}

}  // namespace pixveil::detail::lea
