#include "dispatch.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <new>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "checks.hpp"

namespace pixveil {
namespace detail {
namespace {

constexpr std::string_view known_backends[] = {"portable", "avx2", "avx512", "neon", "cuda"};

#ifdef __x86_64__
struct Cpu {
  bool avx2 = false, avx512 = false, gfni = false;
};

Cpu detect_cpu() {
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_AVX)) return {};
  // XCR0 tells which registers the operating system saves. CPUID alone does not.
  unsigned saved;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  constexpr unsigned ymm_state = 0x06, zmm_state = 0xe6;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return {};

  Cpu cpu;
  cpu.avx2 = (saved & ymm_state) == ymm_state && (b & bit_AVX2);
  cpu.avx512 =
      cpu.avx2 && (saved & zmm_state) == zmm_state && (b & bit_AVX512F) && (b & bit_AVX512BW);
  cpu.gfni = (c & bit_GFNI) && (c & bit_AVX512VBMI2);
  return cpu;
}

const Cpu& cpu() {
  static const Cpu detected = detect_cpu();
  return detected;
}
#endif

constexpr Build all_builds[] = {
    {"portable", &portable_kernels, [] { return true; }},
#ifdef __x86_64__
    {"avx2", &avx2_kernels, [] { return cpu().avx2; }},
    {"avx512", &avx512_kernels, [] { return cpu().avx512; }},
    {"avx512", &avx512_gfni_kernels, [] { return cpu().avx512 && cpu().gfni; }},
#elif defined(__aarch64__)
    {"neon", &neon_kernels, [] { return true; }},
#endif
};

const Build& find_build(std::string_view backend) {
  for (size_t i = std::size(all_builds); i-- > 0;) {
    const Build& build = all_builds[i];
    if ((backend == "auto" || backend == build.backend) && build.supported()) return build;
  }
  const std::string name(backend);
  if (std::count(std::begin(known_backends), std::end(known_backends), backend) == 0) {
    throw Error(Errc::bad_argument, "there is no backend named '" + name + "'");
  }
  throw Error(Errc::backend_unavailable, "the " + name + " backend is not available here");
}

// Threads that race here both run the test, which is harmless, and needs no lock for fork to copy.
void self_test_once(const CipherSpec& spec, const Build& build) {
  static std::atomic<u64> passed[std::size(all_builds)];
  std::atomic<u64>& ciphers_passed = passed[&build - all_builds];
  const u64 bit = u64{1} << (&spec - catalogue().data());
  if (ciphers_passed.load() & bit) return;
  self_test(spec, build);
  ciphers_passed |= bit;
}

// Below this, bulk_ctr does not repay its set-up.
constexpr size_t min_bulk_size = 64 << 10;

// The two CTR kernels give the same bytes. Which is faster turns on how a processor's loads and
// stores keep up with its logic, and CPUID does not tell, so they race on public data.
bool bulk_wins_race(const Engine& engine) noexcept {
  using Clock = std::chrono::steady_clock;
  constexpr size_t size = 256 << 10, heats = 10;
  const std::unique_ptr<u8[]> data(new (std::nothrow) u8[2 * size]());
  if (!data) return false;
  Schedule schedule;
  engine.spec.expand_key(engine.spec.known_answer.key, schedule);
  const decltype(Kernels::ctr) rivals[] = {engine.kernels.ctr, engine.kernels.bulk_ctr};
  Clock::duration best[] = {Clock::duration::max(), Clock::duration::max()};
  for (size_t run = 0; run < 2 * heats; ++run) {
    const Clock::time_point start = Clock::now();
    rivals[run % 2](schedule, &data[0], &data[0], &data[size], size);
    best[run % 2] = std::min(best[run % 2], Clock::now() - start);
  }
  return best[1] < best[0];
}

// Only PIPO has a second kernel, so one result serves a build.
bool prefers_bulk(const Engine& engine) noexcept {
  // On these it leads by a quarter or more, and a race on a busy machine could only get it wrong.
  if (engine.build.backend == "portable" || engine.build.backend == "avx2") return true;
  enum class Winner { unknown, plain, bulk };
  static std::atomic<Winner> winners[std::size(all_builds)];
  std::atomic<Winner>& winner = winners[&engine.build - all_builds];
  if (winner == Winner::unknown) winner = bulk_wins_race(engine) ? Winner::bulk : Winner::plain;
  return winner == Winner::bulk;
}

}  // namespace

std::span<const Build> builds() { return all_builds; }

Engine::Engine(std::string_view cipher, std::string_view backend_name)
    : spec(find_cipher(cipher)),
      build(find_build(backend_name)),
      kernels(build.table->*spec.family) {
  self_test_once(spec, build);
}

KeyedCipher::KeyedCipher(const Engine& engine, Bytes key) : Engine(engine) {
  check_key(spec.info, key);
  spec.expand_key(key, schedule);
}

void KeyedCipher::encrypt_blocks(MutableBytes blocks) const {
  const size_t size = spec.info.block_size;
  if (blocks.size() > 3 * size) {
    return kernels.encrypt_ecb(schedule, blocks.data(), blocks.data(), blocks.size());
  }
  for (size_t at = 0; at < blocks.size(); at += size) spec.encrypt_block(schedule, &blocks[at]);
}

void KeyedCipher::ctr(const u8* iv, const u8* in, u8* out, size_t size,
                      u64 skipped) const noexcept {
  const size_t block_size = spec.info.block_size;
  u8 counter[max_block_size];
  std::memcpy(counter, iv, block_size);
  if (skipped != 0) advance_counter(counter, block_size, skipped);
  size_t done = 0;
  if (kernels.bulk_ctr && size >= min_bulk_size && prefers_bulk(*this)) {
    done = size - size % bulk_unit;
    kernels.bulk_ctr(schedule, counter, in, out, done);
    advance_counter(counter, block_size, done / block_size);
  }
  if (done < size) kernels.ctr(schedule, counter, in + done, out + done, size - done);
  wipe(counter, sizeof counter);
}

}  // namespace detail

std::vector<std::string_view> backends() {
  std::vector<std::string_view> names;
  for (const detail::Build& build : detail::builds()) {
    if (build.supported() && (names.empty() || names.back() != build.backend)) {
      names.push_back(build.backend);
    }
  }
  return names;
}

std::string_view resolve_backend(std::string_view backend) {
  return detail::find_build(backend).backend;
}

}  // namespace pixveil
