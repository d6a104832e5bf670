// What both test programs use.
#pragma once

#include <algorithm>

#include "check.hpp"
#include "pixveil/cuda.hpp"
#include "runtime.hpp"

namespace pixveil::test {

// Random data with a key and an IV for each slice, and what the CPU makes of it.
struct Slices {
  Slices(const CipherInfo& cipher, size_t size, size_t each)
      : name(cipher.name),
        slice_size(each),
        keys(random_bytes(detail::ceil_div(size, each) * cipher.key_size)),
        ivs(random_bytes(detail::ceil_div(size, each) * cipher.block_size)),
        data(random_bytes(size)),
        expected(size) {
    context = std::string(name) + ", " + std::to_string(size) + " bytes in slices of " +
              std::to_string(each);
    ctr_slices(name, keys, ivs, data, expected, each);
  }

  void run(Bytes in, MutableBytes out, const cuda::Memory& memory = {}) const {
    cuda::ctr_slices(name, keys, ivs, in, out, slice_size, memory);
  }

  std::string_view name;
  size_t slice_size;
  Buffer keys, ivs, data, expected;
};

// Random runs under several keys, and what the CPU's FF1 makes of them.
class RunsOfKeys {
 public:
  explicit RunsOfKeys(const CipherInfo& cipher) : cipher_(cipher) {}

  void add(size_t length, size_t count, size_t tweak_size, std::uint32_t first_index) {
    Part part{random_bytes(cipher_.key_size),
              random_bytes(tweak_size),
              random_bytes(length * count),
              {},
              length,
              first_index};
    part.encrypted = part.plain;
    FF1(BlockCipher(cipher_.name, part.key), 256)
        .apply_runs(Direction::encrypt, part.encrypted, length, part.tweak, first_index);
    parts_.push_back(std::move(part));
  }

  bool agrees(Direction direction) const {
    const bool forward = direction == Direction::encrypt;
    std::vector<Buffer> data, expected;
    std::vector<cuda::Ff1Runs> all;
    for (const Part& part : parts_) {
      data.push_back(forward ? part.plain : part.encrypted);
      expected.push_back(forward ? part.encrypted : part.plain);
      all.push_back({part.key, part.tweak, data.back(), part.length, part.first_index});
    }
    cuda::ff1_runs(cipher_.name, direction, all);
    return data == expected;
  }

  void check() const {
    context = "FF1 over " + std::string(cipher_.name);
    CHECK(agrees(Direction::encrypt) && agrees(Direction::decrypt));
  }

 private:
  struct Part {
    Buffer key, tweak, plain, encrypted;
    size_t length;
    std::uint32_t first_index;
  };

  const CipherInfo& cipher_;
  std::vector<Part> parts_;
};

// Bytes on the current device, between guard bytes. Their upload is queued and not waited for.
class OnDevice {
 public:
  OnDevice(Bytes bytes, size_t misalignment, cudaStream_t stream)
      : front_(guard + misalignment),
        size_(bytes.size()),
        host_(front_ + size_ + guard),
        device_(detail::gpu::device_memory(all().size())),
        stream_(stream) {
    std::ranges::copy(bytes, all().subspan(front_).begin());
    CHECK(!cudaMemcpyAsync(device_.get(), all().data(), all().size(), cudaMemcpyHostToDevice,
                           stream));
  }

  MutableBytes bytes() const { return {device_.get() + front_, size_}; }

  Buffer download() const {
    CHECK(!cudaMemcpyAsync(all().data(), device_.get(), all().size(), cudaMemcpyDeviceToHost,
                           stream_));
    CHECK(!cudaStreamSynchronize(stream_));
    const auto zero = [](Bytes part) { return size_t(std::ranges::count(part, 0)) == part.size(); };
    CHECK(zero(all().first(front_)) && zero(all().last(guard)));
    return {&all()[front_], &all()[front_ + size_]};
  }

 private:
  static constexpr size_t guard = 32 << 10;  // a whole tile
  MutableBytes all() const { return host_.bytes(); }

  size_t front_, size_;
  cuda::PinnedBuffer host_;
  detail::gpu::DeviceMemory device_;
  cudaStream_t stream_;
};

inline cuda::Memory on_stream(cudaStream_t stream) {
  return {.on_device = true, .stream = reinterpret_cast<std::uintptr_t>(stream)};
}

template <class Work>
bool fails_with(Errc code, Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.code() == code;
  }
  return false;
}

}  // namespace pixveil::test
