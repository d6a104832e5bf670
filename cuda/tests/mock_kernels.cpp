// The kernels' per-thread code, run over whole grids on the host.
#include "bits.hpp"

// Only a GPU gains from unrolling all 27 kernels, and it is slow to compile.
#undef PIXVEIL_UNROLL
#define PIXVEIL_UNROLL

#include "entry_points.hpp"
#include "kernels/ff1.hpp"
#include "kernels/search.hpp"
#include "mock_runtime.hpp"

namespace pixveil::detail::gpu {
namespace {

template <class Cipher, Operation Op>
struct OnHost {
  static void one_thread(const void* parameter, u32 y, u32 x, u32 thread) {
    run_thread<Cipher, Op>(*static_cast<const Batch*>(parameter), y, x, thread);
  }

  static std::function<void()> bind(const void* parameter, dim3 grid) {
    const Batch& batch = *static_cast<const Batch*>(parameter);
    mock::require_device_memory(batch.in, batch.size);
    mock::require_device_memory(batch.out, batch.size);
    if (grid.y * (Batch::counter_words + Cipher::key_words) > Batch::table_words) __builtin_trap();
    // Last thread first: in place, a thread that strays forwards then spoils finished bytes.
    return [batch, grid] {
      for (size_t n = size_t{grid.x} * grid.y * block_threads; n-- > 0;) {
        const size_t block = n / block_threads;
        one_thread(&batch, u32(block / grid.x), u32(block % grid.x), n % block_threads);
      }
    };
  }

  static const void* address() {
    static constexpr mock::Kernel kernel{bind, one_thread};
    return &kernel;
  }
};

void one_search_thread(const void* parameter, u32, u32 x, u32 thread) {
  search_thread(*static_cast<const Search*>(parameter), x, thread);
}

std::function<void()> bind_search(const void* parameter, dim3 grid) {
  const Search& search = *static_cast<const Search*>(parameter);
  mock::require_device_memory(search.found, sizeof *search.found);
  return [search, grid] {
    for (u32 block = 0; block < grid.x; ++block) {
      for (u32 thread = 0; thread < block_threads; ++thread) {
        one_search_thread(&search, 0, block, thread);
      }
    }
  };
}

void one_ff1_thread(const void* parameter, u32, u32 x, u32 thread) {
  ff1_thread(*static_cast<const Ff1Launch*>(parameter), x, thread);
}

std::function<void()> bind_ff1(const void* parameter, dim3 grid) {
  const Ff1Launch& launch = *static_cast<const Ff1Launch*>(parameter);
  mock::require_device_memory(launch.tiles, grid.x * sizeof(Ff1Tile));
  return [launch, grid] {
    for (u32 block = grid.x; block-- > 0;) {
      const Ff1Tile& tile = launch.tiles[block];
      mock::require_device_memory(launch.data + tile.data_at, size_t{tile.count} * tile.length);
      mock::require_device_memory(launch.scratch + tile.scratch_at, tile_runs * tile.length);
      for (u32 thread = block_threads; thread-- > 0;) one_ff1_thread(&launch, 0, block, thread);
    }
  };
}

}  // namespace

const AllKernels& cipher_kernels() {
  static const AllKernels all = describe_all<OnHost>();
  return all;
}

const void* search_kernel() {
  static constexpr mock::Kernel kernel{bind_search, one_search_thread};
  return &kernel;
}

const void* ff1_kernel() {
  static constexpr mock::Kernel kernel{bind_ff1, one_ff1_thread};
  return &kernel;
}

}  // namespace pixveil::detail::gpu

void mock_run_thread(const char* name, int operation, const void* parameter, unsigned y, unsigned x,
                     unsigned thread) {
  using namespace pixveil::detail::gpu;
  const void* kernel = std::strcmp(name, "ff1") == 0 ? ff1_kernel() : search_kernel();
  for (const CipherKernels& cipher : cipher_kernels()) {
    if (std::strcmp(cipher.name, name) == 0) kernel = cipher.entries[operation];
  }
  static_cast<const pixveil::mock::Kernel*>(kernel)->one_thread(parameter, y, x, thread);
}
