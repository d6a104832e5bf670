#include "catalogue.hpp"

#include "ciphers/ciphers.hpp"
#include "rounds/cham.hpp"
#include "rounds/hight.hpp"
#include "rounds/lea.hpp"
#include "rounds/pipo.hpp"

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

// From TTAK.KO-12.0040/R1, in memory order.
constexpr u8 hight_key[] = {0xff, 0xee, 0xdd, 0xcc, 0xbb, 0xaa, 0x99, 0x88,
                            0x77, 0x66, 0x55, 0x44, 0x33, 0x22, 0x11, 0x00};
constexpr u8 zeros[16] = {};
constexpr u8 hight_ciphertext[] = {0xf2, 0x03, 0x4f, 0xd9, 0xae, 0x18, 0xf4, 0x00};

// From the KCMVP known-answer tests. The plaintext is zeros.
constexpr u8 lea_key[32] = {0x80};
constexpr u8 lea_128_ciphertext[] = {0x4d, 0x83, 0xe5, 0x5d, 0x4b, 0xa8, 0x70, 0x93,
                                     0xb6, 0x09, 0xc5, 0x74, 0xe4, 0xf6, 0x5a, 0x23};
constexpr u8 lea_192_ciphertext[] = {0x69, 0x4b, 0x91, 0x8e, 0xb7, 0xf7, 0xdd, 0xab,
                                     0xf4, 0x93, 0x11, 0xce, 0xb8, 0x3c, 0x5d, 0x53};
constexpr u8 lea_256_ciphertext[] = {0x4f, 0x61, 0x56, 0xc0, 0xc3, 0x5f, 0x9d, 0xdf,
                                     0xd2, 0xa1, 0x77, 0x48, 0x14, 0xea, 0x76, 0xa2};

// From Roh et al., ICISC 2019.
constexpr u8 cham_key[] = {0x00, 0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0x0a,
                           0x0b, 0x0c, 0x0d, 0x0e, 0x0f, 0xf0, 0xf1, 0xf2, 0xf3, 0xf4, 0xf5,
                           0xf6, 0xf7, 0xf8, 0xf9, 0xfa, 0xfb, 0xfc, 0xfd, 0xfe, 0xff};
constexpr u8 cham_plaintext[] = {0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77,
                                 0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff};
constexpr u8 cham_64_128_ciphertext[] = {0x79, 0x65, 0x04, 0x12, 0x3f, 0x12, 0xa9, 0xe5};
constexpr u8 cham_128_128_ciphertext[] = {0xee, 0x19, 0x54, 0xd0, 0x4c, 0x8f, 0x11, 0x9f,
                                          0x69, 0x64, 0xe3, 0x99, 0xc1, 0x5e, 0x88, 0x1c};
constexpr u8 cham_128_256_ciphertext[] = {0xdc, 0x77, 0x73, 0x02, 0x51, 0x56, 0x0b, 0x12,
                                          0x95, 0x9b, 0x83, 0x8f, 0x75, 0xc0, 0x5e, 0x5e};

template <class Cipher, class Word>
void encrypt_block(const Schedule& schedule, u8* block) {
  Scalar<Word> x[1][Cipher::words];
  PIXVEIL_UNROLL
  for (size_t i = 0; i < Cipher::words; ++i) x[0][i] = {load_word<Word>(block, i)};
  encrypt_words<Cipher>(schedule.keys, schedule.rounds, x);
  PIXVEIL_UNROLL
  for (size_t i = 0; i < Cipher::words; ++i) store_word(block, i, x[0][i].bits);
}

constexpr CipherSpec specs[] = {
    {.info = {"pipo-128", 16, 8},
     .family = &KernelTable::pipo,
     .expand_key = pipo::expand_key,
     .reference_encrypt = pipo::reference_encrypt,
     .encrypt_block = encrypt_block<Pipo, u8>,
     .known_answer = {Bytes(pipo_key, 16), Bytes(pipo_plaintext, 8), pipo_128_ciphertext}},
    {.info = {"pipo-256", 32, 8},
     .family = &KernelTable::pipo,
     .expand_key = pipo::expand_key,
     .reference_encrypt = pipo::reference_encrypt,
     .encrypt_block = encrypt_block<Pipo, u8>,
     .known_answer = {Bytes(pipo_key, 32), Bytes(pipo_plaintext, 8), pipo_256_ciphertext}},
    {.info = {"hight", 16, 8},
     .family = &KernelTable::hight,
     .expand_key = hight::expand_key,
     .reference_encrypt = hight::reference_encrypt,
     .encrypt_block = encrypt_block<Hight, u8>,
     .known_answer = {Bytes(hight_key, 16), Bytes(zeros, 8), hight_ciphertext}},
    {.info = {"lea-128", 16, 16},
     .family = &KernelTable::lea,
     .expand_key = lea::expand_key,
     .reference_encrypt = lea::reference_encrypt,
     .encrypt_block = encrypt_block<Lea, u32>,
     .known_answer = {Bytes(lea_key, 16), Bytes(zeros, 16), lea_128_ciphertext}},
    {.info = {"lea-192", 24, 16},
     .family = &KernelTable::lea,
     .expand_key = lea::expand_key,
     .reference_encrypt = lea::reference_encrypt,
     .encrypt_block = encrypt_block<Lea, u32>,
     .known_answer = {Bytes(lea_key, 24), Bytes(zeros, 16), lea_192_ciphertext}},
    {.info = {"lea-256", 32, 16},
     .family = &KernelTable::lea,
     .expand_key = lea::expand_key,
     .reference_encrypt = lea::reference_encrypt,
     .encrypt_block = encrypt_block<Lea, u32>,
     .known_answer = {Bytes(lea_key, 32), Bytes(zeros, 16), lea_256_ciphertext}},
    {.info = {"cham-64-128", 16, 8},
     .family = &KernelTable::cham_64,
     .expand_key = cham::expand_key<u16>,
     .reference_encrypt = cham::reference_encrypt<u16>,
     .encrypt_block = encrypt_block<Cham<16>, u16>,
     .known_answer = {Bytes(cham_key, 16), Bytes(cham_plaintext, 8), cham_64_128_ciphertext}},
    {.info = {"cham-128-128", 16, 16},
     .family = &KernelTable::cham_128,
     .expand_key = cham::expand_key<u32>,
     .reference_encrypt = cham::reference_encrypt<u32>,
     .encrypt_block = encrypt_block<Cham<32>, u32>,
     .known_answer = {Bytes(cham_key, 16), Bytes(cham_plaintext, 16), cham_128_128_ciphertext}},
    {.info = {"cham-128-256", 32, 16},
     .family = &KernelTable::cham_128,
     .expand_key = cham::expand_key<u32>,
     .reference_encrypt = cham::reference_encrypt<u32>,
     .encrypt_block = encrypt_block<Cham<32>, u32>,
     .known_answer = {Bytes(cham_key, 32), Bytes(cham_plaintext, 16), cham_128_256_ciphertext}},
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
