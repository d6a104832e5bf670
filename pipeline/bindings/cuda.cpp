// Compiled only in a build with CUDA.
#include "pixveil/cuda.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <deque>
#include <optional>

#include "common.hpp"
#include "pixveil/drbg.hpp"

namespace pixveil::python {
namespace {

// GPU memory. The Python side keeps its owner alive.
struct DeviceBytes {
  MutableBytes bytes;
  nb::ndarray<nb::ro> borrowed{};  // from DLPack
};

template <class... Constraints>
DeviceBytes from_dlpack(nb::handle capsule) {
  nb::ndarray<nb::c_contig, Constraints...> array;
  if (!nb::try_cast(capsule, array, false)) {
    throw Error(Errc::bad_argument, "a GPU array must be C-contiguous, and writable if it is out");
  }
  auto* const first = static_cast<std::uint8_t*>(const_cast<void*>(array.data()));
  return {{first, array.nbytes()}, nb::ndarray<nb::ro>(array)};
}

// A host buffer or DeviceBytes.
class Operand {
 public:
  Operand(nb::handle object, const char* role, Access access = Access::read)
      : on_device(nb::isinstance<DeviceBytes>(object)) {
    bytes = on_device ? nb::cast<const DeviceBytes&>(object).bytes
                      : host_.emplace(object, role, access).bytes();
  }

  const bool on_device;
  MutableBytes bytes;

