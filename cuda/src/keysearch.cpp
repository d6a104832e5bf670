// The search on the CPU. This file needs no CUDA.
#include "keysearch.hpp"

#include "checks.hpp"
#include "search_vectors.hpp"

namespace pixveil {
namespace detail::gpu {

Search checked_search(const KeySearch& request, u64* found) {
  if (request.key.size() != 16) throw Error(Errc::bad_key, "the test key must have 16 bytes");
  if (request.plaintext.size() != 8 || request.ciphertext.size() != 8) {
    refuse("the known blocks must have 8 bytes each");
  }
  if (request.first > request.end || request.end > u64{1} << candidate_bits) {
    refuse("the search covers at most 40 bits of a key");
  }
  Search search{request.first, request.end, found, {}, {}, {}};
  write_key_masks(request.key, search.key);
  write_masks(request.plaintext, search.plaintext);
  write_masks(request.ciphertext, search.ciphertext);
  return search;
}

}  // namespace detail::gpu

std::optional<std::uint64_t> search_key(const KeySearch& request, std::string_view backend) {
  using namespace detail::gpu;
  std::uint64_t found = no_candidate;
  const Search search = checked_search(request, &found);
  [[maybe_unused]] const bool wide = resolve_backend(backend).starts_with("avx");
#ifdef __x86_64__
  wide ? search_with_avx2(search) : search_with<4>(search);
#else
  search_with<4>(search);
#endif
  return found == no_candidate ? std::nullopt : std::optional(found);
}

}  // namespace pixveil
