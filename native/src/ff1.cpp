#include <algorithm>
#include <limits>

#include "checks.hpp"
#include "dispatch.hpp"
#include "ff1_round.hpp"
#include "modulus.hpp"
#include "numerals.hpp"

namespace pixveil {
namespace {

using namespace detail;
using std::to_string;

constexpr u64 min_domain = 1'000'000;
constexpr size_t index_size = 4;

// Numerals in a batch: few enough for the first-level cache or, for a cipher from elsewhere, enough
// to hide the cost of calling it.
constexpr size_t own_batch = 1 << 13, foreign_batch = 1 << 20;
constexpr size_t min_batch_values = 128;  // fills the widest kernel

size_t round_at(Direction direction, size_t step) {
  return direction == Direction::encrypt ? step : ff1_rounds - 1 - step;
}

// radix^count, or zero if Modulus cannot take it.
u64 small_power(u32 radix, size_t count) {
  u64 power = 1;
  for (size_t i = 0; i < count; ++i) {
    if (__builtin_mul_overflow(power, radix, &power) || power > Modulus::largest) return 0;
  }
  return power;
}

// Each half is one integer. Here and below, the halves never change places: a round changes one of
// them, using the other.
template <class Numeral>
void short_feistel(Direction direction, const Ff1Batch& batch, Numeral* numerals) {
  const size_t n = batch.length, count = batch.count, bounds[] = {0, n / 2, n};
  const u64 radix = batch.radix, larger = small_power(batch.radix, n - n / 2);
  const Modulus moduli[] = {Modulus(n % 2 ? larger / radix : larger), Modulus(larger)};
  RoundFunction f(batch, ceil_div(static_cast<size_t>(std::bit_width(larger - 1)), 8));
  Secret<u64> halves(2 * count);

  for (size_t side = 0; side < 2; ++side) {
    for (size_t k = 0; k < count; ++k) {
      u64 value = 0;
      for (size_t i = bounds[side]; i < bounds[side + 1]; ++i) {
        value = value * radix + numerals[k * n + i];
      }
      halves[side * count + k] = value;
    }
  }
  for (size_t step = 0; step < ff1_rounds; ++step) {
    const size_t round = round_at(direction, step), side = round % 2;
    f.run(round, &halves[(1 - side) * count]);
    const Modulus m = moduli[side];
    u64* const target = &halves[side * count];
    const auto combine = [&](auto y) {
      if (direction == Direction::encrypt) {
        for (size_t k = 0; k < count; ++k) target[k] = m.add(target[k], y(k));
      } else {
        for (size_t k = 0; k < count; ++k) target[k] = m.subtract(target[k], y(k));
      }
    };
    if (f.d() == 8) {
      combine([&](size_t k) { return m.reduce(f.head(k)); });
    } else {
      combine([&](size_t k) { return m.reduce(f.head(k), f.tail(k)); });
    }
  }
  // A place at a time, so that the divisions of different values overlap.
  const Modulus base(radix);
  for (size_t i = n; i-- > 0;) {
    u64* const rest = &halves[i < bounds[1] ? 0 : count];
    for (size_t k = 0; k < count; ++k)
      numerals[k * n + i] = static_cast<Numeral>(base.divide(rest[k]));
  }
}

// The halves stay strings of numerals.
template <class Numeral>
void long_feistel(Direction direction, const Ff1Batch& batch, Numeral* numerals) {
  const size_t n = batch.length, u = n / 2, v = n - u, count = batch.count;
  Radix radix(batch.radix, v);
  const size_t b = radix.byte_length(v);
  RoundFunction f(batch, b);
  Secret<u8> sources(count * b), s(f.d());
  Secret<u16> text(count * n), offset(v);
  std::copy_n(numerals, count * n, text.data());
  const auto half = [&](size_t k, size_t side) {
    return text.span().subspan(k * n + side * u, side ? v : u);
  };

  for (size_t step = 0; step < ff1_rounds; ++step) {
    const size_t round = round_at(direction, step), side = round % 2;
    for (size_t k = 0; k < count; ++k) {
      radix.to_bytes(half(k, 1 - side), sources.span().subspan(k * b, b));
    }
    f.run(round, sources.data());
    const std::span<u16> y = offset.span().first(side ? v : u);
    for (size_t k = 0; k < count; ++k) {
      f.copy_result(k, s.data());
      radix.to_numerals(s.span(), y);
      if (direction == Direction::encrypt) {
        radix.add(half(k, side), y);
      } else {
        radix.subtract(half(k, side), y);
      }
    }
  }
  for (size_t i = 0; i < count * n; ++i) numerals[i] = static_cast<Numeral>(text[i]);
}

template <class Numeral>
void feistel(Direction direction, const Ff1Batch& batch, Numeral* numerals) {
  if (small_power(batch.radix, batch.length - batch.length / 2) != 0) {
    short_feistel(direction, batch, numerals);
  } else {
    long_feistel(direction, batch, numerals);
  }
}

size_t batch_values(size_t length, bool own_cipher) {
  if (length > max_run_length) return 1;
  return ceil_div((own_cipher ? own_batch : foreign_batch) / length, min_batch_values) *
         min_batch_values;
}

}  // namespace

FF1::FF1(EncryptBlocks encrypt, std::size_t block_size, std::uint32_t radix)
    : encrypt_(std::move(encrypt)), block_size_(block_size), radix_(radix) {
  if (!encrypt_ || (block_size != 8 && block_size != 16)) {
    refuse("FF1 takes a cipher with a block of 8 or 16 bytes");
  }
  if (radix < 2 || radix > 65536) {
    refuse("FF1 takes a radix from 2 to 65536, not " + to_string(radix));
  }
}

FF1::FF1(const BlockCipher& cipher, std::uint32_t radix)
    : FF1([keyed = cipher.keyed_.get()](MutableBytes blocks) { keyed->encrypt_blocks(blocks); },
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
  if (u64{numerals} >> 32 != 0 || u64{tweak_size} >> 32 != 0) {
    refuse("FF1 takes fewer than 2^32 numerals, and fewer than 2^32 bytes of tweak");
  }
}

template <class Numeral>
void FF1::apply_checked(Direction direction, std::span<Numeral> numerals, std::size_t length,
                        Bytes tweaks, Tweaks kind) const {
  check_lengths(length, 0);
  if (radix_ - 1 > std::numeric_limits<Numeral>::max()) {
    refuse("numerals at radix " + to_string(radix_) + " do not fit in a byte");
  }
  if (numerals.size() % length != 0) {
    refuse(to_string(numerals.size()) + " numerals are not whole values of " + to_string(length));
  }
  const size_t count = numerals.size() / length;
  if (count == 0) return;
  const size_t stride = kind == Tweaks::each ? tweaks.size() / count : 0;
  if (kind == Tweaks::each && stride * count != tweaks.size()) {
    refuse(to_string(tweaks.size()) + " bytes are not " + to_string(count) + " equal tweaks");
  }
  const Strided all{tweaks.data(), kind == Tweaks::each ? stride : tweaks.size(), stride};
  check_lengths(length, all.size);
  if (overlap({reinterpret_cast<const u8*>(numerals.data()), numerals.size_bytes()}, tweaks)) {
    refuse("the tweak overlaps the numerals");
  }
  Numeral largest = 0;
  for (const Numeral numeral : numerals) largest = std::max(largest, numeral);
  if (largest >= radix_) refuse("numerals must be from 0 to " + to_string(radix_ - 1));

  const size_t most = batch_values(length, keyed_ != nullptr);
  for (size_t k = 0; k < count; k += most) {
    feistel(direction,
            {encrypt_, block_size_, radix_, length, smaller(most, count - k), all.from(k)},
            &numerals[k * length]);
  }
}

void FF1::apply(Direction direction, std::span<std::uint16_t> numerals, Bytes tweak) const {
  apply_checked(direction, numerals, numerals.size(), tweak, Tweaks::shared);
}

void FF1::apply_many(Direction direction, std::span<std::uint16_t> numerals, std::size_t length,
                     Bytes tweaks, Tweaks kind) const {
  apply_checked(direction, numerals, length, tweaks, kind);
}

void FF1::apply_many(Direction direction, MutableBytes numerals, std::size_t length, Bytes tweaks,
                     Tweaks kind) const {
  apply_checked(direction, numerals, length, tweaks, kind);
}

void FF1::apply_runs(Direction direction, MutableBytes data, std::size_t run_length, Bytes tweak,
                     std::uint32_t first_index) const {
  if (radix_ != 256) refuse("runs of bytes need radix 256, not " + to_string(radix_));
  const size_t tweak_size = tweak.size() + index_size;
  check_lengths(run_length, tweak_size);
  if (data.size() % run_length != 0) {
    refuse(to_string(data.size()) + " bytes are not whole runs of " + to_string(run_length));
  }
  const size_t count = data.size() / run_length;
  if (count > (u64{1} << 32) - first_index) refuse("run indices must be below 2^32");
  if (overlap(data, tweak)) refuse("the tweak overlaps the data");
  if (count == 0) return;

  if (keyed_ && run_length <= max_run_length) {
    keyed_->kernels.ff1_runs(
        keyed_->schedule, {data.data(), count, run_length, tweak.data(), tweak.size(), first_index,
                           direction == Direction::decrypt});
    return;
  }

  const size_t most = smaller(count, batch_values(run_length + tweak.size(), false));
  Secret<u8> tweaks(most * tweak_size);
  for (size_t first = 0; first < count; first += most) {
    const size_t some = smaller(most, count - first);
    for (size_t k = 0; k < some; ++k) {
      u8* const end = std::ranges::copy(tweak, &tweaks[k * tweak_size]).out;
      store_big_endian(end, index_size, first_index + first + k);
    }
    feistel(
        direction,
        {encrypt_, block_size_, radix_, run_length, some, {tweaks.data(), tweak_size, tweak_size}},
        &data[first * run_length]);
  }
}

}  // namespace pixveil
