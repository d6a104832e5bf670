// What one launch is given, and how its threads share the bytes.
//
// Row y of the grid is slice y, and a thread block covers one tile of it. A thread owns several
// pieces of 16 bytes, `piece_stride` apart, so each access of a warp is 512 contiguous bytes.
#pragma once

#include "kernels/instructions.hpp"

namespace pixveil::detail::gpu {

constexpr u32 block_threads = 128;
constexpr size_t piece_size = 16, piece_stride = block_threads * piece_size;

enum class Operation { ctr, encrypt, decrypt };

// A kernel parameter, so it lies in constant memory and is copied when the launch is queued.
struct Batch {
  static constexpr size_t table_words = 4088, counter_words = 4;

  const u8* in;
  u8* out;
  u64 size, slice_size;
  // For each slice: its first counter, least significant word first, and then its round keys.
  alignas(16) u32 table[table_words];
};
static_assert(sizeof(Batch) <= 32764, "the most that a kernel takes, from CUDA 12.1 on");

struct alignas(piece_size) Piece {
  u32 words[4];
};

// A block of 8 bytes uses `low` alone.
struct Counter {
  u64 low, high;

  PIXVEIL_INLINE Counter operator+(u64 blocks) const {
    const u64 sum = low + blocks;
    return {sum, high + (sum < low)};
  }
};

PIXVEIL_INLINE Piece load(const u8* from) {
#ifdef __CUDA_ARCH__
  const uint4 wide = __ldcs(reinterpret_cast<const uint4*>(from));
  return {{wide.x, wide.y, wide.z, wide.w}};
#else
  if (reinterpret_cast<std::uintptr_t>(from) % piece_size != 0) __builtin_trap();  // as a GPU does
  Piece piece;
  std::memcpy(&piece, from, piece_size);
  return piece;
#endif
}

PIXVEIL_INLINE void store(u8* to, Piece piece) {
#ifdef __CUDA_ARCH__
  const auto& [x, y, z, w] = piece.words;
  __stcs(reinterpret_cast<uint4*>(to), make_uint4(x, y, z, w));
#else
  if (reinterpret_cast<std::uintptr_t>(to) % piece_size != 0) __builtin_trap();
  std::memcpy(to, &piece, piece_size);
#endif
}

PIXVEIL_INLINE Piece operator^(Piece a, Piece b) {
  PIXVEIL_UNROLL
  for (size_t i = 0; i < 4; ++i) a.words[i] ^= b.words[i];
  return a;
}

// A thread's pieces, where the slice ends among them or the memory is not aligned.
struct Ragged {
  u32 left;  // bytes from the thread's first piece to the end of the slice or tile
  bool aligned;

  PIXVEIL_INLINE u32 size_of(size_t j) const {
    return left > j * piece_stride ? static_cast<u32>(smaller(left - j * piece_stride, 16)) : 0;
  }

  // The bytes shift through the words, since indexing them would put them in local memory.
  PIXVEIL_INLINE Piece read(const u8* first, size_t j) const {
    if (aligned && size_of(j) == piece_size) return load(first + j * piece_stride);
    u32 a = 0, b = 0, c = 0, d = 0;
    PIXVEIL_ROLLED
    for (u32 i = size_of(j); i > 0; --i) {
      d = permute<0x6543>(c, d), c = permute<0x6543>(b, c), b = permute<0x6543>(a, b);
      a = a << 8 | first[j * piece_stride + i - 1];
    }
    return {{a, b, c, d}};
  }

