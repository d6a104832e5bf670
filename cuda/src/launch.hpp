#pragma once

#include "catalogue.hpp"
#include "entry_points.hpp"
#include "runtime.hpp"

namespace pixveil::detail::gpu {

// One call, with its arguments checked and its size above zero. ECB and plain CTR are one slice.
struct Job {
  const CipherSpec& spec;
  Operation operation;
  const u8 *keys, *ivs;  // one for each slice; `ivs` is null in ECB
  const u8* in;          // null for the keystream alone
  u8* out;
  size_t size, slice_size;
};

const CipherKernels& kernels_of(const CipherSpec& spec);

// Queues the kernels for `size` bytes of a job, from its byte `at`. On the device, those bytes are
// at `in` and go to `out`.
void launch(const Job& job, size_t at, size_t size, const u8* in, u8* out, cudaStream_t stream);

}  // namespace pixveil::detail::gpu
