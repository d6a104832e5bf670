// Prints the GPU's rates, each beside a peer from the same run. A figure is the best of several
// calls by the host's clock, so it includes the launches and the final wait.
#include <chrono>
#include <cstdio>

#include "pixveil/cuda.hpp"
#include "pixveil/drbg.hpp"
#include "pixveil/keysearch.hpp"
#include "plain.hpp"
#include "runtime.hpp"

namespace pixveil::detail::gpu {
namespace {

using Buffer = std::vector<u8>;

constexpr size_t size = 512 << 20, slice_size = 512 << 10, frame_size = 1920 * 1080 * 3;
constexpr cuda::Memory on_device{.on_device = true};

// Billions of `units` a second.
template <class Work>
double rate(size_t units, Work work) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best(1e9);
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(300);
  for (int run = 0; run < 3 || Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    work();
    check(cudaDeviceSynchronize(), "finish its work");
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return static_cast<double>(units) / best.count() / 1e9;
}

void copy(u8* to, const u8* from, cudaStream_t stream = cudaStreamLegacy) {
  check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream), "copy");
}

class Benchmark {
 public:
  void kernels() {
    std::puts("\nCTR on 512 MiB of GPU memory, in Gbit/s");
    std::puts("| cipher | one key | a key each 512 KiB | one block a thread | device copy |");
    std::puts("|---|--:|--:|--:|--:|");
    const MutableBytes data(first_.get(), size);
    for (const CipherSpec& spec : catalogue()) {
      const Bytes key = material(spec.info.key_size), iv = material(spec.info.block_size);
      const cuda::BlockCipher cipher(spec.info.name, key);
      const double one = rate(8 * size, [&] { cipher.ctr(iv, data, data, on_device); });
      const double many = rate(8 * size, [&] { slices(spec.info, data, on_device); });
      const double plain = rate(8 * size, [&] { plain_ctr(spec, key, data.data(), size); });
      const double copied = rate(8 * size, [&] { copy(second_.get(), first_.get()); });
      std::printf("| %s | %.0f | %.0f | %.0f | %.0f |\n", spec.info.name.data(), one, many, plain,
                  copied);
      check_peer(spec, key);
    }
  }

  void transfers() {
    u8 *const host = pinned_.bytes().data(), *const other = other_.bytes().data();
    const Stream up = new_stream(), down = new_stream();
    const double upload = rate(size, [&] { copy(first_.get(), host); });
    const double download = rate(size, [&] { copy(other, second_.get()); });
    const double both = rate(size, [&] {
      copy(first_.get(), host, up.get());
      copy(other, second_.get(), down.get());
    });
    std::printf("\nPinned copies, in GB/s: %.1f up, %.1f down, %.1f each way at once\n", upload,
                download, both);
    std::puts("\nCTR from host to host on 512 MiB, with a key each 512 KiB, in GB/s");
    std::puts(
        "| cipher | pinned | share of the two-way copy | pinned 1080p frame | pageable "
        "| pageable, 8 threads | CPU, 1 thread |\n|---|--:|--:|--:|--:|--:|--:|");
    for (const CipherInfo& cipher : ciphers()) {
      const MutableBytes frame = pinned_.bytes().first(frame_size);
      const double pinned = rate(size, [&] { slices(cipher, pinned_.bytes(), {}); });
      const double framed = rate(frame_size, [&] { slices(cipher, frame, {}); });
      const double pageable = rate(size, [&] { slices(cipher, pageable_, {}); });
      const double threaded = rate(size, [&] { slices(cipher, pageable_, {.threads = 8}); });
      const BlockCipher on_cpu(cipher.name, material(cipher.key_size));
      const double cpu =
          rate(frame_size, [&] { on_cpu.ctr(material(cipher.block_size), frame, frame); });
      std::printf("| %s | %.1f | %.0f%% | %.1f | %.1f | %.1f | %.1f |\n", cipher.name.data(),
                  pinned, 100 * pinned / both, framed, pageable, threaded, cpu);
    }
  }

