#include "launch.hpp"

#include "keysearch.hpp"
#include "plan.hpp"

namespace pixveil::detail::gpu {
namespace {

// Keeps a grid within its limits, and a kernel far below a display driver's timeout.
constexpr size_t max_launch_size = size_t{1} << 30;

struct Parameters {
  Batch batch;
  Schedule schedule;
  u8 counter[max_block_size];

  ~Parameters() { wipe(this, sizeof *this); }

  // The table's entry for a slice, starting `skipped` bytes into it.
  void write_entry(const Job& job, const CipherKernels& kernels, size_t slice, size_t skipped,
                   u32* entry) {
    const size_t key_size = job.spec.info.key_size, block_size = job.spec.info.block_size;
    if (job.ivs) {
      std::memcpy(counter, job.ivs + slice * block_size, block_size);
      advance_counter(counter, block_size, skipped / block_size);
      std::reverse_copy(counter, counter + block_size, reinterpret_cast<u8*>(entry));
    }
    const Bytes key(job.keys + slice * key_size, key_size);
    if (kernels.masked_key) return write_key_masks(key, entry + Batch::counter_words);
    job.spec.expand_key(key, schedule);
    std::copy_n(schedule.keys, kernels.key_words, entry + Batch::counter_words);
  }
};

}  // namespace

const CipherKernels& kernels_of(const CipherSpec& spec) {
  for (const CipherKernels& kernels : cipher_kernels()) {
    if (spec.info.name == kernels.name) return kernels;
  }
  throw Error(Errc::backend_unavailable, std::string(spec.info.name) + " has no CUDA kernel");
}

void launch(const Job& job, size_t at, size_t size, const u8* in, u8* out, cudaStream_t stream) {
  const CipherKernels& kernels = kernels_of(job.spec);
  Parameters parameters{};
  Batch& batch = parameters.batch;
  for (size_t done = 0; done < size; done += batch.size) {
    const size_t from = at + done;
    batch.in = in + done;
    batch.out = out + done;
    batch.size =
        span_at(from, at + size, job.slice_size, max_launch_size, kernels.slices_per_launch());
    batch.slice_size = smaller(job.slice_size, batch.size);
    const size_t slices = ceil_div(batch.size, batch.slice_size);
    for (size_t k = 0; k < slices; ++k) {
      parameters.write_entry(job, kernels, from / job.slice_size + k, from % job.slice_size,
                             batch.table + k * kernels.entry_words());
    }
    const dim3 grid(static_cast<u32>(ceil_div(batch.slice_size, kernels.tile_size)),
                    static_cast<u32>(slices));
    void* arguments[] = {&batch};
    check(cudaLaunchKernel(kernels.entries[static_cast<size_t>(job.operation)], grid,
                           dim3(block_threads), arguments, 0, stream),
          "launch a kernel");
  }
}

}  // namespace pixveil::detail::gpu
