#include <cstdio>

#include "catalogue.hpp"
#include "checks.hpp"
#include "pixveil/ciphers.h"
#include "pixveil/drbg.hpp"

struct pixveil_cipher : pixveil::BlockCipher {
  using BlockCipher::BlockCipher;
};

struct pixveil_drbg : pixveil::CtrDrbg {
  using CtrDrbg::CtrDrbg;
};

namespace {

using namespace pixveil;
using detail::refuse;

static_assert(PIXVEIL_BAD_ARGUMENT == static_cast<int>(Errc::bad_argument) &&
              PIXVEIL_NO_ENTROPY == static_cast<int>(Errc::no_entropy));

thread_local char last_error[200];

pixveil_status fail(pixveil_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

// No exception may cross into C. Besides Error, the library throws only for want of memory.
template <class Call>
pixveil_status guarded(Call call) noexcept {
  try {
    call();
    return PIXVEIL_OK;
  } catch (const Error& error) {
    return fail(static_cast<pixveil_status>(error.code()), error.what());
  } catch (const std::exception&) {
    return fail(PIXVEIL_NO_MEMORY, "out of memory");
  }
}

template <class T>
T* required(T* pointer, const char* role) {
  if (!pointer) refuse(std::string(role) + " is NULL");
  return pointer;
}

template <class T>
std::span<T> view(T* items, size_t count, const char* role) {
  if (count > PTRDIFF_MAX / sizeof(T)) refuse(std::string(role) + " is larger than any buffer");
  return {count ? required(items, role) : items, count};
}

pixveil_status ff1(Direction direction, const pixveil_cipher* cipher, uint32_t radix,
                   uint16_t* numerals, size_t count, size_t length, const uint8_t* tweak,
                   size_t tweak_size) {
  return guarded([&] {
    size_t total;
    if (__builtin_mul_overflow(count, length, &total)) total = SIZE_MAX;
    FF1(*required(cipher, "cipher"), radix)
        .apply_many(direction, view(numerals, total, "numerals"), length,
                    view(tweak, tweak_size, "tweak"), Tweaks::shared);
  });
}

pixveil_status ff1_runs(Direction direction, const pixveil_cipher* cipher, uint8_t* data,
                        size_t size, size_t run_length, const uint8_t* tweak, size_t tweak_size,
                        uint32_t first_index) {
  return guarded([&] {
    FF1(*required(cipher, "cipher"), 256)
        .apply_runs(direction, view(data, size, "data"), run_length,
                    view(tweak, tweak_size, "tweak"), first_index);
  });
}

}  // namespace

const char* pixveil_last_error() { return last_error; }

// The names are views of whole string literals, so they end in a zero.
const char* pixveil_cipher_name(size_t index) {
  const auto all = detail::catalogue();
  return index < all.size() ? all[index].info.name.data() : nullptr;
}

const char* pixveil_backend_name(size_t index) {
  const char* name = nullptr;
  guarded([&] {
    if (const auto all = backends(); index < all.size()) name = all[index].data();
  });
  return name;
}

pixveil_status pixveil_cipher_sizes(const char* name, size_t* key_size, size_t* block_size) {
  return guarded([&] {
    const CipherInfo& info = detail::find_cipher(required(name, "name")).info;
    required(block_size, "block_size");
    *required(key_size, "key_size") = info.key_size;
    *block_size = info.block_size;
  });
}

pixveil_status pixveil_cipher_new(pixveil_cipher** cipher, const char* name, const uint8_t* key,
                                  size_t key_size, const char* backend, size_t threads) {
  return guarded([&] {
    *required(cipher, "cipher") = nullptr;
    *cipher = new pixveil_cipher(required(name, "name"), view(key, key_size, "key"),
                                 backend ? backend : "auto", threads);
  });
}

void pixveil_cipher_free(pixveil_cipher* cipher) { delete cipher; }

pixveil_status pixveil_ecb_encrypt(const pixveil_cipher* cipher, const uint8_t* in, uint8_t* out,
                                   size_t size) {
  return guarded([&] {
    required(cipher, "cipher")->encrypt_ecb(view(in, size, "in"), view(out, size, "out"));
  });
}

pixveil_status pixveil_ecb_decrypt(const pixveil_cipher* cipher, const uint8_t* in, uint8_t* out,
                                   size_t size) {
  return guarded([&] {
    required(cipher, "cipher")->decrypt_ecb(view(in, size, "in"), view(out, size, "out"));
  });
}

pixveil_status pixveil_ctr(const pixveil_cipher* cipher, const uint8_t* iv, size_t iv_size,
                           const uint8_t* in, uint8_t* out, size_t size) {
  return guarded([&] {
    required(cipher, "cipher")
        ->ctr(view(iv, iv_size, "iv"), view(in, size, "in"), view(out, size, "out"));
  });
}

pixveil_status pixveil_ff1_encrypt(const pixveil_cipher* cipher, uint32_t radix, uint16_t* numerals,
                                   size_t count, size_t length, const uint8_t* tweak,
                                   size_t tweak_size) {
  return ff1(Direction::encrypt, cipher, radix, numerals, count, length, tweak, tweak_size);
}

pixveil_status pixveil_ff1_decrypt(const pixveil_cipher* cipher, uint32_t radix, uint16_t* numerals,
                                   size_t count, size_t length, const uint8_t* tweak,
                                   size_t tweak_size) {
  return ff1(Direction::decrypt, cipher, radix, numerals, count, length, tweak, tweak_size);
}

pixveil_status pixveil_ff1_encrypt_runs(const pixveil_cipher* cipher, uint8_t* data, size_t size,
                                        size_t run_length, const uint8_t* tweak, size_t tweak_size,
                                        uint32_t first_index) {
  return ff1_runs(Direction::encrypt, cipher, data, size, run_length, tweak, tweak_size,
                  first_index);
}

pixveil_status pixveil_ff1_decrypt_runs(const pixveil_cipher* cipher, uint8_t* data, size_t size,
                                        size_t run_length, const uint8_t* tweak, size_t tweak_size,
                                        uint32_t first_index) {
  return ff1_runs(Direction::decrypt, cipher, data, size, run_length, tweak, tweak_size,
                  first_index);
}

pixveil_status pixveil_drbg_new(pixveil_drbg** drbg, const char* name,
                                const uint8_t* personalization, size_t personalization_size,
                                int prediction_resistance, const char* backend) {
  return guarded([&] {
    *required(drbg, "drbg") = nullptr;
    const DrbgOptions options{view(personalization, personalization_size, "personalization"),
                              prediction_resistance != 0};
    *drbg = new pixveil_drbg(required(name, "name"), options, backend ? backend : "auto");
  });
}

void pixveil_drbg_free(pixveil_drbg* drbg) { delete drbg; }

pixveil_status pixveil_drbg_reseed(pixveil_drbg* drbg, const uint8_t* additional,
                                   size_t additional_size) {
  return guarded(
      [&] { required(drbg, "drbg")->reseed(view(additional, additional_size, "additional")); });
}

pixveil_status pixveil_drbg_generate(pixveil_drbg* drbg, uint8_t* out, size_t size,
                                     const uint8_t* additional, size_t additional_size) {
  return guarded([&] {
    required(drbg, "drbg")
        ->generate(view(out, size, "out"), view(additional, additional_size, "additional"));
  });
}

pixveil_status pixveil_drbg_fill(pixveil_drbg* drbg, uint8_t* out, size_t size) {
  return guarded([&] { required(drbg, "drbg")->fill(view(out, size, "out")); });
}
