// Every build of every kernel against the reference, on seeded random input.
#include <algorithm>

#include "builds.hpp"
#include "check.hpp"

namespace pixveil::detail {
namespace {

using test::below;
using test::Buffer;
using test::random_bytes;

// For each cipher, and so over 10,000 for each build.
constexpr size_t random_cases = 1120;

// 0, 1, and each side of every multiple of a batch, up to past two cycles of the counter's low
// byte.
std::vector<size_t> block_counts() {
  std::vector<size_t> counts = {0, 1, 2};
  for (const size_t seam : {8u, 16u, 32u, 64u, 128u, 192u, 256u, 384u, 512u}) {
    counts.insert(counts.end(), {seam - 1, seam, seam + 1});
  }
  return counts;
}

// The reference is slow, so each of its answers serves all the builds.
class Subject {
 public:
  Subject(const CipherSpec& spec, const std::vector<Build>& builds)
      : spec_(spec), builds_(builds), block_size_(spec.info.block_size) {}

  void test_ecb() {
    for (const size_t blocks : block_counts()) check_ecb(blocks);
  }

  void test_random_cases() {
    for (size_t i = 0; i < random_cases; ++i) {
      const size_t seam = size_t{4} << below(7),
                   blocks = below(2) ? seam + below(5) - 2 : below(seam);
      if (i % 3 == 0) {
        check_ecb(blocks);
      } else {
        check_ctr(near_a_carry(blocks), blocks * block_size_ + below(block_size_));
      }
    }
  }

  // Past the end of the longest page of counters, with a carry before, at or after it.
  void test_long_ctr() {
    for (const size_t reach : {8000u, 8192u, 8300u}) {
      check_ctr(before_a_carry(reach, block_size_), 8400 * block_size_);
    }
    if (!(portable_kernels.*spec_.family).bulk_ctr) return;
    for (size_t i = 0; i < 60; ++i) {
      const size_t size = (1 + i % 3) * bulk_unit;
      check_ctr(near_a_carry(size / block_size_), size, &Kernels::bulk_ctr);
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
  template <class Check>
  void on_each_build(Check check) const {
    for (const Build& build : builds_) {
      test::context = std::string(spec_.info.name) + " on " + std::string(build.backend);
      check(build.table->*spec_.family);
    }
  }

  // An IV whose last `width` bytes wrap after `blocks`.
  Buffer before_a_carry(size_t blocks, size_t width) const {
    Buffer iv = random_bytes(block_size_);
    std::fill_n(iv.rbegin(), width, u8{0xff});
    const size_t low = smaller(width, 8);
    store_big_endian(&iv[block_size_ - low], low, 0 - u64{blocks});
    return iv;
  }

  Buffer near_a_carry(size_t blocks) const {
    return before_a_carry(1 + below(blocks + 2), 1 + below(block_size_));
  }

  void check_ecb(size_t blocks) {
    rekey();
    const Buffer plain = random_bytes(blocks * block_size_);
    Buffer hidden = plain;
    reference_ecb(hidden);
    on_each_build([&](const Kernels& kernels) {
      expect(plain, hidden, [&](auto... io) { kernels.encrypt_ecb(schedule_, io...); });
      expect(hidden, plain, [&](auto... io) { kernels.decrypt_ecb(schedule_, io...); });
    });
  }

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
    Buffer out(out_at + input.size() + 64, static_cast<u8>(below(256))), wanted = out;
    std::ranges::copy(expected, &wanted[out_at]);

    kernel(in.data() + in_at, &out[out_at], input.size());
    CHECK(out == wanted);
    std::ranges::copy(input, &out[out_at]);
    kernel(&out[out_at], &out[out_at], input.size());
    CHECK(out == wanted);
  }

  void check_ctr(const Buffer& iv, size_t size, decltype(&Kernels::ctr) ctr = &Kernels::ctr) {
    rekey();
    const Buffer plain = random_bytes(size);
    Buffer hidden = plain, counter = iv;
    for (size_t at = 0; at < size; at += block_size_) {
      Buffer stream = counter;
      reference_ecb(stream);
      for (size_t i = 0; i < smaller(block_size_, size - at); ++i) hidden[at + i] ^= stream[i];
      for (size_t i = block_size_; i-- > 0 && ++counter[i] == 0;) continue;
    }
    on_each_build([&](const Kernels& kernels) {
      if (!(kernels.*ctr)) return;
      expect(plain, hidden, [&](auto... io) { (kernels.*ctr)(schedule_, iv.data(), io...); });
    });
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

    on_each_build([&](const Kernels& kernels) {
      Buffer data = plain;
      Runs runs{data.data(), count, length, tweak.data(), tweak_size, first, false};
      kernels.ff1_runs(schedule_, runs);
      CHECK(data == hidden);
      runs.decrypt = true;
      kernels.ff1_runs(schedule_, runs);
      CHECK(data == plain);
    });
  }

  const CipherSpec& spec_;
  const std::vector<Build>& builds_;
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
      [](Kernels& k) { k.bulk_ctr = [](auto&, auto, auto, auto, auto) {}; },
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

void test_cipher(const CipherSpec& spec) {
  const std::vector<Build> builds = testable_builds();
  test_self_test_notices(spec);
  for (const Build& build : builds) self_test(spec, build);
  Subject subject(spec, builds);
  subject.test_ecb();
  subject.test_ctr();
  subject.test_long_ctr();
  subject.test_random_cases();
  subject.test_ff1_runs();
  for (const Build& build : builds) {
    std::printf("%s on %s: passed\n", spec.info.name.data(), build.backend.data());
  }
}

}  // namespace
}  // namespace pixveil::detail

// Takes 0 or 1 to test every other cipher, so that two processes can share the work.
int main(int argc, char** argv) {
  const auto all = pixveil::detail::catalogue();
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (argc < 2 || i % 2 == std::stoul(argv[1])) pixveil::detail::test_cipher(all[i]);
  }
}
