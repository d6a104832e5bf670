#include "mock_runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

struct CUstream_st {
  int device;
  std::vector<std::function<void()>> work;
};

namespace {

struct Allocation {
  size_t size;
  cudaMemoryType type;
  int device;
};

MockState state{0, -1, 1L << 40, 0, 0, 0, 0, cudaSuccess, CUDART_VERSION, 0};
std::recursive_mutex mutex;
std::map<const char*, Allocation> allocations;
// For each device: the legacy stream, and one that stands for the per-thread streams.
CUstream_st defaults[2][2] = {{{0, {}}, {0, {}}}, {{1, {}}, {1, {}}}};
std::set<CUstream_st*> streams = {&defaults[0][0], &defaults[0][1], &defaults[1][0],
                                  &defaults[1][1]};
thread_local int current = 0;
thread_local cudaError_t last_error = cudaSuccess;  // modelled for allocations only
pid_t process = 0;

void require(bool kept, const char* rule) {
  if (kept) return;
  std::fprintf(stderr, "mock CUDA runtime: %s\n", rule);
  std::abort();
}

struct Call {
  Call() {
    if (process == 0) process = getpid();
    require(process == getpid(), "called in a forked child");
  }
  const std::lock_guard<std::recursive_mutex> lock{mutex};
  const bool fails = ++state.calls == state.failing_call || state.sticky;
};

const Allocation* holder(const void* first, size_t size) {
  const auto* const bytes = static_cast<const char*>(first);
  auto found = allocations.upper_bound(bytes);
  if (found == allocations.begin()) return nullptr;
  --found;
  return bytes + size <= found->first + found->second.size ? &found->second : nullptr;
}

CUstream_st& find(cudaStream_t stream) {
  if (stream == cudaStreamLegacy) return defaults[current][0];
  if (stream == cudaStreamPerThread) return defaults[current][1];
  require(streams.contains(stream), "no such stream");
  return *stream;
}

cudaError_t queue(cudaStream_t stream, std::function<void()> work) {
  require(find(stream).device == current, "the stream belongs to another device");
  find(stream).work.push_back(std::move(work));
  ++state.queued;
  const long busy = std::ranges::count_if(streams, [](auto* one) { return !one->work.empty(); });
  state.most_busy_streams = std::max(state.most_busy_streams, busy);
  return cudaSuccess;
}

void drain(CUstream_st& stream) {
  for (const auto& work : stream.work) work();
  state.queued -= static_cast<long>(stream.work.size());
  stream.work.clear();
}

cudaError_t allocate(void** memory, size_t size, cudaMemoryType type) {
  const Call call;
  if (call.fails || state.allocations_left == 0) return last_error = cudaErrorMemoryAllocation;
  --state.allocations_left;
  require(posix_memalign(memory, 256, size) == 0, "the host is out of memory");
  std::memset(*memory, 0xa5, size);
  allocations[static_cast<char*>(*memory)] = {size, type, current};
  return cudaSuccess;
}

cudaError_t release(void* memory, cudaMemoryType type) {
  const Call call;
  require(holder(memory, 1) && holder(memory, 1)->type == type, "freed as the wrong kind");
  for (CUstream_st* const stream : streams) drain(*stream);
  require(allocations.erase(static_cast<char*>(memory)) == 1, "freed what was not allocated");
  std::free(memory);
  return cudaSuccess;
}

}  // namespace

void pixveil::mock::require_device_memory(const void* first, size_t size) {
  const Allocation* const found = holder(first, size);
  require(found && found->type == cudaMemoryTypeDevice && found->device == current,
          "not memory of the current device");
}

void pixveil::mock::queue_work(cudaStream_t stream, std::function<void()> work) {
  const Call call;
  queue(stream, std::move(work));
}

MockState* mock_state() { return &state; }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "a simulated failure";
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = static_cast<int>(state.driver_version);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const Call call;
  *count = 2;
  return static_cast<cudaError_t>(state.start_status);
}

cudaError_t cudaGetDevice(int* device) {
  const Call call;
  *device = current;
  return call.fails && !state.sticky ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  const Call call;
  require(device == 0 || device == 1, "no such device");
  current = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const Call call;
  std::snprintf(properties->name, sizeof properties->name, "mock GPU %d", device);
  properties->major = 9;
  properties->minor = 0;
  return call.fails ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t size) {
  return allocate(memory, size, cudaMemoryTypeDevice);
}

cudaError_t cudaHostAlloc(void** memory, size_t size, unsigned) {
  return allocate(memory, size, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void* memory) { return release(memory, cudaMemoryTypeDevice); }

cudaError_t cudaFreeHost(void* memory) { return release(memory, cudaMemoryTypeHost); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Call call;
  const Allocation* const found = holder(address, 1);
  attributes->type = found ? found->type : cudaMemoryTypeUnregistered;
  attributes->device = found ? found->device : cudaInvalidDeviceId;
  return call.fails ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const Call call;
  require(flags == cudaStreamNonBlocking, "blocking streams are not modelled");
  if (call.fails) return cudaErrorMemoryAllocation;
  streams.insert(*stream = new CUstream_st{current, {}});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Call call;
  require(find(stream).work.empty(), "a stream was destroyed with work queued");
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Call call;
  drain(find(stream));
  return call.fails ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Call call;
  for (CUstream_st* const stream : streams) {
    if (stream->device == current) drain(*stream);
  }
  return call.fails ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Call call;
  if (call.fails) return cudaErrorUnknown;
  const bool download = kind == cudaMemcpyDeviceToHost;
  pixveil::mock::require_device_memory(download ? from : to, size);
  const Allocation* const host = holder(download ? to : from, size);
  require(host && host->type == cudaMemoryTypeHost, "an asynchronous copy of pageable memory");
  return queue(stream, [=] {
    std::memcpy(to, from, size);
    if (download && state.corrupt) static_cast<char*>(to)[size / 2] ^= 1;
  });
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t size, cudaStream_t stream) {
  const Call call;
  if (call.fails) return cudaErrorUnknown;
  pixveil::mock::require_device_memory(memory, size);
  return queue(stream, [=] { std::memset(memory, value, size); });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared, cudaStream_t stream) {
  const Call call;
  if (call.fails) return cudaErrorLaunchOutOfResources;
  require(grid.x >= 1 && grid.x < 1u << 31 && grid.y >= 1 && grid.y < 1u << 16 && grid.z == 1,
          "the grid is beyond the limits");
  require(block.x == 128 && block.y * block.z == 1 && shared == 0, "not the launch bounds");
  ++state.launches;
  return queue(stream, static_cast<const pixveil::mock::Kernel*>(kernel)->bind(*arguments, grid));
}
