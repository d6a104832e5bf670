// Guards against a miscompiled kernel or a faulty processor, either of which would write files
// that no other machine can open.
#include <algorithm>

#include "dispatch.hpp"

namespace pixveil::detail {
namespace {

using Buffer = std::vector<u8>;

// More than the widest batch, than one cycle of the counter's last byte, and not a round number.
constexpr size_t test_blocks = 301;

Buffer sample(size_t size) {
  Buffer bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<u8>((i * i * 0x9e3779b1) >> 13);
  return bytes;
}

void reference_ecb(const CipherSpec& spec, MutableBytes blocks) {
  for (size_t at = 0; at < blocks.size(); at += spec.info.block_size) {
    spec.reference_encrypt(spec.known_answer.key, &blocks[at]);
  }
}

bool ecb_works(const CipherSpec& spec, const Kernels& kernels, const Schedule& schedule) {
  Buffer plain = sample(test_blocks * spec.info.block_size);
  std::ranges::copy(spec.known_answer.plaintext, plain.begin());
  Buffer expected = plain, data = plain;
  reference_ecb(spec, expected);

  kernels.encrypt_ecb(schedule, data.data(), data.data(), data.size());
  const Bytes published = spec.known_answer.ciphertext;
  if (data != expected || !std::equal(published.begin(), published.end(), data.begin())) {
    return false;
  }
  kernels.decrypt_ecb(schedule, data.data(), data.data(), data.size());
  if (data != plain) return false;
  spec.encrypt_block(schedule, data.data());
  return std::equal(published.begin(), published.end(), data.begin());
}

bool ctr_works(const CipherSpec& spec, const Kernels& kernels, const Schedule& schedule) {
  // Counts from -27, so a carry runs through the whole block.
  const size_t block_size = spec.info.block_size, before_wrap = 27;
  Buffer expected(test_blocks * block_size);
  std::fill_n(expected.begin(), before_wrap * block_size, u8{0xff});
  for (size_t i = 0; i < test_blocks; ++i) {
    store_big_endian(&expected[(i + 1) * block_size - 8], 8, i - before_wrap);
  }
  const Buffer iv(expected.data(), expected.data() + block_size);
  reference_ecb(spec, expected);

  Buffer data(expected.size());
  kernels.ctr(schedule, iv.data(), data.data(), data.data(), data.size());
  return data == expected;
}

// Against the kernel that ctr_works has checked.
bool bulk_ctr_works(const CipherSpec&, const Kernels& kernels, const Schedule& schedule) {
  if (!kernels.bulk_ctr) return true;
  Buffer iv(max_block_size, 0xff), data = sample(2 * bulk_unit), expected = data;
  iv[7] = iv[15] = 0x35;
  kernels.ctr(schedule, iv.data(), expected.data(), expected.data(), expected.size());
  kernels.bulk_ctr(schedule, iv.data(), data.data(), data.data(), data.size());
  return data == expected;
}

bool ff1_works(const CipherSpec& spec, const Kernels& kernels, const Schedule& schedule) {
  constexpr size_t count = 131, length = 11, checked_every = 13;
  const Buffer plain = sample(count * length);
  u8 tweak[7] = {1, 2, 3};
  Buffer data = plain;
  Runs runs{data.data(), count, length, tweak, 3, 0, false};
  kernels.ff1_runs(schedule, runs);

  const FF1 one_by_one([&](MutableBytes blocks) { reference_ecb(spec, blocks); },
                       spec.info.block_size, 256);
  for (size_t k = 0; k < count; k += checked_every) {
    u16 numerals[length];
    std::copy_n(&plain[k * length], length, numerals);
    store_big_endian(tweak + 3, 4, k);
    one_by_one.apply(Direction::encrypt, numerals, tweak);
    if (!std::equal(numerals, numerals + length, &data[k * length])) return false;
  }
  runs.decrypt = true;
  kernels.ff1_runs(schedule, runs);
  return data == plain;
}

}  // namespace

void self_test(const CipherSpec& spec, const Build& build) {
  const Kernels& kernels = build.table->*spec.family;
  Schedule schedule;
  spec.expand_key(spec.known_answer.key, schedule);
  for (const auto works : {ecb_works, ctr_works, bulk_ctr_works, ff1_works}) {
    if (!works(spec, kernels, schedule)) {
      throw Error(Errc::self_test_failed, "the " + std::string(build.backend) +
                                              " backend failed its self-test for " +
                                              std::string(spec.info.name));
    }
  }
}

}  // namespace pixveil::detail
