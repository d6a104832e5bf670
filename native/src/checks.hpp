// Checks on arguments, which the CUDA library shares.
#pragma once

#include "bits.hpp"
#include "pixveil/ciphers.hpp"

namespace pixveil::detail {

[[noreturn]] inline void refuse(const std::string& reason) {
  throw Error(Errc::bad_argument, reason);
}

inline bool overlap(Bytes a, Bytes b) {
  const std::less<const std::uint8_t*> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

inline void check_key(const CipherInfo& info, Bytes key) {
  if (key.size() != info.key_size) {
    throw Error(Errc::bad_key, std::string(info.name) + " takes a key of " +
                                   std::to_string(info.key_size) + " bytes, not " +
                                   std::to_string(key.size()));
  }
}

inline void check_output(Bytes in, Bytes out) {
  if (out.size() != in.size()) {
    refuse("the output has " + std::to_string(out.size()) + " bytes and the data " +
           std::to_string(in.size()));
  }
  if (in.data() != out.data() && overlap(in, out)) {
    refuse("the output overlaps the data without being the same buffer");
  }
}

inline void check_ecb(const CipherInfo& info, Bytes in, Bytes out) {
  if (in.size() % info.block_size != 0) {
    refuse("ECB takes whole blocks of " + std::to_string(info.block_size) + " bytes, not " +
           std::to_string(in.size()) + " bytes");
  }
  check_output(in, out);
}

inline void check_ctr(const CipherInfo& info, Bytes iv, Bytes in, Bytes out) {
  if (iv.size() != info.block_size) {
    refuse(std::string(info.name) + " takes an IV of " + std::to_string(info.block_size) +
           " bytes, not " + std::to_string(iv.size()));
  }
  check_output(in, out);
  if (overlap(iv, out)) refuse("the output overlaps the IV");
}

inline void check_slices(const CipherInfo& info, Bytes keys, Bytes ivs, Bytes in, Bytes out,
                         size_t slice_size) {
  const size_t key_size = info.key_size, iv_size = info.block_size;
  if (slice_size == 0) refuse("a slice must have at least one byte");
  const size_t slices = ceil_div(in.size(), slice_size);
  if (keys.size() != slices * key_size) {
    throw Error(Errc::bad_key, std::to_string(slices) + " slices take " +
                                   std::to_string(slices * key_size) + " bytes of keys, not " +
                                   std::to_string(keys.size()));
  }
  if (ivs.size() != slices * iv_size) {
    refuse(std::to_string(slices) + " slices take " + std::to_string(slices * iv_size) +
           " bytes of IVs, not " + std::to_string(ivs.size()));
  }
  check_output(in, out);
  if (overlap(keys, out) || overlap(ivs, out)) {
    refuse("the output overlaps the keys or the IVs");
  }
}

}  // namespace pixveil::detail
