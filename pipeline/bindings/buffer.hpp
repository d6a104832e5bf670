#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "pixveil/ciphers.hpp"

namespace pixveil::python {

enum class Access { read, write };

// Borrows an object's memory, which then cannot move or be resized. Needs the GIL to come and go.
class Buffer {
 public:
  Buffer(nanobind::handle object, const char* role, Access access = Access::read) {
    const int flags = PyBUF_C_CONTIGUOUS | (access == Access::write ? PyBUF_WRITABLE : 0);
    // Some types, such as NumPy's dates, lend their bytes but cannot name their format.
    if (!borrow(object, flags | PyBUF_FORMAT) && !borrow(object, flags)) {
      throw Error(Errc::bad_argument, std::string(role) + " must be a " +
                                          (access == Access::write ? "writable, " : "") +
                                          "C-contiguous buffer, such as a bytearray or an array");
    }
    if (view_.format && holds_objects(view_.format)) {
      PyBuffer_Release(&view_);
      throw Error(Errc::bad_argument, std::string(role) + " holds Python objects, not bytes");
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  MutableBytes bytes() const {
    return {static_cast<std::uint8_t*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  // In a record's format, the name of each field stands between colons.
  static bool holds_objects(std::string_view format) {
    bool in_name = false;
    for (const char code : format) {
      if (code == 'O' && !in_name) return true;
      in_name ^= code == ':';
    }
    return false;
  }

  bool borrow(nanobind::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) == 0) return true;
    PyErr_Clear();
    return false;
  }

  Py_buffer view_;
};

}  // namespace pixveil::python
