#include "transfer.hpp"

#include "parallel.hpp"
#include "plan.hpp"

namespace pixveil::detail::gpu {
namespace {

constexpr size_t max_conveyors = 8;

bool is_pinned(const u8* bytes, size_t size) {
  return bytes && attributes_of(bytes).type == cudaMemoryTypeHost &&
         attributes_of(bytes + size - 1).type == cudaMemoryTypeHost;
}

// Carries one chunk at a time. Its stream orders the chunk's copies and kernels, and finish() comes
// before the next start(), so no buffer is touched while the GPU may use it.
class Lane {
 public:
  void start(const Job& job, size_t at, size_t size, bool pinned_in, bool pinned_out) {
    busy_ = true;
    u8 *const device = device_.get(), *const staging = staging_.get();
    cudaStream_t stream = stream_.get();
    secret_size_ = job.in ? 0 : size;
    if (job.in) {
      if (!pinned_in) std::memcpy(staging, job.in + at, size);
      check(cudaMemcpyAsync(device, pinned_in ? job.in + at : staging, size, cudaMemcpyHostToDevice,
                            stream),
            "copy to the GPU");
    } else {
      check(cudaMemsetAsync(device, 0, size, stream), "clear GPU memory");
    }
    launch(job, at, size, device, device, stream);
    check(cudaMemcpyAsync(pinned_out ? job.out + at : staging, device, size, cudaMemcpyDeviceToHost,
                          stream),
          "copy from the GPU");
    if (!job.in) check(cudaMemsetAsync(device, 0, size, stream), "clear GPU memory");
    if (!pinned_out) owed_ = {job.out + at, size};
  }

  void finish() {
    if (!busy_) return;
    check(cudaStreamSynchronize(stream_.get()), "finish its work");
    if (!owed_.empty()) std::memcpy(owed_.data(), staging_.get(), owed_.size());
    if (!owed_.empty()) wipe(staging_.get(), secret_size_);
    busy_ = false;
    owed_ = {};
  }

  // After a failure. The caller's memory may go once it has the error, so the stream must be idle.
  void abandon() noexcept {
    if (!busy_) return;
    cudaMemsetAsync(device_.get(), 0, max_chunk, stream_.get());
    cudaStreamSynchronize(stream_.get());
    wipe(staging_.get(), max_chunk);
    busy_ = false;
    owed_ = {};
  }

 private:
  Stream stream_ = new_stream();
  DeviceMemory device_ = device_memory(max_chunk);
  PinnedMemory staging_ = pinned_memory(max_chunk);
  bool busy_ = false;
  MutableBytes owed_;       // where the staged result goes
  size_t secret_size_ = 0;  // bytes of bare keystream
};

}  // namespace

// One thread's lanes: one each for the upload, the kernel and the download, and one being filled.
class Conveyor {
 public:
  void run(const Job& job, size_t at, size_t size, bool pinned_in, bool pinned_out) {
    const size_t end = at + size, chunk = chunk_size_for(size), count = std::size(lanes_);
    size_t turn = 0;
    try {
      for (size_t part = 0; at < end; at += part) {
        Lane& lane = lanes_[turn++ % count];
        part = span_at(at, end, job.slice_size, chunk, SIZE_MAX);
        lane.finish();
        lane.start(job, at, part, pinned_in, pinned_out);
      }
      for (size_t k = 0; k < count; ++k) lanes_[(turn + k) % count].finish();
    } catch (...) {
      for (Lane& lane : lanes_) lane.abandon();
      throw;
    }
  }

 private:
  Lane lanes_[4];
};

Transfers::Transfers(int device) : device_(device) { idle_.reserve(max_conveyors); }

Transfers::~Transfers() = default;

void Transfers::run(const Job& job, size_t threads) {
  const bool pinned_in = is_pinned(job.in, job.size), pinned_out = is_pinned(job.out, job.size);
  // More threads help only with the copies into and out of pinned memory.
  if (pinned_out && (pinned_in || !job.in)) threads = 1;
  std::exception_ptr failure;
  const size_t unit = job.slice_size < job.size ? job.slice_size : chunk_unit;
  share_out(job.size, unit, smaller(threads, max_conveyors), [&](size_t at, size_t size) {
    try {
      run_part(job, at, size, pinned_in, pinned_out);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void Transfers::run_part(const Job& job, size_t at, size_t size, bool pinned_in, bool pinned_out) {
  // Only a helper thread can differ. Putting its device back would start a context on that one.
  if (current_device() != device_) check(cudaSetDevice(device_), "select a device");
  const auto give_back = [this](Conveyor* used) {
    const std::lock_guard lock(mutex_);
    idle_.emplace_back(used);
    returned_.notify_one();
  };
  const std::unique_ptr<Conveyor, decltype(give_back)> conveyor(borrow().release(), give_back);
  conveyor->run(job, at, size, pinned_in, pinned_out);
}

std::unique_ptr<Conveyor> Transfers::borrow() {
  std::unique_lock lock(mutex_);
  if (idle_.empty() && made_ < max_conveyors) {
    try {
      idle_.push_back(std::make_unique<Conveyor>());
      ++made_;
    } catch (const Error&) {
      if (made_ == 0) throw;
    }
  }
  returned_.wait(lock, [this] { return !idle_.empty(); });
  std::unique_ptr<Conveyor> conveyor = std::move(idle_.back());
  idle_.pop_back();
  return conveyor;
}

}  // namespace pixveil::detail::gpu
