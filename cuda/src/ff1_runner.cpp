#include "ff1_runner.hpp"

#include <algorithm>

#include "checks.hpp"
#include "entry_points.hpp"
#include "kernels/ff1.hpp"

namespace pixveil::detail::gpu {
namespace {

constexpr size_t min_run_length = 3;  // for a million possible values

// Memory holds the tiles, then the data. The device has the scratch after them.
constexpr size_t max_tiles = 256, tiles_size = max_tiles * sizeof(Ff1Tile);
constexpr size_t max_data = 8 << 20;  // a whole 1080p frame, and the most scratch too
static_assert(max_run_length * tile_runs <= max_data);

// All of a tile that the runs of one key share.
struct Keyed {
  Keyed(const CipherSpec& spec, const cuda::Ff1Runs& runs) {
    spec.expand_key(runs.key, schedule);
    const size_t tweak_size = runs.tweak.size() + ff1_index_size, length = runs.run_length;
    u8 header[ff1_header_size];
    ff1_header(header, 256, length, tweak_size);
    for (const Bytes part : {Bytes(header), runs.tweak}) {
      for (const u8 byte : part) {
        mac[tile.filled] ^= byte;
        tile.filled = (tile.filled + 1) % sizeof mac;
        if (tile.filled == 0) spec.encrypt_block(schedule, mac);
      }
    }
    std::ranges::transform(mac, tile.mac, [](u8 byte) { return repeat<8>(byte); });
    std::copy_n(schedule.keys, 8 * (schedule.rounds + 1), tile.keys);
    tile.length = static_cast<u32>(length);
    tile.padding = static_cast<u32>(ff1_padding(tweak_size, length - length / 2, sizeof mac));
    tile.cipher_rounds = static_cast<u32>(schedule.rounds);
  }
  ~Keyed() { wipe(this, sizeof *this); }

  Ff1Tile tile{};
  Schedule schedule;
  u8 mac[8] = {};
};

}  // namespace

// Gathers tiles, and takes them through the GPU with one upload, launch and download.
class Ff1Runner::Pass {
 public:
  Pass(const Ff1Runner& owner, Direction direction)
      : stream_(owner.stream_.get()),
        device_(owner.device_.get()),
        staging_(owner.staging_.get()),
        decrypt_(direction == Direction::decrypt) {}

  // After a failure, the stream must be idle before the buffers are used again.
  ~Pass() {
    if (targets_.empty()) return;
    cudaMemsetAsync(device_, 0, tiles_size, stream_);
    cudaStreamSynchronize(stream_);
    wipe(staging_, tiles_size);
  }

  void add(const Ff1Tile& shared, MutableBytes data, u32 first_index) {
    const size_t words = size_t{shared.length} * block_threads;
    if (targets_.size() == max_tiles || (scratch_words_ + words) * sizeof(u32) > max_data) finish();
    targets_.push_back(data);
    Ff1Tile& tile = reinterpret_cast<Ff1Tile*>(staging_)[targets_.size() - 1] = shared;
    tile.data_at = static_cast<u32>(size_);
    tile.scratch_at = static_cast<u32>(scratch_words_);
    tile.count = static_cast<u32>(data.size() / shared.length);
    tile.first_index = first_index;
    std::ranges::copy(data, staging_ + tiles_size + size_);
    size_ += data.size();
    scratch_words_ += words;
  }

  void finish() {
    if (targets_.empty()) return;
    u8 *const data = device_ + tiles_size, *result = staging_ + tiles_size;
    check(cudaMemcpyAsync(device_, staging_, tiles_size + size_, cudaMemcpyHostToDevice, stream_),
          "copy to the GPU");
    Ff1Launch launch{reinterpret_cast<const Ff1Tile*>(device_), data,
                     reinterpret_cast<u32*>(data + max_data), decrypt_};
    void* arguments[] = {&launch};
    check(cudaLaunchKernel(ff1_kernel(), dim3(static_cast<u32>(targets_.size())),
                           dim3(block_threads), arguments, 0, stream_),
          "launch a kernel");
    check(cudaMemcpyAsync(result, data, size_, cudaMemcpyDeviceToHost, stream_),
          "copy from the GPU");
    check(cudaMemsetAsync(device_, 0, tiles_size, stream_), "clear GPU memory");
    check(cudaStreamSynchronize(stream_), "finish its work");
    wipe(staging_, targets_.size() * sizeof(Ff1Tile));
    for (const MutableBytes target : targets_) {
      std::copy_n(result, target.size(), target.begin());
      result += target.size();
    }
    targets_.clear();
    size_ = scratch_words_ = 0;
  }

