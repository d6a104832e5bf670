#include "emulated_intrinsics.hpp"

#include "backends/avx512.hpp"

namespace pixveil::detail {

extern constinit const KernelTable emulated_avx512_kernels =
    make_kernel_table<Zmm, pipo::Sliced<Zmm, 2>>();

}  // namespace pixveil::detail
