// The kernels as cudaLaunchKernel takes them. kernels.cu defines the three functions for the GPU,
// and the tests' mock runtime for the host.
#pragma once

#include <array>

#include "kernels/ciphers.hpp"

namespace pixveil::detail::gpu {

struct CipherKernels {
  const char* name;
  const void* entries[3];  // by Operation
  size_t tile_size, key_words;
  bool masked_key;  // the table holds a mask for each key bit, and not Schedule::keys

  size_t entry_words() const { return Batch::counter_words + key_words; }
  size_t slices_per_launch() const { return Batch::table_words / entry_words(); }
};

using AllKernels = std::array<CipherKernels, 9>;

const AllKernels& cipher_kernels();
const void* search_kernel();
const void* ff1_kernel();

// `Entry<Cipher, Op>::address()` is one kernel.
template <template <class, Operation> class Entry, class Cipher>
CipherKernels describe(const char* name) {
  return {name,
          {Entry<Cipher, Operation::ctr>::address(), Entry<Cipher, Operation::encrypt>::address(),
           Entry<Cipher, Operation::decrypt>::address()},
          Cipher::pieces * piece_stride,
          Cipher::key_words,
          Cipher::masked_key};
}

template <template <class, Operation> class Entry>
AllKernels describe_all() {
  return {describe<Entry, pipo_128>("pipo-128"),
          describe<Entry, pipo_256>("pipo-256"),
          describe<Entry, hight>("hight"),
          describe<Entry, lea_128>("lea-128"),
          describe<Entry, lea_192>("lea-192"),
          describe<Entry, lea_256>("lea-256"),
          describe<Entry, cham_64_128>("cham-64-128"),
          describe<Entry, cham_128_128>("cham-128-128"),
          describe<Entry, cham_128_256>("cham-128-256")};
}

}  // namespace pixveil::detail::gpu