 private:
  const cudaStream_t stream_;
  u8 *const device_, *const staging_;
  const bool decrypt_;
  std::vector<MutableBytes> targets_;  // where each tile's result goes
  size_t size_ = 0, scratch_words_ = 0;
};

void check_runs(const CipherSpec& spec, std::span<const cuda::Ff1Runs> all) {
  using std::to_string;
  if (!cuda::has_ff1_kernel(spec.info.name, min_run_length)) {
    refuse(std::string(spec.info.name) + " has no CUDA kernel for FF1");
  }
  for (const auto& [key, tweak, data, length, first_index] : all) {
    check_key(spec.info, key);
    if (!cuda::has_ff1_kernel(spec.info.name, length)) {
      refuse("runs on the GPU have " + to_string(min_run_length) + " to " +
             to_string(max_run_length) + " bytes, not " + to_string(length));
    }
    if (data.size() % length != 0) {
      refuse(to_string(data.size()) + " bytes are not whole runs of " + to_string(length));
    }
    if (u64{tweak.size() + ff1_index_size} >> 32 != 0) refuse("the tweak is too long");
    if (data.size() / length > (u64{1} << 32) - first_index)
      refuse("run indices must be below 2^32");
    if (overlap(data, tweak) || overlap(data, key))
      refuse("the tweak or the key overlaps the data");
  }
}

void Ff1Runner::run(const CipherSpec& spec, Direction direction,
                    std::span<const cuda::Ff1Runs> all) {
  const std::lock_guard lock(mutex_);
  if (!stream_) stream_ = new_stream();
  if (!device_) device_ = device_memory(tiles_size + 2 * max_data);
  if (!staging_) {
    staging_ = pinned_memory(tiles_size + max_data);
    std::memset(staging_.get(), 0, tiles_size);
  }
  const u64 bit = u64{1} << (&spec - catalogue().data());
  if (!(passed_ & bit)) self_test(spec);
  passed_ |= bit;
  transform(spec, direction, all);
}

void Ff1Runner::transform(const CipherSpec& spec, Direction direction,
                          std::span<const cuda::Ff1Runs> all) {
  Pass pass(*this, direction);
  for (const cuda::Ff1Runs& runs : all) {
    const Keyed keyed(spec, runs);
    const size_t tile_size = tile_runs * runs.run_length;
    for (size_t at = 0; at < runs.data.size(); at += tile_size) {
      pass.add(keyed.tile, runs.data.subspan(at, smaller(tile_size, runs.data.size() - at)),
               static_cast<u32>(runs.first_index + at / runs.run_length));
    }
  }
  pass.finish();
}

// Against the CPU: two tiles, a thread with fewer than four runs, unequal halves, an index's carry.
void Ff1Runner::self_test(const CipherSpec& spec) {
  constexpr size_t length = 21;
  constexpr u32 first_index = 0xffff00;
  const auto& [key, tweak, _] = spec.known_answer;
  std::vector<u8> data((tile_runs + 7) * length);
  for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<u8>(i * i >> 3 ^ i >> 8);
  std::vector<u8> expected = data;
  const FF1 on_cpu(BlockCipher(spec.info.name, key), 256);
  const cuda::Ff1Runs runs[] = {{key, tweak, data, length, first_index}};
  for (const Direction direction : {Direction::encrypt, Direction::decrypt}) {
    on_cpu.apply_runs(direction, expected, length, tweak, first_index);
    transform(spec, direction, runs);
    if (data != expected) {
      throw Error(Errc::self_test_failed,
                  "FF1 over " + std::string(spec.info.name) + " failed its self-test on the GPU");
    }
  }
}

}  // namespace pixveil::detail::gpu

bool pixveil::cuda::has_ff1_kernel(std::string_view name, std::size_t run_length) {
  return name.starts_with("pipo-") && run_length >= detail::gpu::min_run_length &&
         run_length <= detail::max_run_length;
}
