// Block ciphers in ECB, CTR and FF1. Objects are immutable, so threads may share them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pixveil {

using Bytes = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;

enum class Errc { bad_argument = 1, bad_key, backend_unavailable, self_test_failed, no_entropy };

class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

struct CipherInfo {
  std::string_view name;
  std::size_t key_size;    // bytes
  std::size_t block_size;  // bytes
};

[[nodiscard]] std::vector<CipherInfo> ciphers();

// The backends that this build and this machine can run, slowest first.
[[nodiscard]] std::vector<std::string_view> backends();

// Turns "auto" into the fastest backend, and checks any other name.
[[nodiscard]] std::string_view resolve_backend(std::string_view backend);

namespace detail {
struct KeyedCipher;
}

// In every call, `out` has the length of `in`, and is either the same memory or apart from it.
class BlockCipher {
 public:
  // A call spreads a large buffer over as many as `threads`.
  BlockCipher(std::string_view name, Bytes key, std::string_view backend = "auto",
              std::size_t threads = 1);

  [[nodiscard]] const CipherInfo& info() const noexcept;
  [[nodiscard]] std::string_view backend() const noexcept;

  void encrypt_ecb(Bytes in, MutableBytes out) const;
  void decrypt_ecb(Bytes in, MutableBytes out) const;

  // The counter is the whole block, as one big-endian integer that wraps.
  void ctr(Bytes iv, Bytes in, MutableBytes out) const;

 private:
  friend class FF1;
  std::shared_ptr<const detail::KeyedCipher> keyed_;
  std::size_t threads_;
};

// CTR with a key and an IV for each `slice_size` bytes. The last slice may be short.
void ctr_slices(std::string_view name, Bytes keys, Bytes ivs, Bytes in, MutableBytes out,
                std::size_t slice_size, std::string_view backend = "auto", std::size_t threads = 1);

enum class Direction { encrypt, decrypt };

// Whether a batch has one tweak, or one for each value, of equal length and back to back.
enum class Tweaks { shared, each };

// Encrypts whole blocks in place, each on its own.
using EncryptBlocks = std::function<void(MutableBytes)>;

// NIST SP 800-38G's FF1, with the block length (8 or 16 bytes) as a parameter.
class FF1 {
 public:
  FF1(const BlockCipher& cipher, std::uint32_t radix);

  // FF1 over a cipher from elsewhere, such as AES.
  FF1(EncryptBlocks encrypt, std::size_t block_size, std::uint32_t radix);

  [[nodiscard]] std::uint32_t radix() const noexcept { return radix_; }

  // One string of numerals, in place, most significant first.
  void apply(Direction direction, std::span<std::uint16_t> numerals, Bytes tweak) const;

  // Values of `length` numerals, back to back, in place. Bytes serve up to radix 256.
  void apply_many(Direction direction, std::span<std::uint16_t> numerals, std::size_t length,
                  Bytes tweaks, Tweaks kind) const;
  void apply_many(Direction direction, MutableBytes numerals, std::size_t length, Bytes tweaks,
                  Tweaks kind) const;

  // Radix 256, in place. Run k has the tweak `tweak || first_index + k` (4 big-endian bytes).
  void apply_runs(Direction direction, MutableBytes data, std::size_t run_length, Bytes tweak,
                  std::uint32_t first_index) const;

 private:
  void check_lengths(std::size_t numerals, std::size_t tweak_size) const;
  template <class Numeral>
  void apply_checked(Direction direction, std::span<Numeral> numerals, std::size_t length,
                     Bytes tweaks, Tweaks kind) const;

  EncryptBlocks encrypt_;
  std::size_t block_size_;
  std::uint32_t radix_;
  std::shared_ptr<const detail::KeyedCipher> keyed_;  // null for a cipher from elsewhere
};

}  // namespace pixveil
