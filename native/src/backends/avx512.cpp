#include "backends/x86_intrinsics.hpp"

#include "backends/avx512.hpp"

namespace pixveil::detail {

constinit const KernelTable avx512_kernels = make_kernel_table<Zmm, pipo::Sliced<Zmm, 2>>();

}  // namespace pixveil::detail
