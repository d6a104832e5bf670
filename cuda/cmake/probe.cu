// Uses what the real kernels need of the toolkit: C++20, the library's headers, and a parameter of
// more than 4 KiB.
#include <array>

#include "kernels/batch.hpp"

using pixveil::detail::gpu::Batch;

__global__ void probe(const __grid_constant__ Batch batch) { *batch.out = *batch.in; }

int main() { probe<<<1, 1>>>(Batch{}); }
