// The library's results against vectors, the reference and the CPU. It is linked twice: with the
// mock runtime, and with the real one.
//
// Arguments: --large for sizes that only a GPU gets through quickly, and a folder of vectors.
#include <filesystem>
#include <fstream>
#include <thread>

#include "buffers.hpp"
#include "catalogue.hpp"
#include "json.hpp"
#include "launch.hpp"
#include "pixveil/drbg.hpp"
#include "pixveil/keysearch.hpp"

namespace pixveil::test {
namespace {

using namespace detail;

CtrDrbg::Keystreams on_gpu(std::string_view name) {
  return [name](Bytes keys, Bytes ivs, MutableBytes out, size_t slice_size) {
    cuda::keystreams(name, keys, ivs, out, slice_size);
  };
}

void check_drbg_vector(const std::string& name, const Json& vector) {
  const Buffer personalization = hex(vector["personalization"].text);
  std::vector<Buffer> draws = {hex(vector["entropy"].text), hex(vector["nonce"].text)};
  for (const Json& step : vector["steps"].items) {
    if (step.find("entropy")) draws.push_back(hex(step["entropy"].text));
  }
  CtrDrbg drbg(name, {personalization, vector["prediction_resistance"].text == "true", 0,
                      [draws, next = size_t{0}](size_t) mutable { return draws.at(next++); }});
  for (const Json& step : vector["steps"].items) {
    const Buffer additional = hex(step["additional"].text);
    if (step["op"].text == "reseed") {
      drbg.reseed(additional);
      continue;
    }
    Buffer out(std::stoul(step["length"].text));
    drbg.generate(out, additional, on_gpu(name));
    CHECK(step["output"].text == "null" || out == hex(step["output"].text));
  }
}

// The kernel appends a run's index to the tweak, so it takes the vectors with room for one.
size_t kernel_ff1_vectors = 0;

void check_ff1_kernel_vector(const std::string& name, const Json& vector) {
  const Buffer key = hex(vector["key"].text), tweak = hex(vector["tweak"].text);
  Buffer data = hex(vector["pt"].text);
  if (vector["radix"].text != "256" || tweak.size() < 4) return;
  if (!cuda::has_ff1_kernel(name, data.size())) return;
  const u32 index = static_cast<u32>(load_big_endian(&tweak[tweak.size() - 4], 4));
  const cuda::Ff1Runs runs[] = {
      {key, Bytes(tweak).first(tweak.size() - 4), data, data.size(), index}};
  cuda::ff1_runs(name, Direction::encrypt, runs);
  CHECK(data == hex(vector["ct"].text));
  cuda::ff1_runs(name, Direction::decrypt, runs);
  CHECK(data == hex(vector["pt"].text));
  ++kernel_ff1_vectors;
}

// All of FF1's vectors are many more known answers for ECB.
void check_ff1_vector(const cuda::BlockCipher& cipher, size_t block_size, const Json& vector) {
  const auto numerals = [&](const char* field) {
    const size_t width = std::stoul(vector["numeral_bytes"].text);
    const Buffer raw = hex(vector[field].text);
    std::vector<u16> all;
    for (size_t at = 0; at < raw.size(); at += width) {
      all.push_back(static_cast<u16>(load_big_endian(&raw[at], width)));
    }
    return all;
  };
  const FF1 ff1([&](MutableBytes blocks) { cipher.ecb(Direction::encrypt, blocks, blocks); },
                block_size, static_cast<u32>(std::stoul(vector["radix"].text)));
  std::vector<u16> text = numerals("pt");
  ff1.apply(Direction::encrypt, text, hex(vector["tweak"].text));
  CHECK(text == numerals("ct"));
  ff1.apply(Direction::decrypt, text, hex(vector["tweak"].text));
  CHECK(text == numerals("pt"));
}

void check_vector(const std::string& name, const Json& vector) {
  const std::string& mode = vector["mode"].text;
  if (mode == "CTR_DRBG") return check_drbg_vector(name, vector);
  const cuda::BlockCipher cipher(name, hex(vector["key"].text));
  if (mode == "FF1") check_ff1_kernel_vector(name, vector);
  if (mode == "FF1") return check_ff1_vector(cipher, find_cipher(name).info.block_size, vector);
  CHECK(mode == "ECB" || mode == "CTR");
  Buffer data = hex(vector["pt"].text);
  for (const Direction direction : {Direction::encrypt, Direction::decrypt}) {
    mode == "ECB" ? cipher.ecb(direction, data, data)
                  : cipher.ctr(hex(vector["iv"].text), data, data);
    CHECK(data == hex(vector[direction == Direction::encrypt ? "ct" : "pt"].text));
  }
}

void check_vectors(const char* folder) {
  size_t passed = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".json") continue;
    std::ifstream in(entry.path());
    const Json file(in);
    for (const Json& vector : file["vectors"].items) {
      context = vector["id"].text;
      std::string name;
      for (const char c : vector["cipher"].text) name += c == '/' ? '-' : char(std::tolower(c));
      if (name.starts_with("pipo")) name.erase(4, 3);
      if (name.starts_with("aes")) continue;
      check_vector(name, vector);
      ++passed;
    }
  }
  CHECK(passed > 0 && kernel_ff1_vectors > 0);
  std::printf("%zu vectors passed, %zu on the FF1 kernel\n", passed, kernel_ff1_vectors);
}

