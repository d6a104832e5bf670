// Crypto++'s CTR behind a C function, so that the benchmark can time it in turn with ours.
#include <cryptopp/cham.h>
#include <cryptopp/hight.h>
#include <cryptopp/lea.h>
#include <cryptopp/modes.h>

#include <string_view>

namespace {

// Keyed once, as ours is.
template <class Cipher>
void ctr(const unsigned char* in, unsigned char* out, std::size_t size) {
  static const unsigned char key[16] = {1}, iv[16] = {2};
  static typename CryptoPP::CTR_Mode<Cipher>::Encryption mode(key, sizeof key, iv);
  mode.ProcessData(out, in, size);
}

}  // namespace

extern "C" int peer_version() { return CryptoPP::LibraryVersion(); }

extern "C" void peer_ctr(const char* cipher, const unsigned char* in, unsigned char* out,
                         std::size_t size) {
  const std::string_view name = cipher;
  if (name == "lea-128") return ctr<CryptoPP::LEA>(in, out, size);
  if (name == "hight") return ctr<CryptoPP::HIGHT>(in, out, size);
  if (name == "cham-64-128") return ctr<CryptoPP::CHAM64>(in, out, size);
  if (name == "cham-128-128") return ctr<CryptoPP::CHAM128>(in, out, size);
  std::abort();
}
