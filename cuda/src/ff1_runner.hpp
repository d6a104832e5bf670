// Carries FF1's runs through the GPU.
#pragma once

#include <mutex>

#include "catalogue.hpp"
#include "pixveil/cuda.hpp"
#include "runtime.hpp"

namespace pixveil::detail::gpu {

// Throws unless the kernel can take the runs.
void check_runs(const CipherSpec& spec, std::span<const cuda::Ff1Runs> all);

// One device's buffers for FF1. They are made when first needed, and kept. Callers take turns.
class Ff1Runner {
 public:
  // The device must be the calling thread's. Each cipher's first call self-tests the kernel.
  void run(const CipherSpec& spec, Direction direction, std::span<const cuda::Ff1Runs> all);

 private:
  class Pass;

  void transform(const CipherSpec& spec, Direction direction, std::span<const cuda::Ff1Runs> all);
  void self_test(const CipherSpec& spec);

  std::mutex mutex_;
  Stream stream_;
  DeviceMemory device_;
  PinnedMemory staging_;
  u64 passed_ = 0;  // a bit for each cipher
};

}  // namespace pixveil::detail::gpu