 private:
  std::optional<Buffer> host_;
};

// Runs kernel(in, out, memory) without the GIL. Returns new bytes if `out` is None.
template <class Kernel>
nb::object transform(nb::handle data, nb::handle out, std::uintptr_t stream, std::size_t threads,
                     Kernel kernel) {
  const Operand in(data, "data");
  std::optional<Operand> given;
  if (!out.is_none()) given.emplace(out, "out", Access::write);
  if (in.on_device != (given && given->on_device)) {
    throw Error(Errc::bad_argument, "data and out must both be on the GPU, or both on the host");
  }
  const auto run = [&](MutableBytes target) {
    const nb::gil_scoped_release unlocked;
    kernel(in.bytes, target, cuda::Memory{in.on_device, stream, threads});
  };
  if (!given) return new_bytes(in.bytes.size(), run);
  run(given->bytes);
  return nb::none();
}

CtrDrbg::Keystreams on_gpu(std::string_view name, cuda::Memory memory = {}) {
  return [=](Bytes keys, Bytes ivs, MutableBytes out, std::size_t slice_size) {
    cuda::keystreams(name, keys, ivs, out, slice_size, memory);
  };
}

void bind_memory(nb::module_& module) {
  nb::class_<DeviceBytes>(module, "DeviceBytes")
      .def("__init__",
           [](DeviceBytes* self, std::uintptr_t address, std::size_t size) {
             new (self) DeviceBytes{{reinterpret_cast<std::uint8_t*>(address), size}};
           })
      .def_static("from_dlpack", [](nb::handle capsule, bool writable) {
        return writable ? from_dlpack<>(capsule) : from_dlpack<nb::ro>(capsule);
      });

  module.def("cuda_pinned", [](std::size_t size) {
    auto buffer = std::make_unique<cuda::PinnedBuffer>(size);
    std::uint8_t* const first = buffer->bytes().data();
    const nb::capsule owner(buffer.release(), [](void* held) noexcept {
      delete static_cast<cuda::PinnedBuffer*>(held);
    });
    return nb::ndarray<nb::numpy, std::uint8_t>(first, {size}, owner);
  });
}

void bind_ciphers(nb::module_& module) {
  nb::class_<cuda::BlockCipher>(module, "CudaCipher")
      .def("__init__",
           [](cuda::BlockCipher* self, std::string_view name, nb::handle key) {
             new (self) cuda::BlockCipher(name, Buffer(key, "key").bytes());
           })
      .def(
          "ecb",
          [](const cuda::BlockCipher& self, bool decrypt, nb::handle data, std::size_t threads) {
            return transform(data, nb::none(), 0, threads, [&](auto in, auto out, auto memory) {
              self.ecb(decrypt ? Direction::decrypt : Direction::encrypt, in, out, memory);
            });
          },
          "decrypt"_a, "data"_a.none(), "threads"_a)
      .def(
          "ctr",
          [](const cuda::BlockCipher& self, nb::handle iv, nb::handle data, nb::handle out,
             std::uintptr_t stream, std::size_t threads) {
            const Buffer counter(iv, "iv");
            return transform(data, out, stream, threads, [&](auto in, auto to, auto memory) {
              self.ctr(counter.bytes(), in, to, memory);
            });
          },
          "iv"_a.none(), "data"_a.none(), "out"_a.none(), "stream"_a, "threads"_a);

  module.def(
      "cuda_ctr_slices",
      [](std::string_view name, nb::handle keys, nb::handle ivs, std::size_t slice_size,
         nb::handle data, nb::handle out, std::uintptr_t stream, std::size_t threads) {
        const Buffer all_keys(keys, "keys"), all_ivs(ivs, "ivs");
        return transform(data, out, stream, threads, [&](auto in, auto to, auto memory) {
          cuda::ctr_slices(name, all_keys.bytes(), all_ivs.bytes(), in, to, slice_size, memory);
        });
      },
      "name"_a, "keys"_a.none(), "ivs"_a.none(), "slice_size"_a, "data"_a.none(), "out"_a.none(),
      "stream"_a, "threads"_a);
}

void bind_ff1_runs(nb::module_& module) {
  module.def("cuda_has_ff1_kernel", cuda::has_ff1_kernel);
  module.def(
      "cuda_ff1_runs",
      [](std::string_view name, bool decrypt, nb::list parts) {
        std::deque<Buffer> held;
        std::vector<cuda::Ff1Runs> all;
        for (const nb::handle part : parts) {
          all.push_back({held.emplace_back(part[0], "key").bytes(),
                         held.emplace_back(part[1], "tweak").bytes(),
                         held.emplace_back(part[2], "data", Access::write).bytes(),
                         nb::cast<std::size_t>(part[3]), nb::cast<std::uint32_t>(part[4])});
        }
        const nb::gil_scoped_release unlocked;
        cuda::ff1_runs(name, decrypt ? Direction::decrypt : Direction::encrypt, all);
      },
      "name"_a, "decrypt"_a, "parts"_a);
}

void bind_random(nb::module_& module) {
  module.def(
      "cuda_generate",
      [](CtrDrbg& drbg, std::string_view name, std::size_t size, nb::handle additional) {
        const Buffer input(additional, "additional");
        return new_bytes(size, [&](MutableBytes out) {
          const nb::gil_scoped_release unlocked;
          drbg.generate(out, input.bytes(), on_gpu(name));
        });
      },
      "drbg"_a, "name"_a, "size"_a, "additional"_a.none());
  module.def("cuda_random_bytes", [](CtrDrbg& drbg, std::string_view name, std::size_t size) {
    return new_bytes(size, [&](MutableBytes out) {
      const nb::gil_scoped_release unlocked;
      drbg.fill(out, on_gpu(name));
    });
  });
  module.def(
      "cuda_fill",
      [](CtrDrbg& drbg, std::string_view name, nb::handle out, std::uintptr_t stream) {
        const Operand target(out, "out", Access::write);
        const nb::gil_scoped_release unlocked;
        drbg.fill(target.bytes, on_gpu(name, {target.on_device, stream}));
      },
      "drbg"_a, "name"_a, "out"_a.none(), "stream"_a);
}

}  // namespace

void bind_cuda(nb::module_& module) {
  module.def("cuda_has_driver", cuda::has_driver);
  module.def("cuda_prepare", cuda::prepare, nb::call_guard<nb::gil_scoped_release>());
  bind_memory(module);
  bind_ciphers(module);
  bind_ff1_runs(module);
  bind_random(module);
}

}  // namespace pixveil::python
