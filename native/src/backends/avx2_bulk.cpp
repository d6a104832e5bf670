// Apart from the other kernels, because it gains 8% from GCC's instruction scheduling, which x86
// leaves off and which slows LEA.
#include "backends/avx2.hpp"

namespace pixveil::detail {

void avx2_bulk_ctr(const Schedule& schedule, const u8* iv, const u8* in, u8* out, size_t size) {
  pipo::Planes<Ymm>::ctr(schedule, iv, in, out, size);
}

}  // namespace pixveil::detail
