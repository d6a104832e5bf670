#include "pixveil/drbg.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "checks.hpp"
#include "dispatch.hpp"
#include "secret.hpp"
#include "system.hpp"

namespace pixveil {
namespace {

using namespace detail;
using std::to_string;

constexpr size_t max_key_size = 32;
constexpr size_t max_seed_size = max_key_size + max_block_size;
constexpr size_t requests_per_handover = 16384;

// Zeros at first, and wiped when it goes.
struct Seed {
  u8 bytes[max_seed_size]{};
  ~Seed() { wipe(bytes, sizeof bytes); }
};

struct Entropy {
  std::vector<u8> bytes;
  ~Entropy() { wipe(bytes.data(), bytes.size()); }
};

// A cipher whose key keeps changing: one of ours, or one from elsewhere.
class Rekeyable {
 public:
  explicit Rekeyable(const Engine& engine)
      : key_size(engine.spec.info.key_size), block_size(engine.spec.info.block_size) {
    ours_.emplace(engine, Bytes(Seed().bytes, key_size));
  }

  Rekeyable(CtrDrbg::MakeCipher make, size_t key_bytes, size_t block_bytes)
      : key_size(key_bytes), block_size(block_bytes), make_(std::move(make)) {
    if (!make_ || (block_size != 8 && block_size != 16) || key_size < 16 ||
        key_size > max_key_size || key_size % 8 != 0) {
      refuse("CTR_DRBG takes a cipher with a block of 8 or 16 bytes and a key of 16, 24 or 32");
    }
  }

  void set_key(const u8* key) {
    if (ours_) return ours_->spec.expand_key({key, key_size}, ours_->schedule);
    other_ = make_({key, key_size});
  }

  void encrypt(MutableBytes blocks) const {
    ours_ ? ours_->encrypt_blocks(blocks) : other_(blocks);
  }

  void keystream(const u8* counter, MutableBytes out) const {
    if (ours_) {
      std::ranges::fill(out, u8{0});
      return ours_->ctr(counter, out.data(), out.data(), out.size());
    }
    Secret<u8> blocks(ceil_div(out.size(), block_size) * block_size);
    for (size_t k = 0; k * block_size < out.size(); ++k) {
      std::copy_n(counter, block_size, &blocks[k * block_size]);
      advance_counter(&blocks[k * block_size], block_size, k);
    }
    other_(blocks.span());
    std::copy_n(blocks.data(), out.size(), out.data());
  }

  const size_t key_size, block_size;

 private:
  std::optional<KeyedCipher> ours_;
  CtrDrbg::MakeCipher make_;
  EncryptBlocks other_;
};

}  // namespace

class CtrDrbg::State {
 public:
  template <class... Cipher>
  explicit State(const DrbgOptions& options, Cipher&&... cipher)
      : cipher_(std::forward<Cipher>(cipher)...),
        source_(options.entropy ? options.entropy : system_entropy) {
    const u64 most = u64{1} << (block_size() == 16 ? 48 : 32);
    if (options.reseed_interval > most) {
      refuse("the reseed interval is at most " + to_string(most) + " requests");
    }
    interval_ = options.reseed_interval ? options.reseed_interval : most;
    if (options.prediction_resistance) interval_ = 0;

    const Entropy entropy = draw(source_, key_size()), nonce = draw(source_, key_size() / 2);
    update(derive({entropy.bytes, nonce.bytes, options.personalization}));
  }

  size_t key_size() const { return cipher_.key_size; }
  size_t block_size() const { return cipher_.block_size; }
  size_t max_request() const { return block_size() == 16 ? 1 << 16 : 1 << 10; }

  // A caller's own source may have been copied by the fork too, so this asks the system.
  void notice_fork() {
    const u64 now = process_token();
    if (now != process_) reseed_from(system_entropy, {});
    process_ = now;
  }

  void reseed(Bytes additional) { reseed_from(source_, additional); }

  // `emit(key, counter)` is told where the request's `size` bytes of keystream start.
  template <class Emit>
  void request(size_t size, Bytes additional, Emit emit) {
    if (requests_ >= interval_) {
      reseed(additional);
      additional = {};
    }
    const Seed provided = additional.empty() ? Seed() : derive({additional});
    if (!additional.empty()) update(provided);

    Seed first;
    std::copy_n(v(), block_size(), first.bytes);
    advance_counter(first.bytes, block_size(), 1);
    advance_counter(v(), block_size(), ceil_div(size, block_size()));
    use_own_key();
    emit(state_.bytes, first.bytes);
    update(provided);
    ++requests_;
  }

  void generate(MutableBytes out, Bytes additional) {
    request(out.size(), additional,
            [&](const u8*, const u8* counter) { cipher_.keystream(counter, out); });
  }

 private:
  using Source = decltype(DrbgOptions::entropy);

  size_t seed_size() const { return key_size() + block_size(); }
  size_t seed_blocks() const { return ceil_div(seed_size(), block_size()); }
  u8* v() { return state_.bytes + key_size(); }

  static Entropy draw(const Source& source, size_t least) {
    Entropy entropy{source(least)};
    if (entropy.bytes.size() < least) {
      refuse("the entropy source gave " + to_string(entropy.bytes.size()) + " bytes of the " +
             to_string(least) + " that are needed");
    }
    return entropy;
  }

