"""Records: encrypted, authenticated one by one, and chained so that gaps show."""

import hmac
import struct
from dataclasses import dataclass, field
from enum import IntEnum

from blake3 import blake3

from pixveil import limits
from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.format import record_body, wire
from pixveil.format.filekey import FileKey, Purpose
from pixveil.format.header import DIGEST_SIZE, NO_DIGEST, Core, needs_later_release
from pixveil.frame import Pixels

_CLEAR = struct.Struct(">QB32s")


class Flag(IntEnum):
    """What comes after a record."""

    MORE = 1
    CONTINUES = 2  # in the next segment of a recording
    ENDED = 3


@dataclass(frozen=True, slots=True)
class Record:
    """A record that has passed its check."""

    index: int
    flag: Flag
    previous: bytes
    digest: bytes
    contents: record_body.Contents
    body: memoryview = field(repr=False, compare=False)  # decrypted, with any unknown fields
    signature: bytes

    @property
    def is_last(self) -> bool:
        return self.flag != Flag.MORE


class RecordWriter:
    """Numbers the records itself, so that no derived key is ever used twice."""

    def __init__(self, key: FileKey) -> None:
        self._key = key
        self.index = 0
        self.digest = NO_DIGEST

    def seal(
        self, contents: record_body.Contents, flag: Flag, stored: Pixels | None = None
    ) -> bytes:
        """Returns the next record's item. `stored` is its frame, already encrypted."""
        return self.seal_body(record_body.encode(contents), flag, stored)

    def seal_body(self, body: bytearray, flag: Flag, stored: Pixels | None = None) -> bytes:
        """As `seal`, for fields that are already encoded. Encrypts `body` in place."""
        limits.check_count(len(body), limits.RECORD_BYTES, "bytes in one record")
        self._key.ctr(Purpose.BODY, self.index, memoryview(body))
        clear = _CLEAR.pack(self.index, flag, self.digest)
        core = self._key.core_bytes
        self.digest = _digest(core, self.index, flag, self.digest, memoryview(body), stored)
        self.index += 1
        signature = b""
        mac = self._key.mac(Purpose.RECORD_MAC, self.digest + signature)
        return wire.item(
            wire.RECORD, clear, wire.sized(bytes(body), 4), wire.sized(signature, 2), mac
        )


def open_record(key: FileKey, data: bytes, stored: Pixels | None = None) -> Record:
    """Verifies one record on its own, and only then decrypts it."""
    cursor = wire.Cursor(data, "a record")
    index, flag, previous = cursor.unpack(_CLEAR)
    body = cursor.sized(4)
    limits.check_count(len(body), limits.RECORD_BYTES, "bytes in one record")
    signature = bytes(cursor.sized(2))
    mac = cursor.take(DIGEST_SIZE)
    cursor.end()
    digest = _digest(key.core_bytes, index, flag, previous, body, stored)
    if not hmac.compare_digest(key.mac(Purpose.RECORD_MAC, digest + signature), mac):
        raise DamagedFile("a record or its frame was altered")
    if flag not in tuple(Flag):
        raise needs_later_release(f"record flag {flag}")
    plain = memoryview(bytearray(body))
    key.ctr(Purpose.BODY, index, plain)
    contents = record_body.decode(plain, key.core)
    return Record(index, Flag(flag), previous, digest, contents, plain, signature)


def sealed_digest(core: Core, data: bytes) -> bytes:
    """The digest of a sealed file's record. It needs no key, and so verifies nothing."""
    cursor = wire.Cursor(data, "a record")
    index, flag, previous = cursor.unpack(_CLEAR)
    return _digest(bytes(core), index, flag, previous, cursor.sized(4), None)


class ChainChecker:
    """Checks that the records of one file are all there, in order."""

    def __init__(self) -> None:
        self.last: Record | None = None

    @property
    def next_index(self) -> int:
        return self.last.index + 1 if self.last else 0

    @property
    def ended(self) -> bool:
        return self.last is not None and self.last.is_last

    def add(self, record: Record) -> None:
        if self.ended:
            raise DamagedFile("something was added after the end of the file")
        previous = self.last.digest if self.last else NO_DIGEST
        if record.index != self.next_index or record.previous != previous:
            raise DamagedFile(f"record {self.next_index + 1} is missing or out of place")
        self.last = record

    def finish(self) -> None:
        if not self.ended:
            raise TruncatedFile(f"the file is cut short after {self.next_index} records")


def _digest(
    core: bytes, index: int, flag: int, previous: bytes, body: memoryview, stored: Pixels | None
) -> bytes:
    pixels = b"" if stored is None else stored.data.cast("B")
    hasher = blake3()
    for part in (core, index.to_bytes(8), bytes([flag]), previous, body, pixels):
        hasher.update(len(part).to_bytes(8))
        hasher.update(part)
    return hasher.digest()
