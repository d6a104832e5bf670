// What only the mock can show: the plan, overlap, failures, device selection and fork.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "buffers.hpp"
#include "catalogue.hpp"
#include "mock_runtime.hpp"
#include "plan.hpp"

namespace pixveil::test {
namespace {

using namespace detail;
using namespace detail::gpu;

MockState& mock = *mock_state();
const CipherInfo& lea() { return find_cipher("lea-128").info; }

template <class Work>
bool unavailable(Work work) {
  return fails_with(Errc::backend_unavailable, work);
}

void check_plan() {
  for (int trial = 0; trial < 20'000; ++trial) {
    const size_t size = 1 + below(size_t{1} << below(36)), slice = 1 + size / 50 + below(size);
    const size_t max_size = 16 * (1 + size / 1000 + below(size / 8 + 1)),
                 max_slices = 1 + below(30);
    context = std::to_string(size) + " bytes in slices of " + std::to_string(slice);
    size_t at = 0;
    while (at < size) {
      const size_t span = span_at(at, size, slice, max_size, max_slices), into = at % slice;
      CHECK(span > 0 && span <= max_size && into % 16 == 0);
      const bool within_one = into + span <= slice;
      CHECK(within_one || (into == 0 && ceil_div(span, slice) <= max_slices));
      at += span;
    }
    CHECK(at == size);
    CHECK(chunk_size_for(size) % chunk_unit == 0 && chunk_size_for(size) <= max_chunk);
  }
}

// Each failure leaves the library able to start later.
void check_start() {
  context = "start";
  const cuda::BlockCipher cipher("lea-128", Buffer(16));
  CHECK(mock.calls == 0);
  const auto prepare = [] { cuda::prepare("lea-128"); };
  for (const long version : {0, 11080}) {
    mock.driver_version = version;
    mock.start_status = cudaErrorInsufficientDriver;
    CHECK(unavailable(prepare));
  }
  mock.start_status = cudaErrorNoDevice;
  CHECK(unavailable(prepare));
  mock.start_status = cudaSuccess;

  for (long allowed = 0; allowed < 8; ++allowed) {
    mock.allocations_left = allowed;
    CHECK(unavailable(prepare));
  }
  mock.allocations_left = 1000;

  mock.corrupt = true;
  Buffer data(16, 1);
  CHECK(fails_with(Errc::self_test_failed, [&] { cipher.ecb(Direction::encrypt, data, data); }));
  CHECK(data == Buffer(16, 1));
  mock.corrupt = false;
  CHECK(cuda::prepare("lea-128") == "mock GPU 0");
}

void check_overlap_and_batching() {
  Slices frame(lea(), 1920 * 1080 * 3, 512 << 10);
  frame.run(frame.data, frame.data);
  CHECK(frame.data == frame.expected && mock.most_busy_streams == 4 && mock.queued == 0);

  const Slices work(lea(), 25 * 4096, 4096);
  const OnDevice data(work.data, 0, cudaStreamLegacy);
  const long before = mock.launches;
  work.run(data.bytes(), data.bytes(), on_stream(cudaStreamLegacy));
  CHECK(mock.launches == before + 1 && mock.queued == 0 && data.download() == work.expected);
}

// With no memory for more buffers, threads take turns with the first set.
void check_scarce_memory() {
  Slices work(lea(), 2 << 20, 512 << 10);
  mock.allocations_left = 0;
  work.run(work.data, work.data, {.threads = 4});
  CHECK(work.data == work.expected);

  // A program that shares the runtime must not find our failure after a launch of its own.
  CHECK(unavailable([] { cuda::PinnedBuffer(16); }) && cudaGetLastError() == cudaSuccess);
  mock.allocations_left = 1000;
}

// Any kernel of the process can spoil the context, long after the self-test has passed.
void check_sticky_error() {
  mock.sticky = true;
  CHECK(unavailable([] { cuda::prepare("lea-128"); }));
  mock.sticky = false;
}

// Each call of the runtime fails in turn. The result is an error or right, and nothing stays
// queued.
template <class Attempt>
void fail_each_call(Attempt attempt) {
  const long start = mock.calls;
  CHECK(attempt());
  long errors = 0;
  for (long call = mock.calls - start; call > 0; --call) {
    mock.failing_call = mock.calls + call;
    errors += unavailable([&] { CHECK(attempt()); });
    CHECK(mock.queued == 0);
  }
  mock.failing_call = -1;
  CHECK(errors >= 5 && attempt());
}

void check_failures() {
  const Slices work(lea(), 5 * min_chunk, min_chunk);
  const cuda::PinnedBuffer pinned(work.data.size());
  Buffer pageable(work.data.size());
  for (const MutableBytes out : {pinned.bytes(), MutableBytes(pageable)}) {
    fail_each_call([&] {
      std::ranges::fill(out, 0);
      work.run(work.data, out);
      return std::ranges::equal(out, work.expected);
    });
  }

  const Slices many(lea(), 6400, 64);
  const OnDevice data(many.data, 0, cudaStreamLegacy);
  fail_each_call([&] {
    many.run(data.bytes(), data.bytes(), {.on_device = true});
    return true;
  });

  RunsOfKeys runs(find_cipher("pipo-128").info);
  runs.add(96, 5, 3, 0);
  cuda::prepare("pipo-128");
  mock.corrupt = true;
  CHECK(fails_with(Errc::self_test_failed, [&] { (void)runs.agrees(Direction::encrypt); }));
  mock.corrupt = false;
  runs.check();
  fail_each_call([&] { return runs.agrees(Direction::encrypt); });
}

void check_devices() {
  Slices work(lea(), 2 << 20, 512 << 10);
  const OnDevice on_first(work.data, 0, cudaStreamLegacy);
  CHECK(!cudaSetDevice(1));
  const Stream stream = new_stream();
  const OnDevice on_second(work.data, 0, stream.get());

  // Helper threads use the caller's device.
  Buffer out(work.data.size());
  work.run(work.data, out, {.threads = 4});
  CHECK(out == work.expected && cuda::prepare("lea-128") == "mock GPU 1");

  CHECK(!cudaSetDevice(0));
  work.run(on_second.bytes(), on_second.bytes(), on_stream(stream.get()));
  CHECK(current_device() == 0);

  const auto refused = [&](Bytes in, MutableBytes to) {
    return fails_with(Errc::bad_argument, [&] { work.run(in, to, {.on_device = true}); });
  };
  CHECK(refused(on_first.bytes(), on_second.bytes()) && refused(work.data, on_first.bytes()));
  CHECK(refused(out, out));
  CHECK(on_first.download() == work.data);
  const DeviceScope scope(1);
  CHECK(on_second.download() == work.expected);
}

// CuPy names the stream of the caller's device, whichever device holds the array.
void check_stream_of_another_device() {
  const Slices work(lea(), 5000, 1000);
  const Stream own = new_stream();
  for (const cudaStream_t stream : {own.get(), cudaStreamLegacy, cudaStreamPerThread}) {
    CHECK(!cudaSetDevice(1));
    const OnDevice data(Buffer(work.data.size()), 0, cudaStreamLegacy);
    CHECK(!cudaDeviceSynchronize() && !cudaSetDevice(0));
    pixveil::mock::queue_work(stream, [&] { std::ranges::copy(work.data, data.bytes().begin()); });
    work.run(data.bytes(), data.bytes(), on_stream(stream));
    const DeviceScope scope(1);
    CHECK(mock.queued == 0 && data.download() == work.expected);
  }
}

void check_fork() {
  Slices work(lea(), 1000, 100);
  auto pinned = std::make_unique<cuda::PinnedBuffer>(16);
  const pid_t child = fork();
  if (child == 0) {
    pinned.reset();
    _exit(unavailable([&] { work.run(work.data, work.data); }) ? 0 : 1);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  work.run(work.data, work.data);
  CHECK(work.data == work.expected);
}

}  // namespace
}  // namespace pixveil::test

int main() {
  using namespace pixveil::test;
  check_plan();
  check_start();
  check_scarce_memory();
  check_overlap_and_batching();
  check_failures();
  check_sticky_error();
  check_devices();
  check_stream_of_another_device();
  check_fork();
}
