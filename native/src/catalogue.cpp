#include "catalogue.hpp"

#include "pipo.hpp"

namespace pixveil {
namespace detail {
namespace {

// The designers' vectors, from github.com/PIPO-Blockcipher/PIPO-Blockcipher.
constexpr u8 pipo_key[] = {0x97, 0x22, 0x15, 0x2e, 0xad, 0x20, 0x1d, 0x7e, 0xd2, 0x28, 0x94,
                           0x77, 0xdd, 0x16, 0xc4, 0x6d, 0x33, 0x56, 0xd1, 0x26, 0x06, 0x12,
                           0xa7, 0x54, 0xb5, 0x6d, 0xa9, 0x76, 0xa4, 0x3a, 0x9a, 0x00};
constexpr u8 pipo_plaintext[] = {0x26, 0x00, 0x27, 0x1e, 0xf6, 0x52, 0x85, 0x09};
constexpr u8 pipo_128_ciphertext[] = {0x27, 0x03, 0x5d, 0xad, 0x81, 0x29, 0x6b, 0x6b};
constexpr u8 pipo_256_ciphertext[] = {0x89, 0x38, 0x52, 0xb6, 0x6f, 0xae, 0x6d, 0x81};

constexpr CipherSpec specs[] = {
    {.info = {"pipo-128", 16, 8},
     .family = &KernelTable::pipo,
     .expand_key = pipo::expand_key,
     .reference_encrypt = pipo::reference_encrypt,
     .known_answer = {Bytes(pipo_key, 16), pipo_plaintext, pipo_128_ciphertext}},
    {.info = {"pipo-256", 32, 8},
     .family = &KernelTable::pipo,
     .expand_key = pipo::expand_key,
     .reference_encrypt = pipo::reference_encrypt,
     .known_answer = {pipo_key, pipo_plaintext, pipo_256_ciphertext}},
};

}  // namespace

std::span<const CipherSpec> catalogue() { return specs; }

const CipherSpec& find_cipher(std::string_view name) {
  for (const CipherSpec& spec : specs) {
    if (spec.info.name == name) return spec;
  }
  throw Error(Errc::bad_argument, "there is no cipher named '" + std::string(name) + "'");
}

}  // namespace detail

std::vector<CipherInfo> ciphers() {
  std::vector<CipherInfo> all;
  for (const detail::CipherSpec& spec : detail::catalogue()) all.push_back(spec.info);
  return all;
}

}  // namespace pixveil
