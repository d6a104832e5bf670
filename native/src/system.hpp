// What the library needs from the operating system.
#pragma once

#include <vector>

#include "bits.hpp"

namespace pixveil::detail {

// Changes in a forked child.
u64 process_token();

// At most 256 bytes.
std::vector<u8> system_entropy(size_t size);

}  // namespace pixveil::detail
