"""Random bytes."""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial

from pixveil import _native
from pixveil.ciphers import _aes, _cuda, _device
from pixveil.ciphers._arguments import Buffer, check_cipher, integer
from pixveil.ciphers._catalogue import CIPHERS, cpu_backend, resolve_backend
from pixveil.ciphers._device import DeviceArray
from pixveil.errors import UsageError

_NAMES = (*CIPHERS, *_aes.KEY_SIZES)


class CtrDrbg:
    """NIST SP 800-90A's CTR_DRBG, with the derivation function, over AES or one of CIPHERS.

    The system seeds it, and reseeds it in a forked child, after `reseed_interval` requests, and
    before every request under `prediction_resistance`. Threads may share it.

    `entropy(size)` replaces the system as the source, and returns at least `size` bytes. It is
    called for the entropy, then for the nonce, then once for each reseed.
    """

    def __init__(
        self,
        name: str = "lea-256",
        *,
        personalization: Buffer = b"",
        prediction_resistance: bool = False,
        reseed_interval: int | None = None,
        entropy: Callable[[int], Buffer] | None = None,
        backend: str = "auto",
    ) -> None:
        check_cipher(name, _NAMES)
        if entropy is not None and not callable(entropy):
            raise UsageError("entropy must be a function from a size to bytes")
        self.name = name
        if backend == "cuda" and name not in CIPHERS:
            raise UsageError(f"the cuda backend has no {name}", f"choose from {', '.join(CIPHERS)}")
        self.backend = resolve_backend(backend)
        self._asked = backend if name in CIPHERS else self.backend
        interval = 0
        if reseed_interval is not None:
            interval = integer(reseed_interval, "reseed_interval", 1, 2**48)
        options = (personalization, bool(prediction_resistance), interval, entropy)
        if name in _aes.KEY_SIZES:
            make = partial(_aes.encryptor, name)
            self._native = _native.CtrDrbg.over(
                make, _aes.KEY_SIZES[name], _aes.BLOCK_SIZE, *options
            )
        else:
            self._native = _native.CtrDrbg(name, cpu_backend(self.backend), *options)
        self._locks: dict[int, threading.Lock] = {}

    def __repr__(self) -> str:
        return f"<CtrDrbg {self.name}>"

    @property
    def max_request(self) -> int:
        """The most bytes that generate gives: 65,536, or 1,024 with an 8-byte block."""
        return self._native.max_request()

    def generate(self, size: int, additional: Buffer = b"") -> bytes:
        """One request of the standard, which mixes in `additional`."""
        size = integer(size, "a request's size", 0, self.max_request)
        with self._lock():
            if self.backend == "cuda":
                return _native.cuda_generate(self._native, self.name, size, additional)
            return self._native.generate(size, additional)

    def random_bytes(self, size: int) -> bytes:
        """Any number of bytes, as a series of the largest requests."""
        size = integer(size, "size", 0, sys.maxsize // 2)
        with self._lock():
            if self._on_gpu(size):
                return _native.cuda_random_bytes(self._native, self.name, size)
            return self._native.random_bytes(size)

    def fill(self, out: "Buffer | DeviceArray") -> None:
        """Like random_bytes, over a writable buffer or an array on the GPU."""
        borrowed = _device.operands(out, out, self._asked)
        with self._lock():
            if borrowed:
                _native.cuda_fill(self._native, self.name, borrowed.out, borrowed.stream)
            elif self._on_gpu(_cuda.size_of(out)):
                _native.cuda_fill(self._native, self.name, out, 0)
            else:
                self._native.fill(out)

    def reseed(self, additional: Buffer = b"") -> None:
        """Mixes in fresh entropy, and `additional`."""
        with self._lock():
            self._native.reseed(additional)

    def _on_gpu(self, size: int) -> bool:
        return _cuda.chosen(self.name, self._asked, size, slice_size=self.max_request)

    def _lock(self) -> threading.Lock:
        # One for each process: a fork may copy a lock that a thread of the parent holds.
        return self._locks.setdefault(os.getpid(), threading.Lock())
