// The public interface: known answers, and a typed error for each kind of bad argument.
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>

#include "check.hpp"
#include "pixveil/drbg.hpp"

namespace pixveil {
namespace {

using test::Buffer;
using test::hex;
using Numerals = std::vector<std::uint16_t>;

template <class Call>
bool fails(Errc code, Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code() == code;
  }
  return false;
}

// From github.com/PIPO-Blockcipher/PIPO-Blockcipher.
void test_designers_vector(std::string_view backend) {
  const BlockCipher cipher("pipo-128", hex("9722152ead201d7ed2289477dd16c46d"), backend);
  CHECK(cipher.backend() == backend);
  Buffer block = hex("2600271ef6528509");
  cipher.encrypt_ecb(block, block);
  CHECK(block == hex("27035dad81296b6b"));
  cipher.decrypt_ecb(block, block);
  CHECK(block == hex("2600271ef6528509"));
}

// From an independent implementation of FF1 with an 8-byte block.
void test_ff1_vector(std::string_view backend) {
  const FF1 ff1(BlockCipher("pipo-128", hex("f8c99d5d5d9831957504d90e945de2e8"), backend), 256);
  Buffer run = hex("132cded6237b2e");
  ff1.apply_runs(Direction::encrypt, run, run.size(), hex("f54ee7"), 0x8175f636);
  CHECK(run == hex("584fe5e67a5668"));
}

// The largest numerals make the most limbs and carries, which is work for the sanitizers.
void test_ff1_round_trips() {
  const BlockCipher cipher("pipo-128", Buffer(16, 7));
  for (const std::uint32_t radix : {2u, 3u, 10u, 255u, 256u, 1626u, 65535u, 65536u}) {
    const FF1 ff1(cipher, radix);
    for (std::size_t length = radix < 255 ? 20 : 3; length < 70; ++length) {
      const Numerals plain(length, static_cast<std::uint16_t>(radix - 1));
      Numerals numerals = plain;
      ff1.apply(Direction::encrypt, numerals, {});
      CHECK(numerals != plain && *std::ranges::max_element(numerals) < radix);
      ff1.apply(Direction::decrypt, numerals, {});
      CHECK(numerals == plain);
    }
  }
}

void test_ff1_batches(const CipherInfo& info) {
  const FF1 ff1(BlockCipher(info.name, test::random_bytes(info.key_size)), 256);
  for (const std::size_t length : {3u, 9u, 14u, 15u, 70u}) {
    const std::size_t count = 150, tweak_size = test::below(20);
    const Buffer plain = test::random_bytes(count * length);
    const Buffer tweaks = test::random_bytes(count * tweak_size);
    Buffer hidden = plain;
    ff1.apply_many(Direction::encrypt, hidden, length, tweaks, Tweaks::each);
    for (std::size_t k = 0; k < count; k += 7) {
      Numerals one(&plain[k * length], &plain[k * length] + length);
      ff1.apply(Direction::encrypt, one, Bytes(tweaks).subspan(k * tweak_size, tweak_size));
      CHECK(std::equal(one.begin(), one.end(), &hidden[k * length]));
    }
    ff1.apply_many(Direction::decrypt, hidden, length, tweaks, Tweaks::each);
    CHECK(hidden == plain);
  }
}

void test_threads(const CipherInfo& info) {
  const Buffer key = test::random_bytes(info.key_size), iv(info.block_size, 0xff);
  Buffer data((3 << 19) + 5);
  BlockCipher(info.name, key, "auto", 3).ctr(iv, data, data);
  BlockCipher(info.name, key).ctr(iv, data, data);
  CHECK(data == Buffer(data.size()));
}

const DrbgOptions fixed_seed{.entropy = [](std::size_t size) { return Buffer(size, 1); }};

void test_drbg_with_keystreams_from_elsewhere(const CipherInfo& info) {
  DrbgOptions options = fixed_seed;
  options.reseed_interval = 2;
  CtrDrbg plain(info.name, options), planned(info.name, options);
  for (const std::size_t size : {3 * plain.max_request() + 3, std::size_t{40}}) {
    Buffer expected(size), out(size);
    plain.fill(expected);
    planned.fill(out, [&](Bytes keys, Bytes ivs, MutableBytes to, std::size_t slice_size) {
      ctr_slices(info.name, keys, ivs, Buffer(to.size()), to, slice_size);
    });
    CHECK(out == expected);
  }
}

void test_drbg_across_fork() {
#ifndef _WIN32
  CtrDrbg drbg("lea-128", fixed_seed);
  Buffer next(32), out(32);
  CtrDrbg("lea-128", fixed_seed).generate(next);
  const pid_t child = fork();
  drbg.generate(out);
  if (child == 0) _exit(out == next);
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0 && out == next);
#endif
}

