// Carries host memory through the GPU.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "launch.hpp"

namespace pixveil::detail::gpu {

class Conveyor;

// One device's streams and buffers. They are made when first needed, and kept.
class Transfers {
 public:
  explicit Transfers(int device);
  ~Transfers();

  // The device must be the calling thread's. Once a run has succeeded, no later one fails for want
  // of memory: it waits for buffers that exist.
  void run(const Job& job, size_t threads);

 private:
  void run_part(const Job& job, size_t at, size_t size, bool pinned_in, bool pinned_out);
  std::unique_ptr<Conveyor> borrow();

  const int device_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Conveyor>> idle_;
  size_t made_ = 0;
};

}  // namespace pixveil::detail::gpu