  void reseed_from(const Source& source, Bytes additional) {
    const Entropy entropy = draw(source, key_size());
    update(derive({entropy.bytes, additional}));
    requests_ = 0;
  }

  void use_own_key() {
    if (!has_own_key_) cipher_.set_key(state_.bytes);
    has_own_key_ = true;
  }

  // The old round keys go at once, so that a later look at the memory reveals no earlier output.
  void update(const Seed& provided) {
    use_own_key();
    Seed next;
    for (size_t k = 0; k < seed_blocks(); ++k) {
      advance_counter(v(), block_size(), 1);
      std::copy_n(v(), block_size(), next.bytes + k * block_size());
    }
    cipher_.encrypt({next.bytes, seed_blocks() * block_size()});
    for (size_t i = 0; i < seed_size(); ++i) state_.bytes[i] = next.bytes[i] ^ provided.bytes[i];
    has_own_key_ = false;
    use_own_key();
  }

  // Block_Cipher_df of the joined parts. Its CBC-MACs run side by side.
  Seed derive(std::initializer_list<Bytes> parts) {
    u64 total = 0;
    for (const Bytes part : parts) total += part.size();
    if (total > UINT32_MAX) refuse("CTR_DRBG takes fewer than 2^32 bytes of input at a time");

    const size_t size = block_size();
    Seed seed;
    for (size_t i = 0; i < key_size(); ++i) seed.bytes[i] = static_cast<u8>(i);
    has_own_key_ = false;
    cipher_.set_key(seed.bytes);

    Seed macs;
    const MutableBytes all(macs.bytes, seed_blocks() * size);
    for (size_t k = 0; k < seed_blocks(); ++k) store_big_endian(&all[k * size], 4, k);
    cipher_.encrypt(all);
    size_t filled = 0;
    const auto absorb = [&](Bytes bytes) {
      for (const u8 byte : bytes) {
        for (size_t at = filled; at < all.size(); at += size) all[at] ^= byte;
        if (++filled == size) {
          cipher_.encrypt(all);
          filled = 0;
        }
      }
    };
    u8 lengths[8];
    store_big_endian(lengths, 8, total << 32 | seed_size());
    absorb(lengths);
    for (const Bytes part : parts) absorb(part);
    constexpr u8 end[] = {0x80};
    absorb(end);
    if (filled != 0) cipher_.encrypt(all);

    cipher_.set_key(macs.bytes);
    const MutableBytes x = all.subspan(key_size(), size);
    for (size_t k = 0; k < seed_blocks(); ++k) {
      cipher_.encrypt(x);
      std::ranges::copy(x, seed.bytes + k * size);
    }
    return seed;
  }

  Rekeyable cipher_;
  Source source_;
  Seed state_;  // Key || V
  bool has_own_key_ = false;
  u64 requests_ = 0;  // since the last seed
  u64 interval_;      // zero with prediction resistance
  u64 process_ = process_token();
};

CtrDrbg::CtrDrbg(std::string_view name, const DrbgOptions& options, std::string_view backend)
    : state_(std::make_unique<State>(options, Engine(name, backend))) {}

CtrDrbg::CtrDrbg(MakeCipher make, std::size_t key_size, std::size_t block_size,
                 const DrbgOptions& options)
    : state_(std::make_unique<State>(options, std::move(make), key_size, block_size)) {}

CtrDrbg::~CtrDrbg() = default;

std::size_t CtrDrbg::max_request() const noexcept { return state_->max_request(); }

void CtrDrbg::reseed(Bytes additional) {
  state_->notice_fork();
  state_->reseed(additional);
}

void CtrDrbg::generate(MutableBytes out, Bytes additional, const Keystreams& keystreams) {
  if (out.size() > max_request()) {
    refuse("a request is at most " + to_string(max_request()) + " bytes, not " +
           to_string(out.size()));
  }
  if (overlap(out, additional)) refuse("the output overlaps the additional input");
  state_->notice_fork();
  if (!keystreams || out.empty()) return state_->generate(out, additional);
  state_->request(out.size(), additional, [&](const u8* key, const u8* iv) {
    keystreams({key, state_->key_size()}, {iv, state_->block_size()}, out, out.size());
  });
}

void CtrDrbg::fill(MutableBytes out, const Keystreams& keystreams) {
  state_->notice_fork();
  const size_t slice = max_request();
  if (!keystreams) {
    for (size_t at = 0; at < out.size(); at += slice) {
      state_->generate(out.subspan(at, smaller(slice, out.size() - at)), {});
    }
    return;
  }

  const size_t key_size = state_->key_size(), iv_size = state_->block_size();
  while (!out.empty()) {
    const MutableBytes part = out.first(smaller(out.size(), requests_per_handover * slice));
    const size_t count = ceil_div(part.size(), slice);
    Secret<u8> keys(count * key_size), ivs(count * iv_size);
    for (size_t k = 0; k < count; ++k) {
      state_->request(smaller(slice, part.size() - k * slice), {},
                      [&](const u8* key, const u8* iv) {
                        std::copy_n(key, key_size, &keys[k * key_size]);
                        std::copy_n(iv, iv_size, &ivs[k * iv_size]);
                      });
    }
    keystreams(keys.span(), ivs.span(), part, slice);
    out = out.subspan(part.size());
  }
}

}  // namespace pixveil
