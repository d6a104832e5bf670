#include "pixveil/cuda.hpp"

#include <algorithm>

#include "checks.hpp"
#include "device.hpp"
#include "keysearch.hpp"

namespace pixveil::cuda {
namespace {

using namespace detail;
using namespace detail::gpu;

// Queues work and waits for it, also if a part of it could not be queued.
template <class Queue>
void complete(cudaStream_t stream, Queue queue) {
  try {
    queue();
  } catch (...) {
    cudaStreamSynchronize(stream);
    throw;
  }
  check(cudaStreamSynchronize(stream), "finish its work");
}

// A kernel that touched other memory would end all CUDA work in the process.
int device_holding(const Job& job) {
  const int device = attributes_of(job.out).device;
  for (const u8* const first : {job.in, static_cast<const u8*>(job.out)}) {
    if (!first) continue;
    for (const u8* const byte : {first, first + job.size - 1}) {
      const cudaPointerAttributes found = attributes_of(byte);
      if (found.type != cudaMemoryTypeDevice && found.type != cudaMemoryTypeManaged) {
        refuse("a buffer that was given as GPU memory is not");
      }
      if (found.device != device) refuse("the data and the output are on different GPUs");
    }
  }
  return device;
}

void run(const Job& job, const Memory& memory) {
  if (memory.threads == 0) refuse("threads must be at least 1");
  const int callers_device = current_device();
  if (job.size == 0) return;
  if (!memory.on_device) return Device::ready_for(job.spec).transfers.run(job, memory.threads);

  const int device = device_holding(job);
  const auto named = reinterpret_cast<cudaStream_t>(memory.stream);
  // If the data is on another device than the caller, the stream may belong to either, and a launch
  // on the wrong one fails. A default stream's handle stands for one on each.
  const bool elsewhere = device != callers_device;
  const bool is_default = named == cudaStreamLegacy || named == cudaStreamPerThread;
  if (named && elsewhere) check(cudaStreamSynchronize(named), "wait for the data");
  const DeviceScope scope(device);
  Device::ready_for(job.spec);
  if (!named || (is_default && elsewhere)) check(cudaDeviceSynchronize(), "wait for the data");
  const cudaStream_t stream = named && !elsewhere ? named : cudaStreamLegacy;
  complete(stream, [&] {
    if (!job.in) check(cudaMemsetAsync(job.out, 0, job.size, stream), "clear GPU memory");
    launch(job, 0, job.size, job.in ? job.in : job.out, job.out, stream);
  });
}

}  // namespace

bool has_driver() {
  int version = 0;
  return forked() || (cudaDriverGetVersion(&version) == cudaSuccess && version > 0);
}

std::string prepare(std::string_view name) {
  const Device& device = Device::ready_for(find_cipher(name));
  device.check_context();
  return device.name;
}

struct BlockCipher::Keyed {
  Keyed(std::string_view name, Bytes bytes) : spec(find_cipher(name)) {
    check_key(spec.info, bytes);
    std::ranges::copy(bytes, key);
  }
  ~Keyed() { wipe(key, sizeof key); }

  const CipherSpec& spec;
  u8 key[32];
};

BlockCipher::BlockCipher(std::string_view name, Bytes key)
    : keyed_(std::make_shared<Keyed>(name, key)) {}

void BlockCipher::ecb(Direction direction, Bytes in, MutableBytes out, const Memory& memory) const {
  check_ecb(keyed_->spec.info, in, out);
  run({keyed_->spec, direction == Direction::encrypt ? Operation::encrypt : Operation::decrypt,
       keyed_->key, nullptr, in.data(), out.data(), in.size(), in.size()},
      memory);
}

void BlockCipher::ctr(Bytes iv, Bytes in, MutableBytes out, const Memory& memory) const {
  check_ctr(keyed_->spec.info, iv, in, out);
  run({keyed_->spec, Operation::ctr, keyed_->key, iv.data(), in.data(), out.data(), in.size(),
       in.size()},
      memory);
}

void ctr_slices(std::string_view name, Bytes keys, Bytes ivs, Bytes in, MutableBytes out,
                std::size_t slice_size, const Memory& memory) {
  const CipherSpec& spec = find_cipher(name);
  check_slices(spec.info, keys, ivs, in, out, slice_size);
  run({spec, Operation::ctr, keys.data(), ivs.data(), in.data(), out.data(), in.size(), slice_size},
      memory);
}

void keystreams(std::string_view name, Bytes keys, Bytes ivs, MutableBytes out,
                std::size_t slice_size, const Memory& memory) {
  const CipherSpec& spec = find_cipher(name);
  check_slices(spec.info, keys, ivs, out, out, slice_size);
  run({spec, Operation::ctr, keys.data(), ivs.data(), nullptr, out.data(), out.size(), slice_size},
      memory);
}

void ff1_runs(std::string_view name, Direction direction, std::span<const Ff1Runs> all) {
  const CipherSpec& spec = find_cipher(name);
  check_runs(spec, all);
  Device::ready_for(spec).ff1.run(spec, direction, all);
}

PinnedBuffer::PinnedBuffer(std::size_t size) {
  current_device();
  bytes_ = {pinned_memory(std::max(size, size_t{1})).release(), size};
  std::memset(bytes_.data(), 0, size);
}

PinnedBuffer::~PinnedBuffer() { const PinnedMemory owned(bytes_.data()); }

std::optional<std::uint64_t> search_key(const KeySearch& request) {
  // About 10 ms on a large GPU, and well within a display driver's timeout on a small one.
  constexpr u64 per_launch = u64{1} << 30;
  Search search = checked_search(request, nullptr);
  current_device();
  const Stream stream = new_stream();
  const DeviceMemory on_device = device_memory(sizeof(u64));
  const PinnedMemory on_host = pinned_memory(sizeof(u64));
  search.found = reinterpret_cast<u64*>(on_device.get());
  complete(stream.get(), [&] {
    check(cudaMemsetAsync(search.found, 0xff, sizeof(u64), stream.get()), "clear GPU memory");
    for (; search.first < request.end; search.first = search.end) {
      search.end = smaller(request.end, search.first + per_launch);
      const size_t threads = ceil_div(search.end, 32) - search.first / 32;
      void* arguments[] = {&search};
      check(cudaLaunchKernel(search_kernel(), dim3(u32(ceil_div(threads, block_threads))),
                             dim3(block_threads), arguments, 0, stream.get()),
            "launch a kernel");
    }
    check(cudaMemcpyAsync(on_host.get(), search.found, sizeof(u64), cudaMemcpyDeviceToHost,
                          stream.get()),
          "copy from the GPU");
  });
  u64 found;
  std::memcpy(&found, on_host.get(), sizeof found);
  return found == no_candidate ? std::nullopt : std::optional(found);
}

}  // namespace pixveil::cuda
