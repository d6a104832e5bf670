"""Format-preserving encryption."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pixveil import _native
from pixveil.ciphers import _aes
from pixveil.ciphers._arguments import Buffer, check_cipher, copied, integer
from pixveil.ciphers._block import BlockCipher
from pixveil.ciphers._catalogue import CIPHERS, resolve_backend
from pixveil.errors import UsageError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NAMES = (*CIPHERS, *_aes.KEY_SIZES)
_MAX_UINT32 = 2**32 - 1


class Runs(NamedTuple):
    """The arguments of `FF1.encrypt_runs`, with their key."""

    key: Buffer
    tweak: Buffer
    data: Buffer
    run_length: int
    first_index: int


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
        if self.backend == "cuda":
            if name in _aes.KEY_SIZES:
                raise UsageError("the cuda backend has no AES", "use the backend auto")
            # What the FF1 kernel does not take runs here, with its blocks encrypted on the GPU.
            encrypt = BlockCipher(name, key, "cuda").encrypt_ecb
            self._native = _native.FF1.over(encrypt, CIPHERS[name].block_size, self.radix)
            self._key = copied(key, "key")
        elif name in _aes.KEY_SIZES:
            self._native = _native.FF1.over(_aes.encryptor(name, key), _aes.BLOCK_SIZE, self.radix)
        else:
            self._native = _native.FF1(_native.BlockCipher(name, key, self.backend, 1), self.radix)

    def __repr__(self) -> str:
        return f"<FF1 {self.name}, radix {self.radix}>"

    def encrypt(self, numerals: Iterable[int], tweak: Buffer = b"") -> list[int]:
        """Encrypts one string of numerals, most significant first."""
        return self._native.apply(False, numerals, tweak)

    def decrypt(self, numerals: Iterable[int], tweak: Buffer = b"") -> list[int]:
        """Undoes encrypt, given the same tweak."""
        return self._native.apply(True, numerals, tweak)

    def encrypt_many(self, values: "NDArray[Any]", tweaks: Buffer = b"") -> "NDArray[Any]":
        """Encrypts each row of a 2-D array of uint8 or uint16 as encrypt does, many side by side.

        `tweaks` is one for all, or a 2-D uint8 array with a row for each value. The result is a
        new array of the same type, or of uint16 if the radix is above 256.
        """
        return self._apply_many(False, values, tweaks)

    def decrypt_many(self, values: "NDArray[Any]", tweaks: Buffer = b"") -> "NDArray[Any]":
        """Undoes encrypt_many, given the same tweaks."""
        return self._apply_many(True, values, tweaks)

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
        if self.radix == 256 and _has_kernel(self.name, self.backend, run_length):
            runs = Runs(self._key, tweak, data, run_length, first_index)
            _native.cuda_ff1_runs(self.name, decrypt, [runs])
        else:
            self._native.apply_runs(decrypt, data, run_length, tweak, first_index)

    def _apply_many(self, decrypt: bool, values: "NDArray[Any]", tweaks: Buffer) -> "NDArray[Any]":
        import numpy as np

        if not isinstance(values, np.ndarray) or values.ndim != 2 or values.dtype.char not in "BH":
            raise UsageError("values must be a 2-D array of uint8 or uint16, with a row for each")
        each = isinstance(tweaks, np.ndarray) and tweaks.ndim != 1
        if isinstance(tweaks, np.ndarray):
            if tweaks.dtype != np.uint8 or (each and tweaks.shape[:-1] != values.shape[:1]):
                raise UsageError("tweaks must be bytes, or a uint8 array with a row for each value")
            tweaks = np.ascontiguousarray(tweaks)
        wide = values.itemsize == 2 or self.radix > 256
        result = np.array(values, np.uint16 if wide else np.uint8, order="C")
        self._native.apply_many(decrypt, result, wide, values.shape[1], tweaks, each)
        return result


def transform_runs(name: str, parts: Sequence[Runs], backend: str, *, decrypt: bool) -> None:
    """Runs under several keys. A GPU takes them all at once, as one key's are too few for it."""
    resolved = resolve_backend(backend)
    if parts and all(_has_kernel(name, resolved, part.run_length) for part in parts):
        _native.cuda_ff1_runs(name, decrypt, list(parts))
        return
    for key, tweak, data, run_length, first_index in parts:
        FF1(name, key, 256, backend)._apply_runs(decrypt, data, run_length, tweak, first_index)


def _has_kernel(name: str, backend: str, run_length: int) -> bool:
    return backend == "cuda" and _native.cuda_has_ff1_kernel(name, run_length)
