// ECB, CTR and FF1 on an NVIDIA GPU, with the bytes that pixveil/ciphers.hpp gives.
//
// Threads may call anything here at once. A call returns when its work is complete, and nothing of
// it is still in flight when it throws. Any failure of CUDA is Errc::backend_unavailable.
#pragma once

#include "pixveil/ciphers.hpp"

namespace pixveil::cuda {

// Where a call's input and output both lie.
struct Memory {
  // Otherwise they are host memory, and the calling thread's current device does the work.
  bool on_device = false;
  // On the device: the cudaStream_t that has the data ready. With 0, the call first waits for all
  // work on the device. The default streams are cudaStreamLegacy and cudaStreamPerThread.
  std::uintptr_t stream = 0;
  // On the host: how many threads may copy memory that is not pinned.
  std::size_t threads = 1;
};

// Whether an NVIDIA driver of any version is installed.
[[nodiscard]] bool has_driver();

// Starts the runtime, reserves the transfer buffers and self-tests a cipher on the current device,
// each only once. Every other call does so too. Returns the device's name, or throws if an earlier
// fault has left the device unusable.
std::string prepare(std::string_view name);

class BlockCipher {
 public:
  // Does not start the runtime.
  BlockCipher(std::string_view name, Bytes key);

  void ecb(Direction direction, Bytes in, MutableBytes out, const Memory& memory = {}) const;
  void ctr(Bytes iv, Bytes in, MutableBytes out, const Memory& memory = {}) const;

 private:
  struct Keyed;
  std::shared_ptr<const Keyed> keyed_;
};

void ctr_slices(std::string_view name, Bytes keys, Bytes ivs, Bytes in, MutableBytes out,
                std::size_t slice_size, const Memory& memory = {});

// The keystream of ctr_slices alone, for CtrDrbg. It is wiped from the transfer buffers.
void keystreams(std::string_view name, Bytes keys, Bytes ivs, MutableBytes out,
                std::size_t slice_size, const Memory& memory = {});

// The arguments of one FF1::apply_runs, with its key. All lie in host memory.
struct Ff1Runs {
  Bytes key, tweak;
  MutableBytes data;
  std::size_t run_length;
  std::uint32_t first_index;
};

// True for PIPO, with runs of 3 to 4096 bytes.
[[nodiscard]] bool has_ff1_kernel(std::string_view name, std::size_t run_length);

// Transforms each one's data in place, where no two may overlap. A GPU needs many thousands of
// runs at once, so give it all the keys of a frame in one call.
void ff1_runs(std::string_view name, Direction direction, std::span<const Ff1Runs> all);

// Zeroed, page-locked host memory, which the GPU reads and writes with no copy in between.
class PinnedBuffer {
 public:
  explicit PinnedBuffer(std::size_t size);
  PinnedBuffer(const PinnedBuffer&) = delete;
  PinnedBuffer& operator=(const PinnedBuffer&) = delete;
  ~PinnedBuffer();

  [[nodiscard]] MutableBytes bytes() const noexcept { return bytes_; }

 private:
  MutableBytes bytes_;
};

}  // namespace pixveil::cuda
