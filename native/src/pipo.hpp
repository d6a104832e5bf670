// PIPO-64/128 and PIPO-64/256 (Kim et al., ICISC 2020). The key's length picks between them.
#pragma once

#include "kernel_table.hpp"
#include "pixveil/ciphers.hpp"

namespace pixveil::detail::pipo {

void reference_encrypt(Bytes key, u8* block);

// Eight words a round, in the form that kernels/pipo_round.hpp describes.
void expand_key(Bytes key, Schedule& schedule);

}  // namespace pixveil::detail::pipo
