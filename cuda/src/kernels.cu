// The only file of the library that nvcc compiles.
#include "entry_points.hpp"
#include "kernels/ff1.hpp"
#include "kernels/search.hpp"

namespace pixveil::detail::gpu {

// Four resident blocks leave a thread 128 registers, and three leave it 168. Without
// __grid_constant__, taking a parameter's address would copy it to each thread's local memory.
template <class Cipher, Operation Op>
__global__ void __launch_bounds__(block_threads, 4)
    cipher_kernel(const __grid_constant__ Batch batch) {
  run_thread<Cipher, Op>(batch, blockIdx.y, blockIdx.x, threadIdx.x);
}

__global__ void __launch_bounds__(block_threads, 3)
    pipo_search_kernel(const __grid_constant__ Search search) {
  search_thread(search, blockIdx.x, threadIdx.x);
}

__global__ void __launch_bounds__(block_threads) pipo_ff1_kernel(const Ff1Launch launch) {
  ff1_thread(launch, blockIdx.x, threadIdx.x);
}

template <class Cipher, Operation Op>
struct OnDevice {
  static const void* address() { return reinterpret_cast<const void*>(cipher_kernel<Cipher, Op>); }
};

const AllKernels& cipher_kernels() {
  static const AllKernels all = describe_all<OnDevice>();
  return all;
}

const void* search_kernel() { return reinterpret_cast<const void*>(pipo_search_kernel); }

const void* ff1_kernel() { return reinterpret_cast<const void*>(pipo_ff1_kernel); }

}  // namespace pixveil::detail::gpu
