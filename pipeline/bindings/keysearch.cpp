#include "pixveil/keysearch.hpp"

#include <nanobind/stl/optional.h>

#include "common.hpp"

namespace pixveil::python {

void bind_keysearch(nb::module_& module) {
  module.def("search_key", [](nb::handle key, nb::handle plaintext, nb::handle ciphertext,
                              std::uint64_t first, std::uint64_t end, std::string_view backend) {
    const Buffer known(key, "key"), in(plaintext, "plaintext"), out(ciphertext, "ciphertext");
    const KeySearch search{known.bytes(), in.bytes(), out.bytes(), first, end};
    const nb::gil_scoped_release unlocked;
#ifndef PIXVEIL_CUDA_MISSING
    if (backend == "cuda") return cuda::search_key(search);
#endif
    return search_key(search, backend);
  });
}

}  // namespace pixveil::python
