// Every cipher's kernels for one vector type. Each backend defines its type in an unnamed
// namespace, so no function compiled for one instruction set is visible to another.
#pragma once

#include "kernel_table.hpp"
#include "kernels/lanes.hpp"
#include "kernels/pipo_planes.hpp"
#include "kernels/pipo_sliced.hpp"
#include "rounds/cham.hpp"
#include "rounds/hight.hpp"
#include "rounds/lea.hpp"

namespace pixveil::detail {

// PipoKernels is Lanes where bytes rotate cheaply, and pipo::Sliced where they do not.
template <class V, class PipoKernels>
constexpr KernelTable make_kernel_table() {
  // The states take about half of the registers.
  constexpr size_t scale = V::registers / 16;
  KernelTable table = {.pipo = PipoKernels::kernels(),
                       .hight = Lanes<Hight, V, scale>::kernels(),
                       .lea = Lanes<Lea, V, 2 * scale>::kernels(),
                       .cham_64 = Lanes<Cham<16>, V, 2 * scale>::kernels(),
                       .cham_128 = Lanes<Cham<32>, V, 2 * scale>::kernels()};
  table.pipo.bulk_ctr = pipo::Planes<V>::ctr;
  return table;
}

}  // namespace pixveil::detail
