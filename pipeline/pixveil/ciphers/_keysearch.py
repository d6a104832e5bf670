"""A demonstration of key strength: forget a few bits of a test key, and search for them."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from pixveil import _native
from pixveil.ciphers import _cuda
from pixveil.ciphers._arguments import integer
from pixveil.ciphers._block import BlockCipher
from pixveil.ciphers._catalogue import resolve_backend
from pixveil.errors import BackendUnavailable

CIPHER = "pipo-128"
MAX_BITS = 40
_GPU_FROM_BITS = 31  # a CPU is through fewer before the runtime has started
_CPU_STEP = 1 << 22  # keys between two looks at the result and at Ctrl-C
_GPU_STEP = 1 << 31  # likewise


@dataclass(frozen=True, slots=True)
class Found:
    key: bytes
    ciphertext: bytes
    backend: str
    device: str
    keys_tried: int
    seconds: float

    @property
    def keys_per_second(self) -> float:
        return self.keys_tried / self.seconds

    @property
    def years_for_all_keys(self) -> float:
        return 2**128 / self.keys_per_second / (365.25 * 86400)


def demonstrate(
    test_key: bytes,
    bits: int,
    plaintext: bytes,
    backend: str = "auto",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Found:
    """Encrypts a block, clears the key's first `bits` bits, and finds them from the pair."""
    bits = integer(bits, "the number of unknown bits", 1, MAX_BITS)
    ciphertext = BlockCipher(CIPHER, test_key).encrypt_ecb(plaintext)
    known = (int.from_bytes(test_key, "little") >> bits << bits).to_bytes(16, "little")
    if backend == "auto" and bits >= _GPU_FROM_BITS and _cuda.auto.ready(CIPHER):
        backend = "cuda"
    backend = resolve_backend(backend)
    device, step = (_cuda.prepare(), _GPU_STEP) if backend == "cuda" else ("CPU", _CPU_STEP)

    first, total = int.from_bytes(known[:5], "little"), 1 << bits
    step = min(step, total)
    start = time.perf_counter()
    for done in range(step, total + 1, step):
        end = first + done
        hit = _native.search_key(known, plaintext, ciphertext, end - step, end, backend)
        seconds = time.perf_counter() - start
        progress(done, total)
        if hit is not None:
            key = hit.to_bytes(5, "little") + known[5:]
            if BlockCipher(CIPHER, key).encrypt_ecb(plaintext) == ciphertext:
                return Found(key, ciphertext, backend, device, done, seconds)
    raise BackendUnavailable(f"the search on {backend} missed the test key, so it is faulty here")
