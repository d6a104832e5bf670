"""How fast each cipher and backend is on this machine."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial

from pixveil.ciphers._arguments import check_cipher
from pixveil.ciphers._block import BlockCipher
from pixveil.ciphers._catalogue import CIPHERS
from pixveil.ciphers._drbg import CtrDrbg
from pixveil.ciphers._ff1 import FF1

MODES = ("CTR", "ECB", "FF1", "CTR_DRBG")
SIZE = 384 * 1024
_GPU_SIZE = 1920 * 1080 * 3
_RUN_LENGTH = 96  # bytes, as in a protected file
_RUNS = 512  # what one key covers there


def best_seconds(works: Sequence[Callable[[], object]], budget: float) -> list[float]:
    """The fastest call of each. They take turns, so a busy spell costs them all alike."""
    best = [float("inf")] * len(works)
    deadline = time.perf_counter() + budget
    while True:
        for index, work in enumerate(works):
            for _ in range(3):
                start = time.perf_counter()
                work()
                best[index] = min(best[index], time.perf_counter() - start)
        if time.perf_counter() > deadline:
            return best


def measure(name: str, backend: str, budget: float) -> dict[str, float]:
    """Bytes a second in each of MODES, on one thread, after about `budget` seconds.

    The cuda backend's rates include the copies. It has FF1 only for PIPO.
    """
    check_cipher(name, CIPHERS)
    key, iv = os.urandom(CIPHERS[name].key_size), os.urandom(CIPHERS[name].block_size)
    size = _GPU_SIZE if backend == "cuda" else SIZE
    runs = _GPU_SIZE // _RUN_LENGTH if backend == "cuda" else _RUNS
    data, out, pixels = os.urandom(size), bytearray(size), bytearray(_RUN_LENGTH * runs)
    cipher = BlockCipher(name, key, backend)
    works: dict[str, Callable[[], object]] = {
        "CTR": partial(cipher.ctr, iv, data, out),
        "ECB": partial(cipher.encrypt_ecb, data),
        "CTR_DRBG": partial(CtrDrbg(name, backend=backend).fill, out),
    }
    if backend != "cuda" or name.startswith("pipo-"):
        works["FF1"] = partial(FF1(name, key, 256, backend).encrypt_runs, pixels, _RUN_LENGTH)
    rates = {}
    for mode, seconds in zip(works, best_seconds(list(works.values()), budget), strict=True):
        rates[mode] = (len(pixels) if mode == "FF1" else size) / seconds
    return rates
