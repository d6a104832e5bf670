// The C interface gives what the C++ one does, and a status for each kind of bad argument.
#include "check.hpp"
#include "pixveil/ciphers.h"
#include "pixveil/ciphers.hpp"

namespace pixveil::test {
namespace {

void test_cipher(const char* name) {
  std::size_t key_size, block_size;
  CHECK(pixveil_cipher_sizes(name, &key_size, &block_size) == PIXVEIL_OK);
  const Buffer key = random_bytes(key_size), iv = random_bytes(block_size),
               plain = random_bytes(96);
  const BlockCipher same(name, key);
  pixveil_cipher* cipher;
  CHECK(pixveil_cipher_new(&cipher, name, key.data(), key_size, nullptr, 1) == PIXVEIL_OK);

  Buffer data = plain, expected = plain;
  std::uint8_t* const p = data.data();
  same.encrypt_ecb(expected, expected);
  CHECK(pixveil_ecb_encrypt(cipher, p, p, 96) == PIXVEIL_OK && data == expected);
  CHECK(pixveil_ecb_decrypt(cipher, p, p, 96) == PIXVEIL_OK && data == plain);
  same.ctr(iv, plain, expected);
  CHECK(pixveil_ctr(cipher, iv.data(), block_size, p, p, 96) == PIXVEIL_OK && data == expected);
  CHECK(pixveil_ctr(cipher, iv.data(), block_size, nullptr, nullptr, 0) == PIXVEIL_OK);

  const Buffer before = data;
  FF1(same, 256).apply_runs(Direction::encrypt, expected, 24, iv, 7);
  CHECK(pixveil_ff1_encrypt_runs(cipher, p, 96, 24, iv.data(), block_size, 7) == PIXVEIL_OK);
  CHECK(data == expected);
  CHECK(pixveil_ff1_decrypt_runs(cipher, p, 96, 24, iv.data(), block_size, 7) == PIXVEIL_OK);
  CHECK(data == before);

  const std::vector<std::uint16_t> clear = {1, 2, 3, 4, 5, 6};
  std::vector<std::uint16_t> numerals = clear, wanted = clear;
  FF1(same, 999).apply_many(Direction::encrypt, wanted, 3, iv, Tweaks::shared);
  CHECK(pixveil_ff1_encrypt(cipher, 999, numerals.data(), 2, 3, iv.data(), block_size) ==
        PIXVEIL_OK);
  CHECK(numerals == wanted);
  CHECK(pixveil_ff1_decrypt(cipher, 999, numerals.data(), 2, 3, iv.data(), block_size) ==
        PIXVEIL_OK);

  for (const pixveil_status status : {
           pixveil_ecb_encrypt(nullptr, p, p, 16),
           pixveil_ecb_encrypt(cipher, nullptr, p, 16),
           pixveil_ecb_encrypt(cipher, p, p + 1, 16),
           pixveil_ecb_decrypt(cipher, p, p, 7),
           pixveil_ctr(cipher, iv.data(), 7, p, p, 16),
           pixveil_ctr(cipher, p, block_size, p, p, 16),
           pixveil_ctr(cipher, iv.data(), block_size, p, p, SIZE_MAX),
           pixveil_ff1_encrypt(cipher, 10, numerals.data(), 2, 3, nullptr, 0),
           pixveil_ff1_encrypt(cipher, 999, numerals.data(), SIZE_MAX / 2 + 2, 6, nullptr, 0),
           pixveil_ff1_encrypt_runs(cipher, p, 96, 24, p, 3, 0),
       }) {
    CHECK(status == PIXVEIL_BAD_ARGUMENT);
  }
  CHECK(data == before && numerals == clear && *pixveil_last_error() != 0);
  pixveil_cipher_free(cipher);

  CHECK(pixveil_cipher_new(&cipher, name, p, 15, nullptr, 1) == PIXVEIL_BAD_KEY && !cipher);
  CHECK(pixveil_cipher_new(&cipher, name, p, key_size, nullptr, 0) == PIXVEIL_BAD_ARGUMENT);
  CHECK(pixveil_cipher_new(&cipher, nullptr, p, key_size, nullptr, 1) == PIXVEIL_BAD_ARGUMENT);
  const char* const foreign = backends().back() == "neon" ? "avx2" : "neon";
  CHECK(pixveil_cipher_new(&cipher, name, p, key_size, foreign, 1) == PIXVEIL_BACKEND_UNAVAILABLE);
  pixveil_cipher_free(nullptr);
}

void test_drbg(const char* name) {
  pixveil_drbg* drbg;
  CHECK(pixveil_drbg_new(&drbg, name, nullptr, 0, 1, nullptr) == PIXVEIL_OK);
  Buffer out(65537);
  CHECK(pixveil_drbg_generate(drbg, out.data(), out.size(), nullptr, 0) == PIXVEIL_BAD_ARGUMENT);
  CHECK(out == Buffer(65537));
  CHECK(pixveil_drbg_fill(drbg, out.data(), out.size()) == PIXVEIL_OK && out != Buffer(65537));
  const Buffer first = out;
  CHECK(pixveil_drbg_reseed(drbg, first.data(), 5) == PIXVEIL_OK);
  CHECK(pixveil_drbg_generate(drbg, out.data(), 32, first.data(), 5) == PIXVEIL_OK && out != first);
  pixveil_drbg_free(drbg);
}

}  // namespace
}  // namespace pixveil::test

int main() {
  using namespace pixveil;
  std::size_t count = 0;
  for (; const char* name = pixveil_cipher_name(count); ++count) {
    test::context = name;
    test::test_cipher(name);
    test::test_drbg(name);
  }
  CHECK(count == ciphers().size());
  CHECK(pixveil_backend_name(0) == backends()[0] && !pixveil_backend_name(backends().size()));
}