  // As regions mode uses it: runs of 96 bytes, and a key for each 512 of them.
  void ff1() {
    constexpr size_t length = 96, per_key = 512 * length;
    std::puts(
        "\nFF1-PIPO from host to host, in MB/s\n| share of a 1080p frame | GPU | CPU, 1 thread |");
    std::puts("|---|--:|--:|");
    for (const size_t percent : {1u, 10u, 100u}) {
      const size_t keys = frame_size * percent / 100 / per_key;
      std::vector<cuda::Ff1Runs> all;
      for (size_t k = 0; k < keys; ++k) {
        const MutableBytes data = MutableBytes(pageable_).subspan(k * per_key, per_key);
        all.push_back({material(16), material(3), data, length, 0});
      }
      const double gpu =
          rate(keys * per_key, [&] { cuda::ff1_runs("pipo-128", Direction::encrypt, all); });
      const double cpu = rate(keys * per_key, [&] {
        for (const cuda::Ff1Runs& runs : all) {
          FF1(BlockCipher("pipo-128", runs.key), 256)
              .apply_runs(Direction::encrypt, runs.data, length, runs.tweak, 0);
        }
      });
      std::printf("| %zu%% | %.0f | %.0f |\n", percent, 1000 * gpu, 1000 * cpu);
    }
  }

  void drbg() {
    CtrDrbg generator("lea-256");
    const auto keystreams = [](Bytes keys, Bytes ivs, MutableBytes out, size_t each) {
      cuda::keystreams("lea-256", keys, ivs, out, each);
    };
    const double gpu = rate(size, [&] { generator.fill(pinned_.bytes(), keystreams); });
    const double cpu = rate(size, [&] { generator.fill(pinned_.bytes()); });
    std::printf("\nCTR_DRBG over lea-256 into pinned memory: %.1f GB/s; CPU, 1 thread: %.1f\n", gpu,
                cpu);
  }

  void search() {
    const KeySearch large{material(16), material(8), material(8), 0, u64{1} << 34};
    const KeySearch small{material(16), material(8), material(8), 0, u64{1} << 24};
    const double gpu = rate(large.end, [&] { (void)cuda::search_key(large); });
    const double cpu = rate(small.end, [&] { (void)search_key(small); });
    std::printf("Key search: %.1f billion keys a second; CPU, 1 thread: %.2f\n", gpu, cpu);
  }

 private:
  Bytes material(size_t bytes) const { return Bytes(material_).first(bytes); }

  void slices(const CipherInfo& cipher, MutableBytes data, const cuda::Memory& memory) const {
    const size_t count = ceil_div(data.size(), slice_size);
    cuda::ctr_slices(cipher.name, material(count * cipher.key_size),
                     material(count * cipher.block_size), data, data, slice_size, memory);
  }

  // The peer counts only if it does the same work: its keystream must cancel ours.
  void check_peer(const CipherSpec& spec, Bytes key) {
    const MutableBytes data(first_.get(), slice_size);
    cuda::keystreams(spec.info.name, key, Buffer(spec.info.block_size), data, slice_size,
                     on_device);
    plain_ctr(spec, key, data.data(), slice_size);
    Buffer left(slice_size, 1);
    check(cudaMemcpy(left.data(), data.data(), slice_size, cudaMemcpyDeviceToHost), "copy");
    if (left != Buffer(slice_size)) throw Error(Errc::self_test_failed, "the peer disagrees");
  }

  const Buffer material_ = Buffer(32 * size / slice_size, 0x3c);
  const cuda::PinnedBuffer pinned_{size}, other_{size};
  const DeviceMemory first_ = device_memory(size), second_ = device_memory(size);
  Buffer pageable_ = Buffer(size);
};

}  // namespace
}  // namespace pixveil::detail::gpu

int main() {
  try {
    std::printf("%s\n", pixveil::cuda::prepare("pipo-128").c_str());
    pixveil::detail::gpu::Benchmark benchmark;
    benchmark.kernels();
    benchmark.transfers();
    benchmark.ff1();
    benchmark.drbg();
    benchmark.search();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
