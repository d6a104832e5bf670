#include "ciphers/ciphers.hpp"
#include "rounds/words.hpp"

namespace pixveil::detail::cham {
namespace {

template <class Word>
size_t rounds_for(Bytes key) {
  if (sizeof(Word) == 2) return 88;
  return key.size() == 16 ? 112 : 120;
}

template <class Word>
Word round_key(Bytes key, size_t round) {
  const size_t n = key.size() / sizeof(Word), i = round & (2 * n - 1);
  const Word k = load_word<Word>(key.data(), i < n ? i : (i ^ 1) - n);
  return k ^ std::rotl(k, 1) ^ std::rotl(k, i < n ? 8 : 11);
}

}  // namespace

template <class Word>
void reference_encrypt(Bytes key, u8* block) {
  Word x[4];
  std::memcpy(x, block, sizeof x);
  for (size_t i = 0; i < rounds_for<Word>(key); ++i) {
    const int a = i % 2 == 0 ? 1 : 8, b = i % 2 == 0 ? 8 : 1;
    const auto sum = static_cast<Word>((x[0] ^ i) + (std::rotl(x[1], a) ^ round_key<Word>(key, i)));
    x[0] = x[1];
    x[1] = x[2];
    x[2] = x[3];
    x[3] = std::rotl(sum, b);
  }
  std::memcpy(block, x, sizeof x);
}

template <class Word>
void expand_key(Bytes key, Schedule& schedule) {
  schedule.rounds = rounds_for<Word>(key);
  for (u32 i = 0; i < schedule.rounds; ++i) {
    schedule.keys[2 * i] = repeat<8 * sizeof(Word)>(i);
    // The round keys repeat every 8 or 16 rounds.
    schedule.keys[2 * i + 1] =
        i < 16 ? repeat<8 * sizeof(Word)>(round_key<Word>(key, i)) : schedule.keys[2 * i - 31];
  }
}

template void reference_encrypt<u16>(Bytes, u8*);
template void reference_encrypt<u32>(Bytes, u8*);
template void expand_key<u16>(Bytes, Schedule&);
template void expand_key<u32>(Bytes, Schedule&);

}  // namespace pixveil::detail::cham
