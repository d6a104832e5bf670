"""Format-preserving encryption."""

import operator
import threading
from collections.abc import Callable, Iterable

from pixveil import _native
from pixveil.ciphers._arguments import Buffer, check_cipher, integer
from pixveil.ciphers._catalogue import CIPHERS, resolve_backend
from pixveil.errors import BadKey, UsageError

_AES_KEY_SIZES = {"aes-128": 16, "aes-192": 24, "aes-256": 32}
_AES_BLOCK_SIZE = 16
_NAMES = (*CIPHERS, *_AES_KEY_SIZES)
_MAX_UINT32 = 2**32 - 1


class FF1:
    """NIST SP 800-38G's FF1 over AES, or the same construction over one of CIPHERS.

    A ciphertext has its plaintext's length and radix (2 to 65536). radix ** length must reach a
    million. Equal inputs give equal outputs, and nothing is authenticated.
    """

    def __init__(self, name: str, key: Buffer, radix: int, backend: str = "auto") -> None:
        check_cipher(name, _NAMES)
        self.name = name
        self.radix = integer(radix, "radix", 2, 65536)
        self.backend = resolve_backend(backend)
        if name in _AES_KEY_SIZES:
            self._native = _native.FF1.over(_aes(name, key), _AES_BLOCK_SIZE, self.radix)
        else:
            self._native = _native.FF1(_native.BlockCipher(name, key, self.backend), self.radix)

    def __repr__(self) -> str:
        return f"<FF1 {self.name}, radix {self.radix}>"

    def encrypt(self, numerals: Iterable[int], tweak: Buffer = b"") -> list[int]:
        """Encrypts one string of numerals, most significant first."""
        return self._native.apply(False, self._checked(numerals), tweak)

    def decrypt(self, numerals: Iterable[int], tweak: Buffer = b"") -> list[int]:
        """Undoes encrypt, given the same tweak."""
        return self._native.apply(True, self._checked(numerals), tweak)

    def encrypt_runs(
        self, data: Buffer, run_length: int, tweak: Buffer = b"", first_index: int = 0
    ) -> None:
        """Encrypts each `run_length` bytes of `data` in place, many side by side. Radix 256 only.

        Run k gets what encrypt gives with `tweak + (first_index + k).to_bytes(4, "big")`.
        """
        self._apply_runs(False, data, run_length, tweak, first_index)

    def decrypt_runs(
        self, data: Buffer, run_length: int, tweak: Buffer = b"", first_index: int = 0
    ) -> None:
        """Undoes encrypt_runs, in place."""
        self._apply_runs(True, data, run_length, tweak, first_index)

    def _apply_runs(
        self, decrypt: bool, data: Buffer, run_length: int, tweak: Buffer, first_index: int
    ) -> None:
        run_length = integer(run_length, "run_length", 1, _MAX_UINT32)
        first_index = integer(first_index, "first_index", 0, _MAX_UINT32)
        self._native.apply_runs(decrypt, data, run_length, tweak, first_index)

    def _checked(self, numerals: Iterable[int]) -> list[int]:
        try:
            values = list(map(operator.index, numerals))
        except TypeError:
            raise UsageError("numerals must be a sequence of integers") from None
        if values and not 0 <= min(values) <= max(values) < self.radix:
            raise UsageError(f"numerals must be from 0 to {self.radix - 1}")
        return values


def _aes(name: str, key: Buffer) -> Callable[[bytes], bytes]:
    """AES on whole blocks, from OpenSSL."""
    # Imported here to keep OpenSSL's load time out of every command's start.
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    try:
        key_bytes = memoryview(key).tobytes()  # type: ignore[arg-type]
    except TypeError:
        raise UsageError("key must be a buffer, such as bytes") from None
    if len(key_bytes) != _AES_KEY_SIZES[name]:
        raise BadKey(f"{name} takes a key of {_AES_KEY_SIZES[name]} bytes, not {len(key_bytes)}")
    context = Cipher(algorithms.AES(key_bytes), modes.ECB()).encryptor()
    lock = threading.Lock()  # a context takes one call at a time

    def encrypt(blocks: bytes) -> bytes:
        with lock:
            return context.update(blocks)

    return encrypt
