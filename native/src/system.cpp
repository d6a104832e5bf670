#include "system.hpp"

#ifdef _WIN32
#include <windows.h>
// This needs the types of windows.h.
#include <bcrypt.h>
#else
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>
#endif

#include <atomic>
#include <new>

#include "pixveil/ciphers.hpp"

namespace pixveil::detail {

u64 process_token() {
#ifdef _WIN32
  return GetCurrentProcessId();
#else
  // The id catches a fork that runs no handlers, and the count catches a descendant that is given
  // an ancestor's id.
  static std::atomic<u32> forks;
  static const int failed = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  if (failed) throw std::bad_alloc();
  return u64{forks} << 32 | static_cast<u32>(getpid());
#endif
}

std::vector<u8> system_entropy(size_t size) {
  std::vector<u8> bytes(size);
#ifdef _WIN32
  const bool failed = BCryptGenRandom(nullptr, bytes.data(), static_cast<ULONG>(size),
                                      BCRYPT_USE_SYSTEM_PREFERRED_RNG) != 0;
#else
  const bool failed = getentropy(bytes.data(), size) != 0;
#endif
  if (failed) throw Error(Errc::no_entropy, "the system's random generator failed");
  return bytes;
}

}  // namespace pixveil::detail
