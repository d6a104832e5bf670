// The benchmark's peer: CTR with one block a thread, and the shared rounds on plain words.
#pragma once

#include "catalogue.hpp"

namespace pixveil::detail::gpu {

// Queues CTR in place, from a zero IV, on the legacy stream. `size` is whole thread blocks.
void plain_ctr(const CipherSpec& spec, Bytes key, u8* data, size_t size);

}  // namespace pixveil::detail::gpu
