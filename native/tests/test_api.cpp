// The public interface: known answers, and a typed error for each kind of bad argument.
#include <algorithm>

#include "check.hpp"
#include "pixveil/ciphers.hpp"

namespace pixveil {
namespace {

using Buffer = std::vector<std::uint8_t>;
using Numerals = std::vector<std::uint16_t>;

Buffer hex(const std::string& text) {
  Buffer bytes;
  for (std::size_t i = 0; i < text.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(text.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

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
  test_errors();
}
