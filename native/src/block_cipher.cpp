#include "checks.hpp"
#include "dispatch.hpp"
#include "parallel.hpp"

namespace pixveil {
namespace {

using detail::bulk_unit;
using detail::check_ecb;
using detail::refuse;
using detail::share_out;
using std::size_t;

size_t checked_threads(size_t threads) {
  if (threads == 0) refuse("threads must be at least 1");
  return threads;
}

}  // namespace

BlockCipher::BlockCipher(std::string_view name, Bytes key, std::string_view backend, size_t threads)
    : keyed_(std::make_shared<detail::KeyedCipher>(detail::Engine(name, backend), key)),
      threads_(checked_threads(threads)) {}

const CipherInfo& BlockCipher::info() const noexcept { return keyed_->spec.info; }

std::string_view BlockCipher::backend() const noexcept { return keyed_->build.backend; }

void BlockCipher::encrypt_ecb(Bytes in, MutableBytes out) const {
  check_ecb(info(), in, out);
  share_out(in.size(), bulk_unit, threads_, [&](size_t at, size_t size) {
    keyed_->kernels.encrypt_ecb(keyed_->schedule, in.data() + at, out.data() + at, size);
  });
}

void BlockCipher::decrypt_ecb(Bytes in, MutableBytes out) const {
  check_ecb(info(), in, out);
  share_out(in.size(), bulk_unit, threads_, [&](size_t at, size_t size) {
    keyed_->kernels.decrypt_ecb(keyed_->schedule, in.data() + at, out.data() + at, size);
  });
}

void BlockCipher::ctr(Bytes iv, Bytes in, MutableBytes out) const {
  detail::check_ctr(info(), iv, in, out);
  share_out(in.size(), bulk_unit, threads_, [&](size_t at, size_t size) {
    keyed_->ctr(iv.data(), in.data() + at, out.data() + at, size, at / iv.size());
  });
}

void ctr_slices(std::string_view name, Bytes keys, Bytes ivs, Bytes in, MutableBytes out,
                std::size_t slice_size, std::string_view backend, size_t threads) {
  const detail::Engine engine(name, backend);
  const size_t key_size = engine.spec.info.key_size, iv_size = engine.spec.info.block_size;
  detail::check_slices(engine.spec.info, keys, ivs, in, out, slice_size);
  share_out(in.size(), slice_size, checked_threads(threads), [&](size_t first, size_t size) {
    for (size_t k = first / slice_size; size > 0; ++k) {
      const detail::KeyedCipher keyed(engine, keys.subspan(k * key_size, key_size));
      const size_t at = k * slice_size, part = detail::smaller(slice_size, size);
      keyed.ctr(&ivs[k * iv_size], &in[at], &out[at], part);
      size -= part;
    }
  });
}

}  // namespace pixveil
