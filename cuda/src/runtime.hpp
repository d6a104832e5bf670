// The CUDA runtime's start, errors and resources.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "bits.hpp"

namespace pixveil::detail::gpu {

// Throws unless `status` is success. `action` completes "CUDA could not ...".
void check(cudaError_t status, const char* action);

// Starts the runtime, or says why it cannot run. Comes before any lock or other call of CUDA, since
// neither is safe in a forked child. Returns the calling thread's device.
int current_device();

// True in a child that was forked after the runtime started.
bool forked();

// Selects a device for the calling thread, and puts the earlier one back.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int before_, device_;
};

template <auto Release>
struct Releaser {
  template <class T>
  void operator()(T* resource) const {
    if (!forked()) Release(resource);
  }
};

using DeviceMemory = std::unique_ptr<u8, Releaser<cudaFree>>;
using PinnedMemory = std::unique_ptr<u8, Releaser<cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;

DeviceMemory device_memory(size_t size);
PinnedMemory pinned_memory(size_t size);
Stream new_stream();

cudaPointerAttributes attributes_of(const void* address);

}  // namespace pixveil::detail::gpu
