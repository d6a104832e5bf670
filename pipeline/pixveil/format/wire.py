"""Bounds-checked reading of the format's bytes, and the items that every envelope is made of."""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

from blake3 import blake3

from pixveil import limits
from pixveil.errors import DamagedFile

HEADER = b"pxvH"
RECORD = b"pxvR"
_ITEM = struct.Struct(">4sI")
ITEM_PREFIX = _ITEM.size
_SCAN_BYTES = 1 << 20  # Read at a time in a search for the next tag.


class Cursor:
    """Reads through one structure. Running off its end means that the file is damaged."""

    def __init__(self, data: bytes | memoryview, what: str) -> None:
        self._data = memoryview(data)
        self._what = what

    def __bool__(self) -> bool:
        return bool(self._data)

    def take(self, count: int) -> memoryview:
        if count > len(self._data):
            raise self.malformed()
        taken, self._data = self._data[:count], self._data[count:]
        return taken

    def rest(self) -> bytes:
        return bytes(self.take(len(self._data)))

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def sized(self, length_size: int) -> memoryview:
        return self.take(self.number(length_size))

    def text(self) -> str:
        try:
            return str(self.sized(1), "utf-8")
        except UnicodeDecodeError:
            raise self.malformed() from None

    def end(self) -> None:
        if self._data:
            raise self.malformed()

    def malformed(self) -> DamagedFile:
        return DamagedFile(f"{self._what} is malformed")


def sized(data: bytes, length_size: int) -> bytes:
    return len(data).to_bytes(length_size) + data


def hash_values(*values: bytes | memoryview) -> bytes:
    """Each is preceded by its length, so that no byte can pass from one to the next."""
    hasher = blake3()
    for value in values:
        hasher.update(len(value).to_bytes(8))
        hasher.update(value)
    return hasher.digest()


def item(tag: bytes, *parts: bytes) -> bytes:
    return b"".join((_ITEM.pack(tag, sum(map(len, parts))), *parts))


def items(envelope: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields the (tag, body) of each item."""
    cursor = Cursor(envelope, "the encrypted part")
    while cursor:
        tag, length = cursor.unpack(_ITEM)
        if tag not in (HEADER, RECORD):
            raise cursor.malformed()
        yield tag, bytes(cursor.take(length))


def scan(file: BinaryIO, tag: bytes, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Yields the body of whatever looks like an item, paying no heed to the container.

    Finds headers, and the records of a sealed file: neither is ever split.
    """
    # A file full of false starts would otherwise cost a large read every few bytes.
    allowance = 16 * limits.SEALED_ITEM_BYTES
    while stop is None or start < stop:
        file.seek(start)
        block = file.read(_SCAN_BYTES + _ITEM.size - 1)
        if len(block) < _ITEM.size:
            return
        allowance += 4 * len(block)
        at = -1
        while 0 <= (at := block.find(tag, at + 1)) <= len(block) - _ITEM.size:
            length = _ITEM.unpack_from(block, at)[1]
            if length <= min(allowance, limits.SEALED_ITEM_BYTES):
                allowance -= length
                file.seek(start + at + _ITEM.size)
                yield file.read(length)
        start += _SCAN_BYTES
