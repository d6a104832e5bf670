// pixveil._native. Its typed and documented face is pixveil.ciphers.
#include <nanobind/stl/vector.h>

#include "common.hpp"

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
    case Errc::no_entropy:
      break;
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

}  // namespace
}  // namespace pixveil::python

NB_MODULE(_native, module) {
  using namespace pixveil::python;
  // Objects that a daemon thread still holds at exit are no leak worth a message to the user.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);

  module.def("backends", pixveil::backends);
  module.def("resolve_backend", pixveil::resolve_backend, "backend"_a);
  module.def("ciphers", [] {
    nb::list all;
    for (const auto& [name, key_size, block_size] : pixveil::ciphers()) {
      all.append(nb::make_tuple(name, key_size, block_size));
    }
    return all;
  });
  bind_block_cipher(module);
  bind_ff1(module);
  bind_drbg(module);
  bind_keysearch(module);
#ifdef PIXVEIL_CUDA_MISSING
  module.attr("CUDA_MISSING") = PIXVEIL_CUDA_MISSING;
#else
  module.attr("CUDA_MISSING") = nb::none();
  bind_cuda(module);
#endif
}
