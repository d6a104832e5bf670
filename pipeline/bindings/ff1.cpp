#include <nanobind/stl/vector.h>

#include "common.hpp"

namespace pixveil::python {
namespace {

Direction direction(bool decrypt) { return decrypt ? Direction::decrypt : Direction::encrypt; }

std::vector<std::uint16_t> read_numerals(nb::handle values, std::uint32_t radix) {
  const auto fail = [] {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
    PyErr_Clear();
    throw Error(Errc::bad_argument, "numerals must be a sequence of integers");
  };
  // A tuple, which no item's __index__ can change meanwhile.
  const nb::tuple items = nb::steal<nb::tuple>(PySequence_Tuple(values.ptr()));
  if (!items.is_valid()) fail();
  std::vector<std::uint16_t> numerals;
  numerals.reserve(items.size());
  for (const nb::handle item : items) {
    int overflow;
    const long value = PyLong_AsLongAndOverflow(item.ptr(), &overflow);
    if (value == -1 && PyErr_Occurred()) fail();
    if (value < 0 || value >= static_cast<long>(radix)) {
      throw Error(Errc::bad_argument, "numerals must be from 0 to " + std::to_string(radix - 1));
    }
    numerals.push_back(static_cast<std::uint16_t>(value));
  }
  return numerals;
}

}  // namespace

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
          [](const FF1& self, bool decrypt, nb::handle values, nb::handle tweak) {
            std::vector<std::uint16_t> numerals = read_numerals(values, self.radix());
            const Buffer tweak_bytes(tweak, "tweak");
            const nb::gil_scoped_release unlocked;
            self.apply(direction(decrypt), numerals, tweak_bytes.bytes());
            return numerals;
          },
          "decrypt"_a, "numerals"_a.none(), "tweak"_a.none())
      .def(
          "apply_many",
          // `numerals` is a new array of the caller's, and so is aligned.
          [](const FF1& self, bool decrypt, nb::handle numerals, bool wide, std::size_t length,
             nb::handle tweaks, bool each) {
            const Buffer values(numerals, "values", Access::write), tweak_bytes(tweaks, "tweaks");
            const MutableBytes bytes = values.bytes();
            const auto apply = [&](auto span) {
              const nb::gil_scoped_release unlocked;
              self.apply_many(direction(decrypt), span, length, tweak_bytes.bytes(),
                              each ? Tweaks::each : Tweaks::shared);
            };
            wide
                ? apply(std::span(reinterpret_cast<std::uint16_t*>(bytes.data()), bytes.size() / 2))
                : apply(bytes);
          },
          "decrypt"_a, "numerals"_a, "wide"_a, "length"_a, "tweaks"_a.none(), "each"_a)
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

}  // namespace pixveil::python
