// What the parts of the module share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>

#include "buffer.hpp"

namespace pixveil::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_block_cipher(nb::module_& module);
void bind_ff1(nb::module_& module);
void bind_drbg(nb::module_& module);
void bind_keysearch(nb::module_& module);
void bind_cuda(nb::module_& module);

// Bytes that `write` must fill, since they are left uninitialised.
template <class Write>
nb::object new_bytes(std::size_t size, Write write) {
  nb::object result = nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!result.is_valid()) throw nb::python_error();
  write(MutableBytes(reinterpret_cast<std::uint8_t*>(PyBytes_AsString(result.ptr())), size));
  return result;
}

// A Python function that may be called, copied and dropped without the GIL, but is made with it.
inline std::shared_ptr<nb::object> hold(nb::object function) {
  return {new nb::object(std::move(function)), [](nb::object* held) {
            const nb::gil_scoped_acquire locked;
            delete held;
          }};
}

inline EncryptBlocks calling_python(nb::object encrypt) {
  return [held = hold(std::move(encrypt))](MutableBytes blocks) {
    const nb::gil_scoped_acquire locked;
    const Buffer result((*held)(nb::bytes(blocks.data(), blocks.size())), "the cipher's result");
    if (result.bytes().size() != blocks.size()) {
      throw Error(Errc::bad_argument, "the cipher changed the length of its blocks");
    }
    std::memcpy(blocks.data(), result.bytes().data(), blocks.size());
  };
}

}  // namespace pixveil::python
