// A stand-in for the CUDA runtime, with two devices, that runs the kernels' own code on the host.
//
// Queued work runs as late as CUDA allows: only when its stream or its device is waited for. It
// aborts on what a GPU would not forgive, or would quietly make slow: memory out of bounds or of
// another device, a stream of another device, an asynchronous copy of pageable memory, a grid
// beyond the limits, and any call from a forked child.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace pixveil::mock {

// What a kernel's address points to. `bind` copies the parameter, and returns the work of the grid.
struct Kernel {
  std::function<void()> (*bind)(const void* parameter, dim3 grid);
  void (*one_thread)(const void* parameter, unsigned y, unsigned x, unsigned thread);
};

// Aborts unless the bytes lie within one allocation of the current device.
void require_device_memory(const void* first, size_t size);

// Queues another library's work, such as a copy between devices.
void queue_work(cudaStream_t stream, std::function<void()> work);

}  // namespace pixveil::mock

// The controls have C names, for ctypes.
extern "C" {

struct MockState {
  long calls;              // of the runtime so far
  long failing_call;       // the call of this number fails, if it is one that can
  long allocations_left;   // of memory, before it runs out
  long launches;           // so far
  long sticky;             // if set, a kernel has faulted, and all calls on a context fail
  long most_busy_streams;  // with work queued at the same time
  long queued;             // operations that have not run
  long start_status;       // what cudaGetDeviceCount returns
  long driver_version;
  long corrupt;  // if set, downloads have a wrong bit
};

MockState* mock_state();

// Runs one thread of a cipher's kernel, or of "search" or "ff1", at once and on any memory.
void mock_run_thread(const char* name, int operation, const void* parameter, unsigned y, unsigned x,
                     unsigned thread);
}
