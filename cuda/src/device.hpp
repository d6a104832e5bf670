#pragma once

#include <atomic>

#include "ff1_runner.hpp"
#include "transfer.hpp"

namespace pixveil::detail::gpu {

// What the process keeps for one GPU. It is never destroyed, since the runtime may unload first.
class Device {
 public:
  // The calling thread's device, once the cipher has passed its self-test there.
  static Device& ready_for(const CipherSpec& spec);

  // Throws if the context is lost. After a fault in any kernel of the process, it stays so.
  void check_context() const;

  const std::string name;
  Transfers transfers;
  Ff1Runner ff1;

 private:
  explicit Device(int number);
  void self_test(const CipherSpec& spec);

  const Stream idle_ = new_stream();  // never given work
  std::atomic<u64> passed_ = 0;       // a bit for each cipher
};

}  // namespace pixveil::detail::gpu
