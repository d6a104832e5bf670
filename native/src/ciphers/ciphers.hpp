// Each cipher's key schedule, and its reference: one block in place, written as the specification
// has it and sharing no round with the kernels. The key's length picks the variant.
#pragma once

#include "kernel_table.hpp"
#include "pixveil/ciphers.hpp"

namespace pixveil::detail {

template <class Word>
Word load_word(const u8* bytes, size_t index) {
  Word word;
  std::memcpy(&word, bytes + index * sizeof word, sizeof word);
  return word;
}

template <class Word>
void store_word(u8* bytes, size_t index, Word word) {
  std::memcpy(bytes + index * sizeof word, &word, sizeof word);
}

// Kim et al., ICISC 2020.
namespace pipo {
void reference_encrypt(Bytes key, u8* block);
void expand_key(Bytes key, Schedule& schedule);
}  // namespace pipo

// Hong et al., CHES 2006, in the byte order of KISA's code.
namespace hight {
void reference_encrypt(Bytes key, u8* block);
void expand_key(Bytes key, Schedule& schedule);
}  // namespace hight

// Hong et al., WISA 2013.
namespace lea {
void reference_encrypt(Bytes key, u8* block);
void expand_key(Bytes key, Schedule& schedule);
}  // namespace lea

// The revised CHAM of Roh et al., ICISC 2019. Word is u16 or u32.
namespace cham {
template <class Word>
void reference_encrypt(Bytes key, u8* block);
template <class Word>
void expand_key(Bytes key, Schedule& schedule);
}  // namespace cham

}  // namespace pixveil::detail
