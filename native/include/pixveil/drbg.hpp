// NIST SP 800-90A's CTR_DRBG, with the derivation function.
#pragma once

#include "pixveil/ciphers.hpp"

namespace pixveil {

struct DrbgOptions {
  Bytes personalization{};
  // Reseeds before every request.
  bool prediction_resistance = false;
  // Requests between reseeds. Zero stands for the most that the standard allows.
  std::uint64_t reseed_interval = 0;
  // Replaces the system as the source. It returns at least the given number of bytes, and is called
  // for the entropy, then for the nonce, then once for each reseed.
  std::function<std::vector<std::uint8_t>(std::size_t)> entropy{};
};

// An object serves one thread at a time. In a forked child, it first reseeds from the system.
class CtrDrbg {
 public:
  using MakeCipher = std::function<EncryptBlocks(Bytes key)>;

  // Writes CTR keystream over `out`, with a key and an IV for each `slice_size` bytes.
  using Keystreams =
      std::function<void(Bytes keys, Bytes ivs, MutableBytes out, std::size_t slice_size)>;

  explicit CtrDrbg(std::string_view name, const DrbgOptions& options = {},
                   std::string_view backend = "auto");

  // CTR_DRBG over a cipher from elsewhere, such as AES.
  CtrDrbg(MakeCipher make, std::size_t key_size, std::size_t block_size,
          const DrbgOptions& options = {});

  CtrDrbg(const CtrDrbg&) = delete;
  CtrDrbg& operator=(const CtrDrbg&) = delete;
  ~CtrDrbg();

  // In bytes: 65,536 with a 16-byte block, and 1,024 with an 8-byte one.
  [[nodiscard]] std::size_t max_request() const noexcept;

  void reseed(Bytes additional = {});

  // One request, of at most max_request() bytes.
  void generate(MutableBytes out, Bytes additional = {}, const Keystreams& keystreams = {});

  // Any number of bytes, as a series of the largest requests. A request's key does not depend on
  // the output before it, so `keystreams`, such as a GPU, can be given many requests at once.
  void fill(MutableBytes out, const Keystreams& keystreams = {});

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace pixveil
