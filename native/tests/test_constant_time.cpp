// Under valgrind, with keys, IVs, tweaks and data marked undefined, a branch or an address that
// depends on one of them is an error. Valgrind has no AVX-512, and hides it from CPUID.
#include <valgrind/memcheck.h>

#include "check.hpp"
#include "dispatch.hpp"
#include "pixveil/drbg.hpp"

namespace pixveil {
namespace {

std::vector<std::uint8_t> secret(std::size_t size) {
  std::vector<std::uint8_t> bytes(size, 0x5a);
  VALGRIND_MAKE_MEM_UNDEFINED(bytes.data(), size);
  return bytes;
}

void use_secrets(const CipherInfo& info, std::string_view backend) {
  const BlockCipher cipher(info.name, secret(info.key_size), backend);
  auto data = secret(601 * info.block_size);
  cipher.encrypt_ecb(data, data);
  cipher.decrypt_ecb(data, data);
  cipher.ctr(secret(info.block_size), data, data);

  // Directly, since the library takes this kernel only if it wins a race.
  const detail::KeyedCipher keyed({info.name, backend}, secret(info.key_size));
  if (const auto bulk_ctr = keyed.kernels.bulk_ctr) {
    auto bulk = secret(2 * detail::bulk_unit);
    bulk_ctr(keyed.schedule, secret(info.block_size).data(), bulk.data(), bulk.data(), bulk.size());
  }

  CtrDrbg drbg(info.name, {.entropy = secret}, backend);
  drbg.generate(MutableBytes(data).first(1000), secret(5));
  drbg.reseed();

  const FF1 ff1(cipher, 256);
  for (const Direction direction : {Direction::encrypt, Direction::decrypt}) {
    auto pixels = secret(70 * 96);
    ff1.apply_runs(direction, pixels, 96, secret(3), 0);
    for (const std::size_t length : {3u, 4u, 17u, 191u, 5000u}) {
      auto run = secret(length);
      ff1.apply_runs(direction, run, length, secret(3), 70);
    }
  }
}

void look_up_a_secret() {
  static volatile std::uint8_t table[256];
  table[0] = table[secret(1)[0]];
}

}  // namespace
}  // namespace pixveil

int main() {
  using namespace pixveil;
  CHECK(RUNNING_ON_VALGRIND != 0);
  for (const CipherInfo& info : ciphers()) {
    for (const std::string_view backend : backends()) {
      test::context = std::string(info.name) + " on " + std::string(backend);
      use_secrets(info, backend);
      CHECK(VALGRIND_COUNT_ERRORS == 0);
    }
  }
  std::fputs("One planted error follows, to check the check.\n", stderr);
  look_up_a_secret();
  CHECK(VALGRIND_COUNT_ERRORS != 0);
}
