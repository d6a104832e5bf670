#include "backends/avx2.hpp"

namespace pixveil::detail {

constinit const KernelTable avx2_kernels = [] {
  KernelTable table = make_kernel_table<Ymm, pipo::Sliced<Ymm, 1>>();
  table.pipo.bulk_ctr = avx2_bulk_ctr;
  return table;
}();

}  // namespace pixveil::detail
