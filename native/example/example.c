/* Draws a key, then encrypts a message in CTR and a card number in FF1, and decrypts both. */
#include <pixveil/ciphers.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(pixveil_status status) {
  if (status == PIXVEIL_OK) return;
  fprintf(stderr, "error: %s\n", pixveil_last_error());
  exit(EXIT_FAILURE);
}

static pixveil_cipher* new_cipher(pixveil_drbg* random) {
  uint8_t key[16];
  pixveil_cipher* cipher;
  check(pixveil_drbg_fill(random, key, sizeof key));
  check(pixveil_cipher_new(&cipher, "lea-128", key, sizeof key, "auto", 1));
  return cipher;
}

int main(void) {
  pixveil_drbg* random;
  check(pixveil_drbg_new(&random, "lea-256", NULL, 0, 0, "auto"));

  const uint8_t message[] = "gate 4, 21:15";
  uint8_t iv[16], text[sizeof message];
  pixveil_cipher* cipher = new_cipher(random);
  check(pixveil_drbg_fill(random, iv, sizeof iv));
  check(pixveil_ctr(cipher, iv, sizeof iv, message, text, sizeof text));
  for (size_t i = 0; i < sizeof text; ++i) printf("%02x", text[i]);
  check(pixveil_ctr(cipher, iv, sizeof iv, text, text, sizeof text));
  printf(" is \"%s\"\n", (const char*)text);
  pixveil_cipher_free(cipher);

  const uint16_t card[16] = {4, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  uint16_t digits[16];
  memcpy(digits, card, sizeof card);
  cipher = new_cipher(random);
  check(pixveil_ff1_encrypt(cipher, 10, digits, 1, 16, NULL, 0));
  for (size_t i = 0; i < 16; ++i) printf("%d", digits[i]);
  printf(" stands for a card number\n");
  check(pixveil_ff1_decrypt(cipher, 10, digits, 1, 16, NULL, 0));
  pixveil_cipher_free(cipher);

  pixveil_drbg_free(random);
  return memcmp(text, message, sizeof text) != 0 || memcmp(digits, card, sizeof card) != 0;
}
