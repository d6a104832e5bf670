// The nine ciphers. Their type names appear in the names of the compiled kernels.
#pragma once

#include "kernels/sliced_hight.hpp"
#include "kernels/sliced_pipo.hpp"
#include "kernels/worded.hpp"
#include "rounds/cham.hpp"
#include "rounds/lea.hpp"

namespace pixveil::detail::gpu {

struct pipo_128 : Sliced<PipoRounds<128, 13>> {};
struct pipo_256 : Sliced<PipoRounds<256, 17>> {};
struct hight : Sliced<HightRounds> {};
struct lea_128 : Worded<Lea, 24, 6> {};
struct lea_192 : Worded<Lea, 28, 6> {};
struct lea_256 : Worded<Lea, 32, 6> {};
struct cham_64_128 : Worded<Cham<16>, 88, 2> {};
struct cham_128_128 : Worded<Cham<32>, 112, 2> {};
struct cham_128_256 : Worded<Cham<32>, 120, 2> {};

}  // namespace pixveil::detail::gpu