void test_errors() {
  const Buffer key(16), iv(8);
  Buffer storage(64);
  const MutableBytes data = storage;
  const BlockCipher cipher("pipo-128", key);
  const FF1 ff1(cipher, 256);
  Numerals too_few = {1, 2}, too_large = {1, 2, 256};
  const auto refused = [](auto call) { return fails(Errc::bad_argument, call); };

  CHECK(fails(Errc::bad_key, [&] { BlockCipher("pipo-256", key); }));
  CHECK(fails(Errc::bad_key, [&] { ctr_slices("pipo-128", key, iv, data, data, 32); }));
  CHECK(refused([&] { BlockCipher("rot13", key); }));
  CHECK(refused([&] { BlockCipher("pipo-128", key, "mmx"); }));
  CHECK(refused([&] { cipher.encrypt_ecb(data.first(7), data.first(7)); }));
  CHECK(refused([&] { cipher.ctr(key, data, data); }));
  CHECK(refused([&] { cipher.ctr(iv, data, data.first(63)); }));
  CHECK(refused([&] { cipher.ctr(iv, data.first(32), data.subspan(31, 32)); }));
  CHECK(refused([&] { ctr_slices("pipo-128", key, iv, data, data, 0); }));
  CHECK(refused([&] { FF1(cipher, 1); }));
  CHECK(refused([&] { FF1(cipher, 65537); }));
  CHECK(refused([&] { FF1([](MutableBytes) {}, 12, 10); }));
  CHECK(refused([&] { ff1.apply(Direction::encrypt, too_few, {}); }));
  CHECK(refused([&] { ff1.apply(Direction::encrypt, too_large, {}); }));
  CHECK(refused([&] { ff1.apply_runs(Direction::encrypt, data, 0, {}, 0); }));
  CHECK(refused([&] { ff1.apply_runs(Direction::encrypt, data, 32, {}, UINT32_MAX); }));
  CHECK(refused([&] { ff1.apply_many(Direction::encrypt, data, 5, {}, Tweaks::shared); }));
  CHECK(refused([&] { ff1.apply_many(Direction::encrypt, data, 4, iv, Tweaks::each); }));
  CHECK(refused([&] { ff1.apply_many(Direction::encrypt, data, 4, data, Tweaks::each); }));
  CHECK(refused(
      [&] { FF1(cipher, 257).apply_many(Direction::encrypt, data, 4, {}, Tweaks::shared); }));
  CHECK(storage == Buffer(64));

  const std::vector<std::string_view> usable = backends();
  for (const std::string_view name : {"avx2", "avx512", "neon", "cuda"}) {
    const bool listed = std::ranges::count(usable, name) == 1;
    CHECK(listed != fails(Errc::backend_unavailable, [&] { BlockCipher("pipo-128", key, name); }));
  }
}

}  // namespace
}  // namespace pixveil

int main() {
  using namespace pixveil;
  for (const std::string_view backend : backends()) {
    test::context = backend;
    test_designers_vector(backend);
    test_ff1_vector(backend);
    std::printf("%s: passed\n", test::context.c_str());
  }
  test_ff1_round_trips();
  for (const CipherInfo& info : ciphers()) {
    test::context = info.name;
    test_ff1_batches(info);
    test_threads(info);
    test_drbg_with_keystreams_from_elsewhere(info);
  }
  test_drbg_across_fork();
  test_errors();
}
