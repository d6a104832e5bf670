// LEA and HIGHT against Crypto++, on seeded random input.
#include <cryptopp/hight.h>
#include <cryptopp/lea.h>
#include <cryptopp/modes.h>

#include "check.hpp"
#include "pixveil/ciphers.hpp"

namespace pixveil::test {
namespace {

template <class Peer>
void compare(const char* name, std::size_t key_size) {
  for (int i = 0; i < 300; ++i) {
    const Buffer key = random_bytes(key_size), iv = random_bytes(Peer::BLOCKSIZE);
    const Buffer plain = random_bytes((1 + below(300)) * Peer::BLOCKSIZE);
    Buffer ecb = plain, ctr(plain.begin() + i % 7, plain.end());
    typename CryptoPP::ECB_Mode<Peer>::Encryption(key.data(), key_size)
        .ProcessData(ecb.data(), plain.data(), ecb.size());
    typename CryptoPP::CTR_Mode<Peer>::Encryption(key.data(), key_size, iv.data())
        .ProcessData(ctr.data(), plain.data(), ctr.size());

    for (const std::string_view backend : backends()) {
      context = std::string(name) + " on " + std::string(backend);
      const BlockCipher cipher(name, key, backend);
      Buffer out = plain;
      cipher.encrypt_ecb(out, out);
      CHECK(out == ecb);
      cipher.decrypt_ecb(out, out);
      CHECK(out == plain);
      out.resize(ctr.size());
      cipher.ctr(iv, out, out);
      CHECK(out == ctr);
    }
  }
}

}  // namespace
}  // namespace pixveil::test

int main() {
  using pixveil::test::compare;
  compare<CryptoPP::HIGHT>("hight", 16);
  compare<CryptoPP::LEA>("lea-128", 16);
  compare<CryptoPP::LEA>("lea-192", 24);
  compare<CryptoPP::LEA>("lea-256", 32);
}
