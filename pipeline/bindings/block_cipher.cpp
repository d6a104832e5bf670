#include "common.hpp"

namespace pixveil::python {
namespace {

// Runs kernel(in, out) without the GIL. Returns `out`, or new bytes if that is None.
template <class Kernel>
nb::object transform(nb::handle data, nb::handle out, Kernel kernel) {
  const Buffer in(data, "data");
  const auto run = [&](MutableBytes target) {
    const nb::gil_scoped_release unlocked;
    kernel(in.bytes(), target);
  };
  if (!out.is_none()) {
    run(Buffer(out, "out", Access::write).bytes());
    return nb::borrow(out);
  }
  return new_bytes(in.bytes().size(), run);
}

}  // namespace

void bind_block_cipher(nb::module_& module) {
  nb::class_<BlockCipher>(module, "BlockCipher")
      .def(
          "__init__",
          [](BlockCipher* self, std::string_view name, nb::handle key, std::string_view backend,
             std::size_t threads) {
            new (self) BlockCipher(name, Buffer(key, "key").bytes(), backend, threads);
          },
          "name"_a, "key"_a.none(), "backend"_a, "threads"_a)
      .def(
          "ecb",
          [](const BlockCipher& self, bool decrypt, nb::handle data) {
            return transform(data, nb::none(), [&](Bytes in, MutableBytes out) {
              decrypt ? self.decrypt_ecb(in, out) : self.encrypt_ecb(in, out);
            });
          },
          "decrypt"_a, "data"_a.none())
      .def(
          "ctr",
          [](const BlockCipher& self, nb::handle iv, nb::handle data, nb::handle out) {
            const Buffer counter(iv, "iv");
            return transform(data, out,
                             [&](Bytes in, MutableBytes to) { self.ctr(counter.bytes(), in, to); });
          },
          "iv"_a.none(), "data"_a.none(), "out"_a.none());

  module.def(
      "ctr_slices",
      [](std::string_view name, nb::handle keys, nb::handle ivs, nb::handle data,
         std::size_t slice_size, nb::handle out, std::string_view backend, std::size_t threads) {
        const Buffer all_keys(keys, "keys"), all_ivs(ivs, "ivs");
        return transform(data, out, [&](Bytes in, MutableBytes to) {
          ctr_slices(name, all_keys.bytes(), all_ivs.bytes(), in, to, slice_size, backend, threads);
        });
      },
      "name"_a, "keys"_a.none(), "ivs"_a.none(), "data"_a.none(), "slice_size"_a, "out"_a.none(),
      "backend"_a, "threads"_a);
}

}  // namespace pixveil::python
