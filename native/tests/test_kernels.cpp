// Every build of every kernel against the reference, on seeded random input.
#include <algorithm>
#include <random>

#include "check.hpp"
#include "dispatch.hpp"

namespace pixveil::detail {

extern const KernelTable emulated_avx512_kernels;
extern const KernelTable emulated_avx512_gfni_kernels;

namespace {

using Buffer = std::vector<u8>;

std::mt19937_64 generator(2020);

size_t below(size_t limit) { return generator() % limit; }

Buffer random_bytes(size_t size) {
  Buffer bytes(size);
  for (u8& byte : bytes) byte = static_cast<u8>(generator());
  return bytes;
}

// 0, 1, and each side of every multiple of a batch, up to past two cycles of the counter's low
// byte.
std::vector<size_t> block_counts() {
  std::vector<size_t> counts = {0, 1, 2};
  for (const size_t seam : {8u, 16u, 32u, 64u, 128u, 192u, 256u, 384u, 512u}) {
    counts.insert(counts.end(), {seam - 1, seam, seam + 1});
  }
  return counts;
}

class Subject {
 public:
  Subject(const CipherSpec& spec, const Build& build)
      : spec_(spec), kernels_(build.table->*spec.family), block_size_(spec.info.block_size) {}

  void test_ecb() {
    for (const size_t blocks : block_counts()) {
      rekey();
      const Buffer plain = random_bytes(blocks * block_size_);
      Buffer hidden = plain;
      reference_ecb(hidden);
      expect(plain, hidden, [&](auto... io) { kernels_.encrypt_ecb(schedule_, io...); });
      expect(hidden, plain, [&](auto... io) { kernels_.decrypt_ecb(schedule_, io...); });
    }
  }

  void test_ctr() {
    for (const size_t blocks : block_counts()) {
      for (const size_t extra : {size_t{0}, size_t{1}, block_size_ - 1}) {
        check_ctr(random_bytes(block_size_), blocks * block_size_ + extra);
      }
    }
    // Each value of the last byte, with a carry that runs through a varying number of the others.
    for (size_t last = 0; last < 256; ++last) {
      Buffer iv = random_bytes(block_size_);
      std::fill_n(iv.rbegin(), 1 + last % block_size_, u8{0xff});
      iv.back() = static_cast<u8>(last);
      check_ctr(iv, 300 * block_size_ + below(2000));
    }
  }

  void test_ff1_runs() {
    for (size_t length = 3; length <= 192; ++length) check_runs(1 + below(3), length, 3);
    for (const size_t count : block_counts()) check_runs(count, 3 + below(20), 3);
    for (size_t tweak_size = 0; tweak_size <= 33; ++tweak_size) {
      check_runs(2, 3 + below(40), tweak_size);
    }
    check_runs(257, 96, 3);
    check_runs(1, max_run_length, 0);
  }

 private:
  void rekey() {
    key_ = random_bytes(spec_.info.key_size);
    spec_.expand_key(key_, schedule_);
  }

  void reference_ecb(MutableBytes blocks) const {
    for (size_t at = 0; at < blocks.size(); at += block_size_) {
      spec_.reference_encrypt(key_, &blocks[at]);
    }
  }

  // Runs the kernel apart and in place, at odd addresses, with no byte changed around the output.
  template <class Kernel>
  static void expect(const Buffer& input, const Buffer& expected, Kernel kernel) {
    const size_t in_at = 1 + below(64), out_at = 1 + below(64);
    Buffer in(in_at + input.size());
    std::ranges::copy(input, in.data() + in_at);
    Buffer out = random_bytes(out_at + input.size() + 64), wanted = out;
    std::ranges::copy(expected, &wanted[out_at]);

    kernel(in.data() + in_at, &out[out_at], input.size());
    CHECK(out == wanted);
    std::ranges::copy(input, &out[out_at]);
    kernel(&out[out_at], &out[out_at], input.size());
    CHECK(out == wanted);
  }

  void check_ctr(const Buffer& iv, size_t size) {
    rekey();
    const Buffer plain = random_bytes(size);
    Buffer hidden = plain, counter = iv;
    for (size_t at = 0; at < size; at += block_size_) {
      Buffer stream = counter;
      reference_ecb(stream);
      for (size_t i = 0; i < smaller(block_size_, size - at); ++i) hidden[at + i] ^= stream[i];
      for (size_t i = block_size_; i-- > 0 && ++counter[i] == 0;) continue;
    }
    expect(plain, hidden, [&](auto... io) { kernels_.ctr(schedule_, iv.data(), io...); });
  }

  void check_runs(size_t count, size_t length, size_t tweak_size) {
    rekey();
    const u32 first = static_cast<u32>(below(2) ? below(1000) : UINT32_MAX - count + 1);
    const Buffer plain = random_bytes(count * length);
    Buffer tweak = random_bytes(tweak_size + 4), hidden = plain;
    const FF1 ff1([&](MutableBytes blocks) { reference_ecb(blocks); }, block_size_, 256);
    for (size_t k = 0; k < count; ++k) {
      u8* const run = &hidden[k * length];
      std::vector<u16> numerals(run, run + length);
      store_big_endian(&tweak[tweak_size], 4, first + k);
      ff1.apply(Direction::encrypt, numerals, tweak);
      std::ranges::copy(numerals, run);
    }

    Buffer data = plain;
    Runs runs{data.data(), count, length, tweak.data(), tweak_size, first, false};
    kernels_.ff1_runs(schedule_, runs);
    CHECK(data == hidden);
    runs.decrypt = true;
    kernels_.ff1_runs(schedule_, runs);
    CHECK(data == plain);
  }

  const CipherSpec& spec_;
  const Kernels& kernels_;
  const size_t block_size_;
  Buffer key_;
  Schedule schedule_;
};

// A table with any one kernel that does nothing must not pass.
void test_self_test_notices(const CipherSpec& spec) {
  void (*const faults[])(Kernels&) = {
      [](Kernels& k) { k.encrypt_ecb = [](auto&, auto, auto, auto) {}; },
      [](Kernels& k) { k.decrypt_ecb = [](auto&, auto, auto, auto) {}; },
      [](Kernels& k) { k.ctr = [](auto&, auto, auto, auto, auto) {}; },
      [](Kernels& k) { k.ff1_runs = [](auto&, auto&) {}; },
  };
  for (const auto spoil : faults) {
    KernelTable table = portable_kernels;
    spoil(table.*spec.family);
    Errc code{};
    try {
      self_test(spec, {"faulty", &table, nullptr});
    } catch (const Error& error) {
      code = error.code();
    }
    CHECK(code == Errc::self_test_failed);
  }
}

void test_all() {
  std::vector<Build> runnable;
  for (const Build& build : builds()) {
    if (build.supported()) runnable.push_back(build);
  }
#ifdef PIXVEIL_EMULATE_AVX512
  runnable.push_back({"emulated avx512", &emulated_avx512_kernels, nullptr});
  runnable.push_back({"emulated avx512 with GFNI", &emulated_avx512_gfni_kernels, nullptr});
#endif
  for (const CipherSpec& spec : catalogue()) {
    test_self_test_notices(spec);
    for (const Build& build : runnable) {
      test::context = std::string(spec.info.name) + " on " + std::string(build.backend);
      self_test(spec, build);
      Subject subject(spec, build);
      subject.test_ecb();
      subject.test_ctr();
      subject.test_ff1_runs();
      std::printf("%s: passed\n", test::context.c_str());
    }
  }
}

}  // namespace
}  // namespace pixveil::detail

int main() { pixveil::detail::test_all(); }
