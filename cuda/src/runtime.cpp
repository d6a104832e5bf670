#include "runtime.hpp"

#include <unistd.h>

#include <atomic>

#include "pixveil/ciphers.hpp"

namespace pixveil::detail::gpu {
namespace {

std::atomic<pid_t> starter;  // the process that has called the runtime, or 0

[[noreturn]] void unavailable(const std::string& reason) {
  throw Error(Errc::backend_unavailable, reason);
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or a program that shares the runtime would take it for its own
  unavailable(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

bool forked() {
  const pid_t first = starter;
  return first != 0 && first != getpid();
}

int current_device() {
  if (forked()) unavailable("CUDA cannot run in a process that was forked after it started");
  const bool first_call = starter.exchange(getpid()) == 0;

  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    if (cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0) {
      unavailable("the NVIDIA driver is too old for this build, which needs CUDA " +
                  std::to_string(CUDART_VERSION / 1000));
    }
    // Nothing started, so a child may give the same answer.
    if (first_call) starter = 0;
    unavailable("CUDA found no NVIDIA driver");
  }
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    unavailable("CUDA found no GPU");
  }
  check(status, "start");
  int device = 0;
  check(cudaGetDevice(&device), "find the current device");
  return device;
}

DeviceScope::DeviceScope(int device) : before_(current_device()), device_(device) {
  if (device_ != before_) check(cudaSetDevice(device_), "select a device");
}

DeviceScope::~DeviceScope() {
  if (device_ != before_) cudaSetDevice(before_);
}

DeviceMemory device_memory(size_t size) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, size), "reserve GPU memory");
  return DeviceMemory(static_cast<u8*>(memory));
}

PinnedMemory pinned_memory(size_t size) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, size, cudaHostAllocPortable), "reserve pinned memory");
  return PinnedMemory(static_cast<u8*>(memory));
}

// Non-blocking, so that it neither waits for nor holds up the default stream of another library.
Stream new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream(stream);
}

cudaPointerAttributes attributes_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "look up a buffer");
  return attributes;
}

}  // namespace pixveil::detail::gpu
