// The ciphers, and all that the rest of the library knows about each.
#pragma once

#include <span>
#include <string_view>

#include "kernel_table.hpp"
#include "pixveil/ciphers.hpp"

namespace pixveil::detail {

struct CipherSpec {
  CipherInfo info;
  Kernels KernelTable::*family;
  void (*expand_key)(Bytes key, Schedule& schedule);
  // One block in place, written as the specification has it. Every kernel must agree with it.
  void (*reference_encrypt)(Bytes key, u8* block);
  // The same from the schedule, in general registers. It beats a vector batch for a block or two.
  void (*encrypt_block)(const Schedule& schedule, u8* block);
  // A published vector.
  struct {
    Bytes key, plaintext, ciphertext;
  } known_answer;
};

std::span<const CipherSpec> catalogue();
const CipherSpec& find_cipher(std::string_view name);

}  // namespace pixveil::detail
