/* Block ciphers in ECB, CTR and FF1, and CTR_DRBG. Sizes are in bytes.
 *
 * Arguments are checked before anything is written. An output is either the same memory as its
 * input or apart from it. A pointer may be NULL if its size is 0, and a NULL backend is "auto". */
#ifndef PIXVEIL_CIPHERS_H
#define PIXVEIL_CIPHERS_H

#include <stddef.h>
#include <stdint.h>

#define PIXVEIL_MUST_USE __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pixveil_status {
  PIXVEIL_OK = 0,
  PIXVEIL_BAD_ARGUMENT = 1,
  PIXVEIL_BAD_KEY = 2,
  PIXVEIL_BACKEND_UNAVAILABLE = 3,
  PIXVEIL_SELF_TEST_FAILED = 4,
  PIXVEIL_NO_ENTROPY = 5,
  PIXVEIL_NO_MEMORY = 6
} pixveil_status;

/* One line on this thread's latest failure. It lasts until the next. */
const char* pixveil_last_error(void);

/* Names by index, then NULL. The backends are those that can run here, slowest first. */
const char* pixveil_cipher_name(size_t index);
const char* pixveil_backend_name(size_t index);

PIXVEIL_MUST_USE pixveil_status pixveil_cipher_sizes(const char* name, size_t* key_size,
                                                     size_t* block_size);

/* A keyed cipher. Threads may share it. */
typedef struct pixveil_cipher pixveil_cipher;

/* ECB and CTR spread a large buffer over as many as `threads`, which is at least 1. */
PIXVEIL_MUST_USE pixveil_status pixveil_cipher_new(pixveil_cipher** cipher, const char* name,
                                                   const uint8_t* key, size_t key_size,
                                                   const char* backend, size_t threads);

/* Wipes the round keys. Takes NULL too. */
void pixveil_cipher_free(pixveil_cipher* cipher);

/* Whole blocks, with no padding. */
PIXVEIL_MUST_USE pixveil_status pixveil_ecb_encrypt(const pixveil_cipher* cipher, const uint8_t* in,
                                                    uint8_t* out, size_t size);
PIXVEIL_MUST_USE pixveil_status pixveil_ecb_decrypt(const pixveil_cipher* cipher, const uint8_t* in,
                                                    uint8_t* out, size_t size);

/* The counter is the whole block, as one big-endian integer that wraps. */
PIXVEIL_MUST_USE pixveil_status pixveil_ctr(const pixveil_cipher* cipher, const uint8_t* iv,
                                            size_t iv_size, const uint8_t* in, uint8_t* out,
                                            size_t size);

/* FF1 in place, on `count` values of `length` numerals each, all with the same tweak. */
PIXVEIL_MUST_USE pixveil_status pixveil_ff1_encrypt(const pixveil_cipher* cipher, uint32_t radix,
                                                    uint16_t* numerals, size_t count, size_t length,
                                                    const uint8_t* tweak, size_t tweak_size);
PIXVEIL_MUST_USE pixveil_status pixveil_ff1_decrypt(const pixveil_cipher* cipher, uint32_t radix,
                                                    uint16_t* numerals, size_t count, size_t length,
                                                    const uint8_t* tweak, size_t tweak_size);

/* FF1 in place at radix 256, on each `run_length` bytes. Run k has the tweak
 * `tweak || first_index + k`, with the index as 4 big-endian bytes. */
PIXVEIL_MUST_USE pixveil_status pixveil_ff1_encrypt_runs(const pixveil_cipher* cipher,
                                                         uint8_t* data, size_t size,
                                                         size_t run_length, const uint8_t* tweak,
                                                         size_t tweak_size, uint32_t first_index);
PIXVEIL_MUST_USE pixveil_status pixveil_ff1_decrypt_runs(const pixveil_cipher* cipher,
                                                         uint8_t* data, size_t size,
                                                         size_t run_length, const uint8_t* tweak,
                                                         size_t tweak_size, uint32_t first_index);

/* A CTR_DRBG that the system seeds, and reseeds in a forked child. One thread at a time. */
typedef struct pixveil_drbg pixveil_drbg;

PIXVEIL_MUST_USE pixveil_status pixveil_drbg_new(pixveil_drbg** drbg, const char* name,
                                                 const uint8_t* personalization,
                                                 size_t personalization_size,
                                                 int prediction_resistance, const char* backend);

/* Wipes the state. Takes NULL too. */
void pixveil_drbg_free(pixveil_drbg* drbg);

PIXVEIL_MUST_USE pixveil_status pixveil_drbg_reseed(pixveil_drbg* drbg, const uint8_t* additional,
                                                    size_t additional_size);

/* One request: at most 65,536 bytes with a 16-byte block, and 1,024 with an 8-byte one. */
PIXVEIL_MUST_USE pixveil_status pixveil_drbg_generate(pixveil_drbg* drbg, uint8_t* out, size_t size,
                                                      const uint8_t* additional,
                                                      size_t additional_size);

/* Any number of bytes, as a series of the largest requests. */
PIXVEIL_MUST_USE pixveil_status pixveil_drbg_fill(pixveil_drbg* drbg, uint8_t* out, size_t size);

#ifdef __cplusplus
}
#endif

#endif
