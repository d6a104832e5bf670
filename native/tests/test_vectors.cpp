// Every vector in a folder of JSON files, in both directions, on every build.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "aes.hpp"
#include "builds.hpp"
#include "json.hpp"
#include "pixveil/drbg.hpp"

namespace pixveil::detail {
namespace {

using test::Buffer;
using test::Json;

class Vector {
 public:
  Vector(const Json& json, const Build& build) : json_(json), build_(build) {
    for (const char c : json["cipher"].text) name_ += c == '/' ? '-' : char(std::tolower(c));
    if (name_.starts_with("pipo")) name_.erase(4, 3);
    if (!name_.starts_with("aes")) spec_ = &find_cipher(name_);
  }

  void check() const {
    const std::string& mode = json_["mode"].text;
    if (mode == "CTR_DRBG") return check_drbg();
    if (mode == "FF1") return check_ff1();
    CHECK(spec_ && (mode == "ECB" || mode == "CTR"));
    const Schedule keys = schedule(bytes("key"));
    Buffer data = bytes("pt");
    for (const bool decrypt : {false, true}) {
      if (mode == "CTR") {
        kernels().ctr(keys, bytes("iv").data(), data.data(), data.data(), data.size());
      } else {
        const auto ecb = decrypt ? kernels().decrypt_ecb : kernels().encrypt_ecb;
        ecb(keys, data.data(), data.data(), data.size());
      }
      CHECK(data == bytes(decrypt ? "pt" : "ct"));
    }
  }

 private:
  Buffer bytes(const char* field) const { return test::hex(json_[field].text); }
  const Kernels& kernels() const { return build_.table->*spec_->family; }
  size_t block_size() const { return spec_ ? spec_->info.block_size : 16; }
  bool has_name() const { return spec_ && build_.supported; }

  Schedule schedule(Bytes key) const {
    Schedule keys;
    spec_->expand_key(key, keys);
    return keys;
  }

  // Always the vector kernel, where the library would take a few blocks one at a time.
  EncryptBlocks encryptor(Bytes key) const {
    if (!spec_) return test::aes(key);
    return [ecb = kernels().encrypt_ecb, keys = schedule(key)](MutableBytes blocks) {
      ecb(keys, blocks.data(), blocks.data(), blocks.size());
    };
  }

  std::vector<u16> numerals(const char* field) const {
    const size_t width = std::stoul(json_["numeral_bytes"].text);
    const Buffer raw = bytes(field);
    std::vector<u16> all;
    for (size_t at = 0; at < raw.size(); at += width) {
      all.push_back(static_cast<u16>(load_big_endian(&raw[at], width)));
    }
    return all;
  }

  void check_ff1() const {
    const auto radix = static_cast<u32>(std::stoul(json_["radix"].text));
    const Buffer key = bytes("key"), tweak = bytes("tweak");
    std::vector<FF1> forms = {FF1(encryptor(key), block_size(), radix)};
    if (has_name()) forms.emplace_back(BlockCipher(name_, key, build_.backend), radix);
    for (const FF1& ff1 : forms) {
      std::vector<u16> text = numerals("pt");
      ff1.apply(Direction::encrypt, text, tweak);
      CHECK(text == numerals("ct"));
      ff1.apply(Direction::decrypt, text, tweak);
      CHECK(text == numerals("pt"));
    }

    if (!spec_ || radix != 256 || tweak.size() < 4) return;
    const auto index = static_cast<u32>(load_big_endian(&tweak[tweak.size() - 4], 4));
    Buffer run = bytes("pt");
    for (const bool decrypt : {false, true}) {
      kernels().ff1_runs(schedule(key), {run.data(), 1, run.size(), tweak.data(), tweak.size() - 4,
                                         index, decrypt});
      CHECK(run == bytes(decrypt ? "pt" : "ct"));
    }
  }

  void check_drbg() const {
    const Buffer personalization = bytes("personalization");
    std::vector<Buffer> draws = {bytes("entropy"), bytes("nonce")};
    for (const Json& step : json_["steps"].items) {
      if (step.find("entropy")) draws.push_back(test::hex(step["entropy"].text));
    }
    const DrbgOptions options{
        personalization, json_["prediction_resistance"].text == "true", 0,
        [draws, next = size_t{0}](size_t) mutable { return draws.at(next++); }};
    const size_t key_size = spec_ ? spec_->info.key_size : std::stoul(name_.substr(4)) / 8;
    run_steps(
        CtrDrbg([this](Bytes key) { return encryptor(key); }, key_size, block_size(), options));
    if (has_name()) run_steps(CtrDrbg(name_, options, build_.backend));
  }

  void run_steps(CtrDrbg drbg) const {
    for (const Json& step : json_["steps"].items) {
      const Buffer additional = test::hex(step["additional"].text);
      if (step["op"].text == "reseed") {
        drbg.reseed(additional);
        continue;
      }
      Buffer out(std::stoul(step["length"].text));
      drbg.generate(out, additional);
      CHECK(step["output"].text == "null" || out == test::hex(step["output"].text));
    }
  }

  const Json& json_;
  const Build& build_;
  std::string name_;
  const CipherSpec* spec_ = nullptr;  // null for AES
};

}  // namespace
}  // namespace pixveil::detail

int main(int argc, char** argv) {
  using namespace pixveil;
  CHECK(argc == 2);
  std::vector<test::Json> files;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::ifstream in(entry.path());
    if (entry.path().extension() == ".json") files.emplace_back(in);
  }
  for (const detail::Build& build : detail::testable_builds()) {
    std::size_t passed = 0;
    for (const test::Json& file : files) {
      for (const test::Json& vector : file["vectors"].items) {
        test::context = vector["id"].text + " on " + std::string(build.backend);
        detail::Vector(vector, build).check();
        ++passed;
      }
    }
    CHECK(passed > 0);
    std::printf("%s: %zu vectors passed\n", build.backend.data(), passed);
  }
}
