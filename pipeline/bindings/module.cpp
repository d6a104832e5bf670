// pixveil._native. Its typed and documented face is pixveil.ciphers.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "buffer.hpp"
#include "pixveil/ciphers.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace pixveil::python {
namespace {

const char* exception_name(Errc code) {
  switch (code) {
    case Errc::bad_argument:
      return "UsageError";
    case Errc::bad_key:
      return "BadKey";
    case Errc::backend_unavailable:
    case Errc::self_test_failed:
      return "BackendUnavailable";
  }
  return "PixveilError";
}

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        nb::module_::import_("pixveil.errors").attr(exception_name(error.code()));
    PyErr_SetString(type.ptr(), error.what());
  }
}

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
  // Left uninitialised: the kernel writes every byte.
  const std::size_t size = in.bytes().size();
  nb::object result = nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!result.is_valid()) throw nb::python_error();
  run({reinterpret_cast<std::uint8_t*>(PyBytes_AsString(result.ptr())), size});
  return result;
}

// The FF1 object that holds this is made, copied and destroyed with the GIL held.
FF1::EncryptBlocks calling_python(nb::callable encrypt) {
  return [encrypt = std::move(encrypt)](MutableBytes blocks) {
    const nb::gil_scoped_acquire locked;
    const Buffer result(encrypt(nb::bytes(blocks.data(), blocks.size())), "the cipher's result");
    if (result.bytes().size() != blocks.size()) {
      throw Error(Errc::bad_argument, "the cipher changed the length of its blocks");
    }
    std::memcpy(blocks.data(), result.bytes().data(), blocks.size());
  };
}

Direction direction(bool decrypt) { return decrypt ? Direction::decrypt : Direction::encrypt; }

void bind_block_cipher(nb::module_& module) {
  nb::class_<BlockCipher>(module, "BlockCipher")
      .def(
          "__init__",
          [](BlockCipher* self, std::string_view name, nb::handle key, std::string_view backend) {
            new (self) BlockCipher(name, Buffer(key, "key").bytes(), backend);
          },
          "name"_a, "key"_a.none(), "backend"_a)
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
         std::size_t slice_size, nb::handle out, std::string_view backend) {
        const Buffer all_keys(keys, "keys"), all_ivs(ivs, "ivs");
        return transform(data, out, [&](Bytes in, MutableBytes to) {
          ctr_slices(name, all_keys.bytes(), all_ivs.bytes(), in, to, slice_size, backend);
        });
      },
      "name"_a, "keys"_a.none(), "ivs"_a.none(), "data"_a.none(), "slice_size"_a, "out"_a.none(),
      "backend"_a);
}

void bind_ff1(nb::module_& module) {
  nb::class_<FF1>(module, "FF1")
      .def(nb::init<const BlockCipher&, std::uint32_t>(), "cipher"_a, "radix"_a)
      .def_static(
          "over",
          [](nb::callable encrypt, std::size_t block_size, std::uint32_t radix) {
            return FF1(calling_python(std::move(encrypt)), block_size, radix);
          },
          "encrypt"_a, "block_size"_a, "radix"_a)
      .def(
          "apply",
          [](const FF1& self, bool decrypt, std::vector<std::uint16_t> numerals, nb::handle tweak) {
            const Buffer tweak_bytes(tweak, "tweak");
            const nb::gil_scoped_release unlocked;
            self.apply(direction(decrypt), numerals, tweak_bytes.bytes());
            return numerals;
          },
          "decrypt"_a, "numerals"_a, "tweak"_a.none())
      .def(
          "apply_runs",
          [](const FF1& self, bool decrypt, nb::handle data, std::size_t run_length,
             nb::handle tweak, std::uint32_t first_index) {
            const Buffer runs(data, "data", Access::write), tweak_bytes(tweak, "tweak");
            const nb::gil_scoped_release unlocked;
            self.apply_runs(direction(decrypt), runs.bytes(), run_length, tweak_bytes.bytes(),
                            first_index);
          },
          "decrypt"_a, "data"_a.none(), "run_length"_a, "tweak"_a.none(), "first_index"_a);
}

}  // namespace
}  // namespace pixveil::python

NB_MODULE(_native, module) {
  // Objects that a daemon thread still holds at exit are no leak worth a message to the user.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(pixveil::python::translate_error);

  module.def("backends", pixveil::backends);
  module.def("resolve_backend", pixveil::resolve_backend, "backend"_a);
  module.def("ciphers", [] {
    nb::list all;
    for (const auto& [name, key_size, block_size] : pixveil::ciphers()) {
      all.append(nb::make_tuple(name, key_size, block_size));
    }
    return all;
  });
  pixveil::python::bind_block_cipher(module);
  pixveil::python::bind_ff1(module);
}
