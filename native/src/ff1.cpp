#include <algorithm>

#include "checks.hpp"
#include "dispatch.hpp"
#include "ff1_shape.hpp"
#include "numerals.hpp"

namespace pixveil {
namespace {

using namespace detail;
using std::to_string;

constexpr u64 min_domain = 1'000'000;
constexpr size_t index_size = 4;

// FF1's round function on bytes: a CBC-MAC of P || Q, stretched to d bytes.
class RoundFunction {
 public:
  RoundFunction(const FF1::EncryptBlocks& encrypt, size_t block_size, u32 radix, size_t n, size_t b,
                Bytes tweak)
      : encrypt_(encrypt),
        block_size_(block_size),
        d_(ff1_output_size(b)),
        prefix_(block_size),
        stream_(ceil_div(d_, block_size) * block_size) {
    u8 header[ff1_header_size];
    ff1_header(header, radix, n, tweak.size());
    const u8 zeros[16] = {};
    const Bytes padding(zeros, ff1_padding(tweak.size(), b, block_size));
    for (const Bytes part : {Bytes(header), tweak, padding}) absorb(prefix_.span(), filled_, part);
  }

  // The result lasts until the next call.
  Bytes operator()(size_t round, Bytes half) {
    const MutableBytes stream = stream_.span(), mac = stream.first(block_size_);
    std::ranges::copy(prefix_.span(), mac.begin());
    size_t filled = filled_;
    const u8 round_number[] = {static_cast<u8>(round)};
    absorb(mac, filled, round_number);
    absorb(mac, filled, half);

    for (size_t j = 1; j * block_size_ < d_; ++j) {
      u8* const block = &stream[j * block_size_];
      store_big_endian(block, block_size_, j);
      for (size_t i = 0; i < block_size_; ++i) block[i] ^= mac[i];
    }
    if (d_ > block_size_) encrypt_(stream.subspan(block_size_));
    return stream.first(d_);
  }

 private:
  void absorb(MutableBytes mac, size_t& filled, Bytes bytes) const {
    for (const u8 byte : bytes) {
      mac[filled++] ^= byte;
      if (filled == block_size_) {
        encrypt_(mac);
        filled = 0;
      }
    }
  }

  const FF1::EncryptBlocks& encrypt_;
  const size_t block_size_, d_;
  Secret<u8> prefix_;  // the MAC of all that comes before the round number
  size_t filled_ = 0;  // bytes of its last block that are taken
  Secret<u8> stream_;
};

}  // namespace

FF1::FF1(EncryptBlocks encrypt, std::size_t block_size, std::uint32_t radix)
    : encrypt_(std::move(encrypt)), block_size_(block_size), radix_(radix) {
  if (block_size != 8 && block_size != 16) refuse("FF1 takes a block of 8 or 16 bytes");
  if (radix < 2 || radix > 65536) {
    refuse("FF1 takes a radix from 2 to 65536, not " + to_string(radix));
  }
}

FF1::FF1(const BlockCipher& cipher, std::uint32_t radix)
    : FF1([cipher](MutableBytes blocks) { cipher.encrypt_ecb(blocks, blocks); },
          cipher.info().block_size, radix) {
  keyed_ = cipher.keyed_;
}

void FF1::check_lengths(std::size_t numerals, std::size_t tweak_size) const {
  size_t least = 0;
  for (u64 domain = 1; domain < min_domain; domain *= radix_) ++least;
  if (numerals < least) {
    refuse("FF1 needs a million possible values: at least " + to_string(least) +
           " numerals at radix " + to_string(radix_) + ", not " + to_string(numerals));
  }
  if (numerals > UINT32_MAX || tweak_size > UINT32_MAX) {
    refuse("FF1 takes fewer than 2^32 numerals, and fewer than 2^32 bytes of tweak");
  }
}

void FF1::feistel(Direction direction, std::span<u16> numerals, Bytes tweak) const {
  const size_t n = numerals.size(), u = n / 2, v = n - u;
  const std::span<u16> halves[] = {numerals.first(u), numerals.subspan(u)};
  Radix radix(radix_, v);
  const size_t b = radix.byte_length(v);
  RoundFunction round_function(encrypt_, block_size_, radix_, n, b, tweak);
  Secret<u8> source(b);
  Secret<u16> offset(v);

  // The halves never change places: each round changes one of them, using the other.
  for (size_t step = 0; step < ff1_rounds; ++step) {
    const size_t round = direction == Direction::encrypt ? step : ff1_rounds - 1 - step;
    const std::span<u16> target = halves[round % 2], y = offset.span().first(target.size());
    radix.to_bytes(halves[1 - round % 2], source.span());
    radix.to_numerals(round_function(round, source.span()), y);
    if (direction == Direction::encrypt) {
      radix.add(target, y);
    } else {
      radix.subtract(target, y);
    }
  }
}

void FF1::apply(Direction direction, std::span<std::uint16_t> numerals, Bytes tweak) const {
  check_lengths(numerals.size(), tweak.size());
  if (std::ranges::any_of(numerals, [this](u16 numeral) { return numeral >= radix_; })) {
    refuse("numerals must be from 0 to " + to_string(radix_ - 1));
  }
  feistel(direction, numerals, tweak);
}

void FF1::apply_runs(Direction direction, MutableBytes data, std::size_t run_length, Bytes tweak,
                     std::uint32_t first_index) const {
  if (radix_ != 256) refuse("runs of bytes need radix 256, not " + to_string(radix_));
  check_lengths(run_length, tweak.size() + index_size);
  if (data.size() % run_length != 0) {
    refuse(to_string(data.size()) + " bytes are not whole runs of " + to_string(run_length));
  }
  const size_t count = data.size() / run_length;
  if (count > (u64{1} << 32) - first_index) refuse("run indices must be below 2^32");
  if (count == 0) return;

  if (keyed_ && run_length <= max_run_length) {
    keyed_->kernels.ff1_runs(
        keyed_->schedule, {data.data(), count, run_length, tweak.data(), tweak.size(), first_index,
                           direction == Direction::decrypt});
    return;
  }

  Secret<u8> run_tweak(tweak.size() + index_size);
  std::ranges::copy(tweak, run_tweak.data());
  Secret<u16> numerals(run_length);
  for (size_t k = 0; k < count; ++k) {
    const MutableBytes run = data.subspan(k * run_length, run_length);
    store_big_endian(&run_tweak[tweak.size()], index_size, first_index + k);
    std::ranges::copy(run, numerals.data());
    feistel(direction, numerals.span(), run_tweak.span());
    for (size_t i = 0; i < run_length; ++i) run[i] = static_cast<u8>(numerals[i]);
  }
}

}  // namespace pixveil
