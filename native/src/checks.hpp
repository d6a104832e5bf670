#pragma once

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

}  // namespace pixveil::detail
