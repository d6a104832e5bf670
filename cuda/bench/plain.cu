#include "kernels/ciphers.hpp"
#include "plain.hpp"

namespace pixveil::detail::gpu {
namespace {

constexpr u32 threads = 256;

template <class Word, size_t Count>
struct alignas(sizeof(Word) * Count) Block {
  Word words[Count];
};

template <class Rounds, class Word>
__global__ void __launch_bounds__(threads)
    plain_kernel(const __grid_constant__ Schedule schedule, Block<Word, Rounds::words>* data) {
  const u64 number = u64{blockIdx.x} * threads + threadIdx.x;
  Scalar<Word> x[1][Rounds::words];
  PIXVEIL_UNROLL
  for (size_t i = 0; i < Rounds::words; ++i) {
    const size_t after = (Rounds::words - 1 - i) * Rounds::word_bits;
    const u32 word = after < 64 ? static_cast<Word>(number >> after) : 0;
    x[0][i].bits = static_cast<Word>(permute<0x0123>(word) >> (32 - Rounds::word_bits));
  }
  encrypt_words<Rounds>(schedule.keys, schedule.rounds, x);
  auto block = data[number];
  PIXVEIL_UNROLL
  for (size_t i = 0; i < Rounds::words; ++i) block.words[i] ^= x[0][i].bits;
  data[number] = block;
}

template <class Rounds, class Word>
void start(const Schedule& schedule, u8* data, size_t size) {
  using Whole = Block<Word, Rounds::words>;
  const auto blocks = static_cast<u32>(size / sizeof(Whole) / threads);
  plain_kernel<Rounds, Word><<<blocks, threads>>>(schedule, reinterpret_cast<Whole*>(data));
}

}  // namespace

void plain_ctr(const CipherSpec& spec, Bytes key, u8* data, size_t size) {
  Schedule schedule{};
  spec.expand_key(key, schedule);
  if (spec.family == &KernelTable::pipo) start<Pipo, u8>(schedule, data, size);
  if (spec.family == &KernelTable::hight) start<Hight, u8>(schedule, data, size);
  if (spec.family == &KernelTable::lea) start<Lea, u32>(schedule, data, size);
  if (spec.family == &KernelTable::cham_64) start<Cham<16>, u16>(schedule, data, size);
  if (spec.family == &KernelTable::cham_128) start<Cham<32>, u32>(schedule, data, size);
}

}  // namespace pixveil::detail::gpu