// Sizes either side of a block, a piece, a row of pieces and a tile. The counter's last 1 to 16
// bytes wrap somewhere within the data.
void check_against_reference(const CipherSpec& spec) {
  const size_t block = spec.info.block_size;
  size_t turn = 0;
  for (const size_t seam : {1, 8, 16, 2048, 16 << 10, 32 << 10, 70'000}) {
    for (const size_t size : {seam - 1, seam, seam + 1, 2 * seam + below(seam)}) {
      context = std::string(spec.info.name) + ", " + std::to_string(size) + " bytes";
      const Buffer key = random_bytes(spec.info.key_size), data = random_bytes(size);
      const cuda::BlockCipher cipher(spec.info.name, key);

      Buffer iv = random_bytes(block), expected = data, got(size);
      const size_t wrapping = std::min(size_t{1} << turn++ % 5, block);
      Buffer last(block, 0xff);
      store_big_endian(&last[block - 4], 4, ~below(size / block + 1));
      std::copy_n(last.rbegin(), wrapping, iv.rbegin());
      for (size_t at = 0; at < size; at += block) {
        Buffer pad = iv;
        advance_counter(pad.data(), block, at / block);
        spec.reference_encrypt(key, pad.data());
        for (size_t i = at; i < smaller(at + block, size); ++i) expected[i] ^= pad[i - at];
      }
      cipher.ctr(iv, data, got);
      CHECK(got == expected);

      expected = data;
      expected.resize(size / block * block);
      got = expected;
      for (size_t at = 0; at < got.size(); at += block) spec.reference_encrypt(key, &expected[at]);
      cipher.ecb(Direction::encrypt, got, got);
      CHECK(got == expected);
      cipher.ecb(Direction::decrypt, expected, got);
      CHECK(std::equal(got.begin(), got.end(), data.begin()));
    }
  }
}

// The wrap of the counter's last four bytes at each place around the end of one thread's reach.
void check_precomputation_seam(const CipherSpec& spec) {
  const CipherInfo& cipher = spec.info;
  const size_t block = cipher.block_size, tile = gpu::kernels_of(spec).tile_size;
  const size_t reach = (tile - gpu::piece_stride) / block;
  for (size_t before_wrap = reach - 2; before_wrap < reach + 4; ++before_wrap) {
    Slices work(cipher, tile, tile);
    store_big_endian(&work.ivs[block - 4], 4, ~before_wrap);
    ctr_slices(cipher.name, work.keys, work.ivs, work.data, work.expected, work.slice_size);
    work.run(work.data, work.data);
    CHECK(work.data == work.expected);
  }
}

void check_slices_on_device(const CipherInfo& cipher) {
  const gpu::Stream stream = gpu::new_stream();
  for (const size_t slice : {1, 13, 1024, 4099, 40'000, 1 << 30}) {
    const Slices work(cipher, smaller(70 * slice - below(slice), 100'001), slice);
    for (const size_t misalignment : {size_t{0}, 1 + below(15)}) {
      const OnDevice data(work.data, misalignment, stream.get());
      work.run(data.bytes(), data.bytes(), on_stream(stream.get()));
      CHECK(data.download() == work.expected);

      // With no stream named, the call must still wait for the uploads.
      const OnDevice out(Buffer(work.data.size()), 8 * below(2), stream.get());
      work.run(data.bytes(), out.bytes(), {.on_device = true});
      CHECK(out.download() == work.data && data.download() == work.expected);
    }
  }

  const Buffer key = random_bytes(cipher.key_size), plain = random_bytes(40'000);
  Buffer expected(plain.size());
  BlockCipher(cipher.name, key).encrypt_ecb(plain, expected);
  const OnDevice data(plain, 4, cudaStreamPerThread);
  const cuda::BlockCipher keyed(cipher.name, key);
  keyed.ecb(Direction::encrypt, data.bytes(), data.bytes(), on_stream(cudaStreamPerThread));
  CHECK(data.download() == expected);
  keyed.ecb(Direction::decrypt, data.bytes(), data.bytes(), on_stream(cudaStreamPerThread));
  CHECK(data.download() == plain);
}

// Each lane is used several times, with every pairing of pinned and pageable memory.
void check_transfers(const CipherInfo& cipher, size_t size) {
  const cuda::PinnedBuffer pinned_in(size), pinned_out(size);
  size_t turn = 0;
  for (const size_t slice : {size, size_t{512 << 10}, size_t{700'001}, size_t{30'000}}) {
    const Slices work(cipher, size, slice);
    for (const size_t threads : {1, 3}) {
      Buffer pageable = work.data;
      std::ranges::copy(work.data, pinned_in.bytes().begin());
      const MutableBytes ins[] = {pageable, pageable, pinned_in.bytes(), pinned_in.bytes()};
      const MutableBytes outs[] = {pageable, pinned_out.bytes(), pageable, pinned_in.bytes()};
      const size_t way = (turn + turn / 4) % 4;
      ++turn;
      work.run(ins[way], outs[way], {.threads = threads});
      CHECK(std::ranges::equal(outs[way], work.expected));
    }
  }
}

// More callers than there are sets of buffers.
void check_threads(const CipherInfo& cipher) {
  std::vector<Slices> works;
  for (size_t k = 0; k < 12; ++k) works.emplace_back(cipher, 600'000 + k, 100'000);
  {
    std::vector<std::jthread> callers;
    for (Slices& work : works) callers.emplace_back([&work] { work.run(work.data, work.data); });
  }
  for (const Slices& work : works) CHECK(work.data == work.expected);
}

void check_drbg(const CipherInfo& cipher) {
  context = cipher.name;
  const DrbgOptions options{.reseed_interval = 3,
                            .entropy = [](size_t size) { return Buffer(size, 7); }};
  CtrDrbg by_cpu(cipher.name, options), by_gpu(cipher.name, options);
  for (const size_t size : {size_t{0}, size_t{5}, 40 * by_cpu.max_request() / 3}) {
    Buffer expected(size), got = random_bytes(size);
    by_cpu.fill(expected);
    by_gpu.fill(got, on_gpu(cipher.name));
    CHECK(got == expected);
  }
}

void check_search(u64 reach) {
  context = "key search";
  constexpr u64 all = u64{1} << 40;
  for (const u64 secret : {u64{0}, u64{31}, all - 1, all / 2, below(all), below(all)}) {
    Buffer key = random_bytes(16), plaintext = random_bytes(8), ciphertext = plaintext;
    std::memcpy(key.data(), &secret, 5);
    find_cipher("pipo-128").reference_encrypt(key, ciphertext.data());
    std::fill_n(key.begin(), 5, u8{0x5a});

    const auto around = [&](u64 most, auto search) {
      const u64 first = secret - smaller(secret, below(most));
      const u64 end = smaller(all, secret + 1 + below(most));
      CHECK(search({key, plaintext, ciphertext, first, end}) == secret);
      CHECK(search({key, plaintext, ciphertext, secret, secret + 1}) == secret);
      CHECK(!search({key, plaintext, ciphertext, first, secret}));
      CHECK(!search({key, plaintext, ciphertext, secret + 1, end}));
      CHECK(fails_with(Errc::bad_argument, [&] {
        search({key, plaintext, ciphertext, 0, all + 1});
      }));
    };
    around(reach, [](const KeySearch& search) { return cuda::search_key(search); });
    for (const std::string_view backend : backends()) {
      around(20'000, [&](const KeySearch& search) { return search_key(search, backend); });
    }
  }
}

// Offsets beyond 32 bits, and several launches for one slice.
void check_huge(const CipherInfo& cipher) {
  constexpr size_t size = (size_t{4} << 30) + 100'001, tail = 200'001;
  context = "more than 4 GiB";
  void* memory = nullptr;
  if (cudaMalloc(&memory, size) != cudaSuccess) {
    std::puts("left out: a buffer of more than 4 GiB, which does not fit this GPU");
    return;
  }
  const gpu::DeviceMemory owned(static_cast<u8*>(memory));
  Buffer key = random_bytes(cipher.key_size), iv = random_bytes(cipher.block_size), expected(tail);
  cuda::keystreams(cipher.name, key, iv, {owned.get(), size}, size, on_stream(cudaStreamLegacy));
  const cuda::PinnedBuffer got(tail);
  CHECK(!cudaMemcpyAsync(got.bytes().data(), owned.get() + size - tail, tail,
                         cudaMemcpyDeviceToHost, cudaStreamLegacy));
  CHECK(!cudaStreamSynchronize(cudaStreamLegacy));
  advance_counter(iv.data(), iv.size(), (size - tail) / iv.size());
  BlockCipher(cipher.name, key).ctr(iv, expected, expected);
  CHECK(std::ranges::equal(got.bytes(), expected));
}

void check_ff1(const CipherInfo& cipher, bool large) {
  // Every place of the index and of the half in a block. There are more tiles than one pass takes.
  RunsOfKeys shapes(cipher);
  for (size_t length = 3; length < 40; ++length) {
    for (size_t tweak_size = 0; tweak_size < 9; ++tweak_size) {
      shapes.add(length, 1 + length % 6, tweak_size, 0xfffffe);
    }
  }
  shapes.check();
  // A thread's and a tile's edges, the last index, and more scratch than one pass takes.
  RunsOfKeys sizes(cipher);
  for (const u32 count : {0u, 4u, 511u, 512u, 513u}) sizes.add(96, count, 3, 0u - count);
  for (const size_t length : {191u, 4093u, 4094u, 4095u, 4096u, 4096u}) sizes.add(length, 2, 3, 0);
  if (large) sizes.add(96, 300'000, 3, 0);
  sizes.check();
}

void run(bool large, const char* vectors) {
  const CipherInfo &pipo = find_cipher("pipo-128").info, &lea = find_cipher("lea-128").info;
  std::printf("on the %s\n", cuda::prepare(pipo.name).c_str());
  if (vectors) check_vectors(vectors);
  for (const CipherSpec& spec : catalogue()) {
    check_against_reference(spec);
    check_precomputation_seam(spec);
    check_slices_on_device(spec.info);
    check_drbg(spec.info);
    if (large) check_transfers(spec.info, 40'000'003);
  }
  for (const CipherInfo& cipher : {pipo, lea}) {
    check_transfers(cipher, 3'500'003);
    if (large) check_huge(cipher);
  }
  check_ff1(pipo, large);
  check_ff1(find_cipher("pipo-256").info, large);
  check_threads(lea);
  check_search(large ? u64{1} << 32 : 20'000);
}

}  // namespace
}  // namespace pixveil::test

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  int devices = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&devices)) {
    std::printf("no usable GPU: %s\n", cudaGetErrorString(status));
    return skipped;
  }
  const bool large = argc > 1 && argv[1] == std::string("--large");
  try {
    pixveil::test::run(large, argc > 1 + large ? argv[1 + large] : nullptr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n  %s\n", error.what(), pixveil::test::context.c_str());
    return EXIT_FAILURE;
  }
}
