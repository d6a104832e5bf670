"""ECB and CTR."""

import sys
from typing import TypeVar, overload

from pixveil import _native
from pixveil.ciphers._arguments import Buffer, check_cipher, integer
from pixveil.ciphers._catalogue import CIPHERS, resolve_backend

Out = TypeVar("Out", bound=Buffer)

_MAX_THREADS = 1024


class BlockCipher:
    """One of CIPHERS under one key. The round keys are wiped when the object goes.

    A call spreads a large buffer over as many as `threads`.
    """

    def __init__(self, name: str, key: Buffer, backend: str = "auto", *, threads: int = 1) -> None:
        check_cipher(name, CIPHERS)
        self.name = name
        self.backend = resolve_backend(backend)
        self._native = _native.BlockCipher(name, key, self.backend, _threads(threads))

    def __repr__(self) -> str:
        return f"<BlockCipher {self.name} on {self.backend}>"

    def encrypt_ecb(self, data: Buffer) -> bytes:
        """Encrypts whole blocks, each on its own. There is no padding."""
        return self._native.ecb(False, data)

    def decrypt_ecb(self, data: Buffer) -> bytes:
        """Undoes encrypt_ecb."""
        return self._native.ecb(True, data)

    @overload
    def ctr(self, iv: Buffer, data: Buffer, out: None = None) -> bytes: ...
    @overload
    def ctr(self, iv: Buffer, data: Buffer, out: Out) -> Out: ...
    def ctr(self, iv: Buffer, data: Buffer, out: object = None) -> object:
        """Encrypts or decrypts. The counter is the whole block, big-endian, and starts at `iv`.

        Returns new bytes, or else `out`: a writable buffer with as many bytes as `data`, which is
        either the same memory or apart from it. Never use a counter value twice under one key.
        """
        return self._native.ctr(iv, data, out)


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
    data: Buffer,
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
    data: Buffer,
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
    return _native.ctr_slices(
        name, keys, ivs, data, slice_size, out, resolve_backend(backend), _threads(threads)
    )


def _threads(threads: int) -> int:
    return integer(threads, "threads", 1, _MAX_THREADS)
