"""One entry of the cache: a random salt, then chunks, each of a length and a ciphertext.

A chunk's nonce is its number and whether it is the last, so none can be moved or dropped.
"""

import json
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from itertools import count
from typing import BinaryIO

from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from pixveil.detect.ahead import Finding, Stamp
from pixveil.errors import BadInput
from pixveil.frame import Region

_SALT_BYTES = 32
_CHUNK_HEAD = struct.Struct(">I?")  # The ciphertext's length, and whether it is the last.
_NONCE = struct.Struct(">Q3x?")
_MAX_CHUNK_BYTES = 64 << 20  # Bounds what a damaged length can make the reader allocate.


class DamagedEntry(BadInput):
    def __init__(self) -> None:
        super().__init__("the cache of findings is damaged", "run the command again")


class EntryWriter:
    def __init__(self, file: BinaryIO, key: bytes) -> None:
        salt = os.urandom(_SALT_BYTES)
        self._file, self._cipher, self._numbers = file, _cipher(key, salt), count()
        file.write(salt)

    def write(self, findings: Sequence[Finding], warnings: Sequence[str], *, last: bool) -> None:
        rows = [(stamp, [astuple(region) for region in regions]) for stamp, regions in findings]
        text = json.dumps([rows, warnings], default=lambda number: number.item())  # NumPy's
        nonce = _NONCE.pack(next(self._numbers), last)
        sealed = self._cipher.encrypt(nonce, zlib.compress(text.encode()), None)
        self._file.write(_CHUNK_HEAD.pack(len(sealed), last) + sealed)


def is_intact(file: BinaryIO, key: bytes) -> bool:
    try:
        for _ in _chunks(file, key):
            pass
    except DamagedEntry:
        return False
    return True


def read_entry(file: BinaryIO, key: bytes) -> Iterator[tuple[list[Finding], list[str]]]:
    """The findings and warnings of each chunk."""
    for chunk in _chunks(file, key):
        rows, warnings = json.loads(zlib.decompress(chunk))
        yield [(Stamp(*stamp), [Region(*r) for r in regions]) for stamp, regions in rows], warnings


def _chunks(file: BinaryIO, key: bytes) -> Iterator[bytes]:
    file.seek(0)
    cipher = _cipher(key, file.read(_SALT_BYTES))
    for number in count():
        try:
            length, last = _CHUNK_HEAD.unpack(file.read(_CHUNK_HEAD.size))
            sealed = file.read(min(length, _MAX_CHUNK_BYTES))
            chunk = cipher.decrypt(_NONCE.pack(number, last), sealed, None)
        except (struct.error, InvalidTag):
            raise DamagedEntry from None
        if len(sealed) != length or (last and file.read(1)):
            raise DamagedEntry
        yield chunk
        if last:
            return


def _cipher(key: bytes, salt: bytes) -> ChaCha20Poly1305:
    """Two searches of one video can differ, so each entry has a key of its own."""
    return ChaCha20Poly1305(blake3(salt, key=key).digest())
