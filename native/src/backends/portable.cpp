// The compiler's generic 128-bit vectors, which it maps to what every processor of the target has.
#include <type_traits>
#include <utility>

#include "kernels/all.hpp"

namespace pixveil::detail {
namespace {

template <int Bits>
using Lane = std::conditional_t<
    Bits == 8, u8, std::conditional_t<Bits == 16, u16, std::conditional_t<Bits == 32, u32, u64>>>;

template <int Bits>
struct VectorOf {
  typedef Lane<Bits> type [[gnu::vector_size(16)]];
};

template <int Bits>
using Vector = typename VectorOf<Bits>::type;

struct Generic {
  static constexpr size_t registers = 16;
  Vector<64> bits;

  template <class T>
  PIXVEIL_INLINE static Generic of(T vector) {
    return {reinterpret_cast<Vector<64>>(vector)};
  }
  template <int Bits>
  PIXVEIL_INLINE Vector<Bits> as() const {
    return reinterpret_cast<Vector<Bits>>(bits);
  }

  PIXVEIL_INLINE static Generic splat32(u32 word) { return of(Vector<32>{word, word, word, word}); }
  PIXVEIL_INLINE static Generic load(const u8* from) {
    Generic vector;
    std::memcpy(&vector.bits, from, sizeof vector.bits);
    return vector;
  }
  PIXVEIL_INLINE void store(u8* to) const { std::memcpy(to, &bits, sizeof bits); }
};

PIXVEIL_INLINE Generic operator^(Generic a, Generic b) { return {a.bits ^ b.bits}; }
PIXVEIL_INLINE Generic operator&(Generic a, Generic b) { return {a.bits & b.bits}; }
PIXVEIL_INLINE Generic operator|(Generic a, Generic b) { return {a.bits | b.bits}; }
PIXVEIL_INLINE Generic andnot(Generic a, Generic b) { return {~a.bits & b.bits}; }

template <int Bits>
PIXVEIL_INLINE Generic shift_left(Generic a) {
  return {a.bits << Bits};
}

template <int Bits>
PIXVEIL_INLINE Generic shift_right(Generic a) {
  return {a.bits >> Bits};
}

template <int Bits>
PIXVEIL_INLINE Generic add(Generic a, Generic b) {
  return Generic::of(a.as<Bits>() + b.as<Bits>());
}

template <int Bits>
PIXVEIL_INLINE Generic subtract(Generic a, Generic b) {
  return Generic::of(a.as<Bits>() - b.as<Bits>());
}

template <int Bits>
PIXVEIL_INLINE Generic at_least(Generic a, Generic b) {
  return Generic::of(a.as<Bits>() >= b.as<Bits>());
}

template <int Bits, int N>
PIXVEIL_INLINE Generic rotl(Generic a) {
  if constexpr (Bits == 8) {  // Few processors shift bytes.
    const Generic low = Generic::splat32(repeat<8>((1u << N) - 1));
    return andnot(low, shift_left<N>(a)) | (shift_right<8 - N>(a) & low);
  } else {
    return Generic::of(a.as<Bits>() << N | a.as<Bits>() >> (Bits - N));
  }
}

PIXVEIL_INLINE Generic swap_bytes(Generic a) { return rotl<32, 16>(rotl<16, 8>(a)); }

template <int Bits, size_t First, size_t... I>
PIXVEIL_INLINE Generic zip(Generic a, Generic b, std::index_sequence<I...>) {
#ifdef __clang__
  return Generic::of(__builtin_shufflevector(a.as<Bits>(), b.as<Bits>(),
                                             (First + I / 2 + I % 2 * sizeof...(I))...));
#else
  return Generic::of(__builtin_shuffle(a.as<Bits>(), b.as<Bits>(),
                                       Vector<Bits>{(First + I / 2 + I % 2 * sizeof...(I))...}));
#endif
}

template <int Bits>
PIXVEIL_INLINE Generic zip_low(Generic a, Generic b) {
  return zip<Bits, 0>(a, b, std::make_index_sequence<128 / Bits>{});
}

template <int Bits>
PIXVEIL_INLINE Generic zip_high(Generic a, Generic b) {
  return zip<Bits, 64 / Bits>(a, b, std::make_index_sequence<128 / Bits>{});
}

}  // namespace

constinit const KernelTable portable_kernels =
    make_kernel_table<Generic, Lanes<Pipo, Generic, 1>>();

}  // namespace pixveil::detail
