#include "pixveil/drbg.hpp"

#include "common.hpp"

namespace pixveil::python {
namespace {

DrbgOptions options(const Buffer& personalization, bool prediction_resistance,
                    std::uint64_t reseed_interval, nb::handle entropy) {
  DrbgOptions chosen{personalization.bytes(), prediction_resistance, reseed_interval};
  if (!entropy.is_none()) {
    chosen.entropy = [held = hold(nb::borrow(entropy))](std::size_t least) {
      const nb::gil_scoped_acquire locked;
      const Buffer drawn((*held)(least), "the entropy");
      return std::vector<std::uint8_t>(drawn.bytes().begin(), drawn.bytes().end());
    };
  }
  return chosen;
}

}  // namespace

// pixveil.ciphers holds a lock around each call.
void bind_drbg(nb::module_& module) {
  nb::class_<CtrDrbg>(module, "CtrDrbg")
      .def(
          "__init__",
          [](CtrDrbg* self, std::string_view name, std::string_view backend, nb::handle personal,
             bool resistant, std::uint64_t interval, nb::handle entropy) {
            const Buffer text(personal, "personalization");
            new (self) CtrDrbg(name, options(text, resistant, interval, entropy), backend);
          },
          "name"_a, "backend"_a, "personalization"_a.none(), "prediction_resistance"_a,
          "reseed_interval"_a, "entropy"_a.none())
      .def_static(
          "over",
          [](nb::callable make, std::size_t key_size, std::size_t block_size, nb::handle personal,
             bool resistant, std::uint64_t interval, nb::handle entropy) {
            const Buffer text(personal, "personalization");
            const auto keyed = [held = hold(std::move(make))](Bytes key) {
              const nb::gil_scoped_acquire locked;
              return calling_python((*held)(nb::bytes(key.data(), key.size())));
            };
            return new CtrDrbg(keyed, key_size, block_size,
                               options(text, resistant, interval, entropy));
          },
          "make"_a, "key_size"_a, "block_size"_a, "personalization"_a.none(),
          "prediction_resistance"_a, "reseed_interval"_a, "entropy"_a.none())
      .def("max_request", &CtrDrbg::max_request)
      .def(
          "reseed",
          [](CtrDrbg& self, nb::handle additional) {
            self.reseed(Buffer(additional, "additional").bytes());
          },
          "additional"_a.none())
      .def(
          "generate",
          [](CtrDrbg& self, std::size_t size, nb::handle additional) {
            const Buffer input(additional, "additional");
            return new_bytes(size, [&](MutableBytes out) { self.generate(out, input.bytes()); });
          },
          "size"_a, "additional"_a.none())
      .def(
          "random_bytes",
          [](CtrDrbg& self, std::size_t size) {
            return new_bytes(size, [&](MutableBytes out) {
              const nb::gil_scoped_release unlocked;
              self.fill(out);
            });
          },
          "size"_a)
      .def(
          "fill",
          [](CtrDrbg& self, nb::handle out) {
            const Buffer target(out, "out", Access::write);
            const nb::gil_scoped_release unlocked;
            self.fill(target.bytes());
          },
          "out"_a.none());
}

}  // namespace pixveil::python
