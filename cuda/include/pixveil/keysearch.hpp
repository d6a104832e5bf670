// A demonstration of key strength: exhaustive search of at most 40 bits of a PIPO-64/128 test key.
#pragma once

#include <optional>

#include "pixveil/ciphers.hpp"

namespace pixveil {

// A candidate is a value for the key's first five bytes, read as a little-endian integer. Those
// bytes of `key` are ignored.
struct KeySearch {
  Bytes key, plaintext, ciphertext;
  std::uint64_t first, end;  // the candidates to try, with end <= 2^40
};

// A candidate that encrypts the plaintext to the ciphertext. Runs on one thread, with 256-bit
// vectors for the backends avx2 and avx512, and with 128-bit ones for the others.
[[nodiscard]] std::optional<std::uint64_t> search_key(const KeySearch& search,
                                                      std::string_view backend = "auto");

namespace cuda {
// The same on the current device, in pixveil::cuda's library.
[[nodiscard]] std::optional<std::uint64_t> search_key(const KeySearch& search);
}  // namespace cuda

}  // namespace pixveil
