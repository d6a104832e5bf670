#include "checks.hpp"
#include "dispatch.hpp"

namespace pixveil {
namespace {

using detail::refuse;
using std::to_string;

void check_output(Bytes in, Bytes out) {
  if (out.size() != in.size()) {
    refuse("the output has " + to_string(out.size()) + " bytes and the data " +
           to_string(in.size()));
  }
  if (in.data() != out.data() && detail::overlap(in, out)) {
    refuse("the output overlaps the data without being the same buffer");
  }
}

void check_ecb(const CipherInfo& info, Bytes in, Bytes out) {
  if (in.size() % info.block_size != 0) {
    refuse("ECB takes whole blocks of " + to_string(info.block_size) + " bytes, not " +
           to_string(in.size()) + " bytes");
  }
  check_output(in, out);
}

}  // namespace

BlockCipher::BlockCipher(std::string_view name, Bytes key, std::string_view backend)
    : keyed_(std::make_shared<detail::KeyedCipher>(detail::Engine(name, backend), key)) {}

const CipherInfo& BlockCipher::info() const noexcept { return keyed_->spec.info; }

std::string_view BlockCipher::backend() const noexcept { return keyed_->build.backend; }

void BlockCipher::encrypt_ecb(Bytes in, MutableBytes out) const {
  check_ecb(info(), in, out);
  keyed_->kernels.encrypt_ecb(keyed_->schedule, in.data(), out.data(), in.size());
}

void BlockCipher::decrypt_ecb(Bytes in, MutableBytes out) const {
  check_ecb(info(), in, out);
  keyed_->kernels.decrypt_ecb(keyed_->schedule, in.data(), out.data(), in.size());
}

void BlockCipher::ctr(Bytes iv, Bytes in, MutableBytes out) const {
  if (iv.size() != info().block_size) {
    refuse(std::string(info().name) + " takes an IV of " + to_string(info().block_size) +
           " bytes, not " + to_string(iv.size()));
  }
  check_output(in, out);
  keyed_->kernels.ctr(keyed_->schedule, iv.data(), in.data(), out.data(), in.size());
}

void ctr_slices(std::string_view name, Bytes keys, Bytes ivs, Bytes in, MutableBytes out,
                std::size_t slice_size, std::string_view backend) {
  const detail::Engine engine(name, backend);
  const auto [_, key_size, iv_size] = engine.spec.info;
  if (slice_size == 0) refuse("a slice must have at least one byte");
  const std::size_t slices = detail::ceil_div(in.size(), slice_size);
  if (keys.size() != slices * key_size) {
    throw Error(Errc::bad_key, to_string(slices) + " slices take " + to_string(slices * key_size) +
                                   " bytes of keys, not " + to_string(keys.size()));
  }
  if (ivs.size() != slices * iv_size) {
    refuse(to_string(slices) + " slices take " + to_string(slices * iv_size) +
           " bytes of IVs, not " + to_string(ivs.size()));
  }
  check_output(in, out);
  if (detail::overlap(keys, out) || detail::overlap(ivs, out)) {
    refuse("the output overlaps the keys or the IVs");
  }

  for (std::size_t k = 0; k < slices; ++k) {
    const detail::KeyedCipher keyed(engine, keys.subspan(k * key_size, key_size));
    const std::size_t at = k * slice_size;
    engine.kernels.ctr(keyed.schedule, &ivs[k * iv_size], &in[at], &out[at],
                       detail::smaller(slice_size, in.size() - at));
  }
}

}  // namespace pixveil
