#include "search_vectors.hpp"

namespace pixveil::detail::gpu {

void search_with_avx2(const Search& search) { search_with<8>(search); }

}  // namespace pixveil::detail::gpu
