#include "checks.hpp"
#include "dispatch.hpp"
#include "parallel.hpp"

namespace pixveil {
namespace {

using detail::bulk_unit;
using detail::refuse;
using detail::share_out;
using std::size_t;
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
  if (iv.size() != info().block_size) {
    refuse(std::string(info().name) + " takes an IV of " + to_string(info().block_size) +
           " bytes, not " + to_string(iv.size()));
  }
  check_output(in, out);
  if (detail::overlap(iv, out)) refuse("the output overlaps the IV");
  share_out(in.size(), bulk_unit, threads_, [&](size_t at, size_t size) {
    keyed_->ctr(iv.data(), in.data() + at, out.data() + at, size, at / iv.size());
  });
}

void ctr_slices(std::string_view name, Bytes keys, Bytes ivs, Bytes in, MutableBytes out,
                std::size_t slice_size, std::string_view backend, size_t threads) {
  const detail::Engine engine(name, backend);
  const size_t key_size = engine.spec.info.key_size, iv_size = engine.spec.info.block_size;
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
