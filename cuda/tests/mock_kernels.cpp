// The kernels' per-thread code, run over whole grids on the host.
#include "bits.hpp"

// Only a GPU gains from unrolling all 27 kernels, and it is slow to compile.
#undef PIXVEIL_UNROLL
#define PIXVEIL_UNROLL

#include "entry_points.hpp"
#include "kernels/search.hpp"
#include "mock_runtime.hpp"

namespace pixveil::detail::gpu {
namespace {

template <class Cipher, Operation Op>
struct OnHost {
  static std::function<void()> bind(const void* parameter, dim3 grid) {
    const Batch& batch = *static_cast<const Batch*>(parameter);
    mock::require_device_memory(batch.in, batch.size);
    mock::require_device_memory(batch.out, batch.size);
    if (grid.y * (Batch::counter_words + Cipher::key_words) > Batch::table_words) __builtin_trap();
    // Last thread first: in place, a thread that strays forwards then spoils finished bytes.
    return [batch, grid] {
      for (size_t n = size_t{grid.x} * grid.y * block_threads; n-- > 0;) {
        const size_t block = n / block_threads;
        run_thread<Cipher, Op>(batch, u32(block / grid.x), u32(block % grid.x), n % block_threads);
      }
    };
  }

  static const void* address() {
    static constexpr mock::Kernel kernel{bind};
    return &kernel;
  }
};

std::function<void()> bind_search(const void* parameter, dim3 grid) {
  const Search& search = *static_cast<const Search*>(parameter);
  mock::require_device_memory(search.found, sizeof *search.found);
  return [search, grid] {
    for (u32 block = 0; block < grid.x; ++block) {
      for (u32 thread = 0; thread < block_threads; ++thread) search_thread(search, block, thread);
    }
  };
}

}  // namespace

const AllKernels& cipher_kernels() {
  static const AllKernels all = describe_all<OnHost>();
  return all;
}

const void* search_kernel() {
  static constexpr mock::Kernel kernel{bind_search};
  return &kernel;
}

}  // namespace pixveil::detail::gpu
