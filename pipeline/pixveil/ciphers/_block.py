"""ECB and CTR."""

import sys
from typing import TypeVar, overload

from pixveil import _native
from pixveil.ciphers import _cuda, _device
from pixveil.ciphers._arguments import Buffer, check_cipher, integer
from pixveil.ciphers._catalogue import CIPHERS, cpu_backend, resolve_backend
from pixveil.ciphers._device import DeviceArray, Operands

Out = TypeVar("Out", bound="Buffer | DeviceArray")

_MAX_THREADS = 1024


class BlockCipher:
    """One of CIPHERS under one key. The round keys are wiped when the object goes.

    A call spreads a large buffer over as many as `threads`.
    """

    def __init__(self, name: str, key: Buffer, backend: str = "auto", *, threads: int = 1) -> None:
        check_cipher(name, CIPHERS)
        self.name = name
        self.backend = resolve_backend(backend)
        self._asked, self._threads = backend, _threads(threads)
        self._native = _native.BlockCipher(name, key, cpu_backend(self.backend), self._threads)
        if _cuda.COMPILED and backend in ("auto", "cuda"):
            self._gpu = _native.CudaCipher(name, key)

    def __repr__(self) -> str:
        return f"<BlockCipher {self.name} on {self.backend}>"

    def encrypt_ecb(self, data: Buffer) -> bytes:
        """Encrypts whole blocks, each on its own. There is no padding."""
        return self._ecb(False, data)

    def decrypt_ecb(self, data: Buffer) -> bytes:
        """Undoes encrypt_ecb."""
        return self._ecb(True, data)

    @overload
    def ctr(self, iv: Buffer, data: Buffer, out: None = None) -> bytes: ...
    @overload
    def ctr(self, iv: Buffer, data: "Buffer | DeviceArray", out: Out) -> Out: ...
    def ctr(self, iv: Buffer, data: object, out: object = None) -> object:
        """Encrypts or decrypts. The counter is the whole block, big-endian, and starts at `iv`.

        Returns new bytes, or else `out`: a writable buffer with as many bytes as `data`, which is
        either the same memory or apart from it. Never use a counter value twice under one key.
        `data` and `out` may both be arrays on the GPU.
        """
        if gpu := _for_gpu(self.name, self._asked, data, out, self._threads):
            return _result(self._gpu.ctr(iv, *gpu, self._threads), out)
        return self._native.ctr(iv, data, out)

    def _ecb(self, decrypt: bool, data: Buffer) -> bytes:
        if _cuda.chosen(self.name, self._asked, _cuda.size_of(data), self._threads):
            return self._gpu.ecb(decrypt, data, self._threads)
        return self._native.ecb(decrypt, data)


@overload
def ctr_slices(
    name: str,
    keys: Buffer,
    ivs: Buffer,
    data: Buffer,
    slice_size: int,
    *,
    out: None = None,
    backend: str = "auto",
    threads: int = 1,
) -> bytes: ...
@overload
def ctr_slices(
    name: str,
    keys: Buffer,
    ivs: Buffer,
    data: "Buffer | DeviceArray",
    slice_size: int,
    *,
    out: Out,
    backend: str = "auto",
    threads: int = 1,
) -> Out: ...
def ctr_slices(
    name: str,
    keys: Buffer,
    ivs: Buffer,
    data: object,
    slice_size: int,
    *,
    out: object = None,
    backend: str = "auto",
    threads: int = 1,
) -> object:
    """CTR on each `slice_size` bytes of `data` under its own key and IV. The last may be short.

    `keys` and `ivs` hold exactly one for each slice, back to back. `out` is as in BlockCipher.ctr.
    """
    check_cipher(name, CIPHERS)
    slice_size = integer(slice_size, "slice_size", 1, sys.maxsize)
    resolved, threads = resolve_backend(backend), _threads(threads)
    if gpu := _for_gpu(name, backend, data, out, threads, slice_size):
        return _result(_native.cuda_ctr_slices(name, keys, ivs, slice_size, *gpu, threads), out)
    return _native.ctr_slices(name, keys, ivs, data, slice_size, out, resolved, threads)


def _for_gpu(
    name: str, backend: str, data: object, out: object, threads: int, slice_size: int = sys.maxsize
) -> Operands | None:
    if borrowed := _device.operands(data, out, backend):
        return borrowed
    chosen = _cuda.chosen(name, backend, _cuda.size_of(data), threads, slice_size)
    return Operands(data, out) if chosen else None


def _result(new_bytes: bytes | None, out: object) -> object:
    return new_bytes if out is None else out


def _threads(threads: int) -> int:
    return integer(threads, "threads", 1, _MAX_THREADS)
