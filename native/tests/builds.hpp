#pragma once

#include <vector>

#include "dispatch.hpp"

namespace pixveil::detail {

extern const KernelTable emulated_avx512_kernels;
extern const KernelTable emulated_avx512_gfni_kernels;

// Every build that runs here. An emulated one has no `supported`, and no name in the interface.
inline std::vector<Build> testable_builds() {
  std::vector<Build> all;
  for (const Build& build : builds()) {
    if (build.supported()) all.push_back(build);
  }
#ifdef PIXVEIL_EMULATE_AVX512
  all.push_back({"emulated avx512", &emulated_avx512_kernels, nullptr});
  all.push_back({"emulated avx512 with GFNI", &emulated_avx512_gfni_kernels, nullptr});
#endif
  return all;
}

}  // namespace pixveil::detail
