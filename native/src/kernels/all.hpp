// Every cipher's kernels for one vector type. Each backend defines its type in an unnamed
// namespace, so no function compiled for one instruction set is visible to another.
#pragma once

#include "kernel_table.hpp"
#include "kernels/pipo_kernels.hpp"

namespace pixveil::detail {

template <class V>
constexpr KernelTable make_kernel_table() {
  return {.pipo = pipo::Sliced<V, V::registers / 16>::kernels()};
}

}  // namespace pixveil::detail