  PIXVEIL_INLINE void write(u8* first, size_t j, Piece piece) const {
    if (aligned && size_of(j) == piece_size) return store(first + j * piece_stride, piece);
    auto& [a, b, c, d] = piece.words;
    PIXVEIL_ROLLED
    for (u32 i = 0; i < size_of(j); ++i) {
      first[j * piece_stride + i] = static_cast<u8>(a);
      a = permute<0x4321>(a, b), b = permute<0x4321>(b, c), c = permute<0x4321>(c, d), d >>= 8;
    }
  }
};

// A load cannot pass a store that may alias it, so several loads are started before their stores.
template <size_t Count>
PIXVEIL_INLINE void xor_whole(const u8* in, u8* out, const Piece (&keystream)[Count]) {
  constexpr size_t group = 8;
  PIXVEIL_UNROLL
  for (size_t first = 0; first < Count; first += group) {
    Piece data[group];
    PIXVEIL_UNROLL
    for (size_t j = 0; j < group; ++j) data[j] = load(in + (first + j) * piece_stride);
    PIXVEIL_UNROLL
    for (size_t j = 0; j < group; ++j) {
      store(out + (first + j) * piece_stride, data[j] ^ keystream[first + j]);
    }
  }
}

// All that one thread does. Threads share nothing, so the host may run them in any order.
//
// A Cipher has block_size, key_words, pieces (for each thread), and:
//   keystream(keys, counter, pieces)   `counter` belongs to the first block of the first piece
//   crypt<Decrypt>(keys, pieces)
template <class Cipher, Operation Op>
PIXVEIL_INLINE void run_thread(const Batch& batch, u32 slice, u32 tile, u32 thread) {
  constexpr size_t count = Cipher::pieces, tile_size = count * piece_stride;
  const u64 start = slice * batch.slice_size, at = u64{tile} * tile_size + thread * piece_size;
  const u64 length = smaller(batch.slice_size, batch.size - start);
  // The thread block leaves as one, so that the key loads after this stay uniform.
  if (u64{tile} * tile_size >= length) return;

  const u32* const entry = batch.table + slice * (Batch::counter_words + Cipher::key_words);
  const u32* const keys = entry + Batch::counter_words;
  const u64 offset = start + smaller(at, length);
  const u8* const in = batch.in + offset;
  u8* const out = batch.out + offset;
  const auto addresses = reinterpret_cast<std::uintptr_t>(batch.in) | start |
                         reinterpret_cast<std::uintptr_t>(batch.out);
  const bool aligned = addresses % piece_size == 0;
  const Ragged ragged{static_cast<u32>(smaller(start + length - offset, tile_size)), aligned};
  const bool whole = aligned && length - u64{tile} * tile_size >= tile_size;

  Piece pieces[count];
  if constexpr (Op == Operation::ctr) {
    const Counter first{u64{entry[1]} << 32 | entry[0], u64{entry[3]} << 32 | entry[2]};
    Cipher::keystream(keys, first + at / Cipher::block_size, pieces);
    if (whole) return xor_whole(in, out, pieces);
    PIXVEIL_UNROLL
    for (size_t j = 0; j < count; ++j) ragged.write(out, j, pieces[j] ^ ragged.read(in, j));
  } else {
    if (whole) {
      PIXVEIL_UNROLL
      for (size_t j = 0; j < count; ++j) pieces[j] = load(in + j * piece_stride);
    } else {
      PIXVEIL_UNROLL
      for (size_t j = 0; j < count; ++j) pieces[j] = ragged.read(in, j);
    }
    Cipher::template crypt<Op == Operation::decrypt>(keys, pieces);
    PIXVEIL_UNROLL
    for (size_t j = 0; j < count; ++j) ragged.write(out, j, pieces[j]);
  }
}

// The loops of rounds/words.hpp, kept rolled so that they fit the instruction cache.
template <class Rounds, size_t Count, class State>
PIXVEIL_INLINE void finish_rounds(const u32* keys, u32 first, State& x) {
  PIXVEIL_ROLLED
  for (u32 r = first; r < Count; r += u32{Rounds::stride}) Rounds::step(keys, r, x);
  Rounds::leave(keys, x);
}

template <class Rounds, size_t Count, bool Decrypt, class State>
PIXVEIL_INLINE void run_rounds(const u32* keys, State& x) {
  if constexpr (Decrypt) {
    Rounds::unleave(keys, x);
    PIXVEIL_ROLLED
    for (u32 r = Count; r > 0; r -= u32{Rounds::stride}) {
      Rounds::unstep(keys, r - u32{Rounds::stride}, x);
    }
    Rounds::unenter(keys, x);
  } else {
    Rounds::enter(keys, x);
    finish_rounds<Rounds, Count>(keys, 0, x);
  }
}

}  // namespace pixveil::detail::gpu
