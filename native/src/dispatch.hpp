// Picks kernels for a cipher and a backend name.
#pragma once

#include "catalogue.hpp"

namespace pixveil::detail {

// A backend can have several builds. The last one that the machine supports stands for it.
struct Build {
  std::string_view backend;
  const KernelTable* table;
  bool (*supported)();
};

// Slowest first.
std::span<const Build> builds();

// Throws Errc::self_test_failed unless every kernel agrees with the published vector and with the
// reference.
void self_test(const CipherSpec& spec, const Build& build);

// A cipher on a backend that has passed its self-test.
struct Engine {
  Engine(std::string_view cipher, std::string_view backend_name);

  const CipherSpec& spec;
  const Build& build;
  const Kernels& kernels;
};

struct KeyedCipher : Engine {
  KeyedCipher(const Engine& engine, Bytes key);
  KeyedCipher(const KeyedCipher&) = delete;
  KeyedCipher& operator=(const KeyedCipher&) = delete;
  ~KeyedCipher() { wipe(&schedule, sizeof schedule); }

  // In place, by whichever way is faster for the size.
  void encrypt_blocks(MutableBytes blocks) const;

  // Starts `skipped` blocks after `iv`.
  void ctr(const u8* iv, const u8* in, u8* out, size_t size, u64 skipped = 0) const noexcept;

  Schedule schedule;
};

}  // namespace pixveil::detail
