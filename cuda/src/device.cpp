#include "device.hpp"

#include <algorithm>
#include <map>

namespace pixveil::detail::gpu {
namespace {

std::string usable_name(int number) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, number), "describe the GPU");
  if (properties.major * 10 + properties.minor < 75) {
    throw Error(Errc::backend_unavailable,
                std::string("the ") + properties.name + " is older than compute capability 7.5");
  }
  return properties.name;
}

}  // namespace

Device::Device(int number) : name(usable_name(number)), transfers(number) {}

Device& Device::ready_for(const CipherSpec& spec) {
  const int number = current_device();
  static std::mutex mutex;
  static auto& devices = *new std::map<int, Device*>;
  std::unique_lock lock(mutex);
  Device*& device = devices[number];
  if (!device) device = new Device(number);
  lock.unlock();

  const u64 bit = u64{1} << (&spec - catalogue().data());
  if (!(device->passed_ & bit)) {
    device->self_test(spec);
    device->passed_ |= bit;
  }
  return *device;
}

void Device::check_context() const { check(cudaStreamSynchronize(idle_.get()), "use the GPU"); }

// Every kernel, on whole tiles and on a tail, against the published vector and the CPU.
void Device::self_test(const CipherSpec& spec) {
  using Buffer = std::vector<u8>;
  const auto& [key, plaintext, ciphertext] = spec.known_answer;
  const size_t block = spec.info.block_size, slice = kernels_of(spec).tile_size + 48;
  Buffer data(2 * slice), expected(data.size()), got(data.size());
  for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<u8>(i * i >> 3 ^ i >> 8);
  std::ranges::copy(plaintext, data.begin());

  transfers.run({spec, Operation::encrypt, key.data(), nullptr, data.data(), got.data(),
                 data.size(), data.size()},
                1);
  BlockCipher(spec.info.name, key).encrypt_ecb(data, expected);
  bool passed = got == expected && std::equal(ciphertext.begin(), ciphertext.end(), got.begin());

  transfers.run({spec, Operation::decrypt, key.data(), nullptr, expected.data(), got.data(),
                 data.size(), data.size()},
                1);
  passed = passed && got == data;

  // The first slice's counter wraps, and the second slice ends within a block.
  const Bytes keys = Bytes(expected).first(2 * key.size()), in = Bytes(data).first(2 * slice - 5);
  Buffer ivs(expected.data(), expected.data() + 2 * block), by_cpu(in.size());
  std::fill_n(ivs.begin(), block - 1, u8{0xff});
  got.resize(in.size());
  transfers.run(
      {spec, Operation::ctr, keys.data(), ivs.data(), in.data(), got.data(), in.size(), slice}, 1);
  ctr_slices(spec.info.name, keys, ivs, in, by_cpu, slice);
  if (!passed || got != by_cpu) {
    throw Error(Errc::self_test_failed,
                std::string(spec.info.name) + " failed its self-test on the " + name);
  }
}

}  // namespace pixveil::detail::gpu
