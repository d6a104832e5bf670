"""Records: encrypted, authenticated one by one, and chained so that gaps show."""

import hmac
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from pixveil import limits
from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.format import notes, record_body, wire
from pixveil.format.filekey import FileKey, Purpose
from pixveil.format.header import DIGEST_SIZE, NO_DIGEST, Core, Header, needs_later_release
from pixveil.format.signature import RecordSigner, SignatureChecker
from pixveil.frame import Pixels
from pixveil.keys import ssh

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
    mac: bytes = b""

    @property
    def is_last(self) -> bool:
        return self.flag != Flag.MORE


@dataclass(frozen=True, slots=True)
class ClearRecord:
    """What anyone can read of a record. Nothing in it is checked."""

    index: int
    flag: int
    previous: bytes
    digest: bytes
    body: memoryview = field(repr=False, compare=False)  # encrypted
    signature: bytes
    mac: bytes

    @property
    def is_last(self) -> bool:
        return self.flag != Flag.MORE


class RecordWriter:
    """Numbers the records itself, so that no derived key is ever used twice.

    A key that has a signer needs its file's `header`, which the signatures cover.
    """

    def __init__(self, key: FileKey, header: Header | None = None) -> None:
        self._key = key
        self._signer = None
        if key.core.signer:
            assert header and key.signer
            self._signer = RecordSigner(header, key.signer)
        self.index = 0
        self.digest = NO_DIGEST

    def seal(
        self, contents: record_body.Contents, flag: Flag, stored: Pixels | None = None
    ) -> bytes:
        """Returns the next record's item, signed if it has a PUBLIC field and there is a signer.

        `stored` is its frame, already encrypted.
        """
        body, public = record_body.encode(contents), contents.public_part
        return self.seal_body(body, flag, stored, public=public, sign=bool(public))

    def seal_body(
        self,
        body: bytearray,
        flag: Flag,
        stored: Pixels | None = None,
        *,
        public: bytes = b"",
        sign: bool = False,
    ) -> bytes:
        """As `seal`, for fields that are already encoded. Encrypts `body` in place.

        `public` is the record's public part. The last record is signed even without `sign`.
        """
        limits.check_count(len(body), limits.RECORD_BYTES, "bytes in one record")
        self._key.ctr(Purpose.BODY, self.index, memoryview(body))
        clear = _CLEAR.pack(self.index, flag, self.digest)
        core = self._key.core_bytes
        self.digest = _digest(core, self.index, flag, self.digest, memoryview(body), stored)
        mac, signature = self._key.mac(Purpose.RECORD_MAC, self.digest), b""
        if self._signer and (sign or flag != Flag.MORE):
            signature = self._signer.sign(self.index, flag, self.digest, mac, public)
        elif self._signer:
            self._signer.skip(mac, public)
        self.index += 1
        return wire.item(
            wire.RECORD, clear, wire.sized(bytes(body), 4), wire.sized(signature, 2), mac
        )


def parse_record(core: Core, data: bytes, stored: Pixels | None = None) -> ClearRecord:
    """Needs no key, and so verifies nothing."""
    cursor = wire.Cursor(data, "a record")
    index, flag, previous = cursor.unpack(_CLEAR)
    body = cursor.sized(4)
    limits.check_count(len(body), limits.RECORD_BYTES, "bytes in one record")
    signature = bytes(cursor.sized(2))
    mac = bytes(cursor.take(DIGEST_SIZE))
    cursor.end()
    digest = _digest(bytes(core), index, flag, previous, body, stored)
    return ClearRecord(index, flag, previous, digest, body, signature, mac)


def open_record(key: FileKey, data: bytes, stored: Pixels | None = None) -> Record:
    """Verifies one record on its own, and only then decrypts it. Its signature is not checked."""
    clear = parse_record(key.core, data, stored)
    # In format 2 the signature covers the MAC, so the MAC cannot cover the signature.
    covered = clear.digest if key.core.signer else clear.digest + clear.signature
    if not hmac.compare_digest(key.mac(Purpose.RECORD_MAC, covered), clear.mac):
        raise DamagedFile("a record or its frame was altered")
    if clear.flag not in tuple(Flag):
        raise needs_later_release(f"record flag {clear.flag}")
    plain = memoryview(bytearray(clear.body))
    key.ctr(Purpose.BODY, clear.index, plain)
    contents = record_body.decode(plain, key.core)
    place = clear.index, Flag(clear.flag), clear.previous, clear.digest
    return Record(*place, contents, plain, clear.signature, clear.mac)


def sealed_link(core: Core, data: bytes) -> tuple[bytes, int]:
    """The digest and flag of a sealed file's record. It needs no key, and so verifies nothing."""
    cursor = wire.Cursor(data, "a record")
    index, flag, previous = cursor.unpack(_CLEAR)
    return _digest(bytes(core), index, flag, previous, cursor.sized(4), None), flag


class ChainChecker:
    """Checks that the records of one file are all there, in order, and as they were signed."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.signatures = SignatureChecker(header)
        self.last: Record | ClearRecord | None = None

    @property
    def next_index(self) -> int:
        return self.last.index + 1 if self.last else 0

    @property
    def ended(self) -> bool:
        return self.last is not None and self.last.is_last

    @property
    def notes(self) -> dict[str, Any]:
        """Of a signed file, only notes that a signature has covered."""
        return notes.read(self.signatures.slots if self.header.core.signer else self.header.slots)

    def add(self, record: Record | ClearRecord, public: bytes = b"") -> None:
        """`public` is the record's public part, as the file has it."""
        if self.ended:
            raise DamagedFile("something was added after the end of the file")
        number = self.next_index + 1
        if record.index != self.next_index:
            raise DamagedFile(f"record {number} is missing or out of place")
        if record.previous != (self.last.digest if self.last else NO_DIGEST):
            raise DamagedFile(
                f"record {number} does not follow the one before: a record or frame was altered"
            )
        if record.flag not in tuple(Flag):  # Without a key, a later release's looks like damage.
            raise DamagedFile(f"record {number} was altered, or needs a later release")
        self.signatures.add(
            record.index, record.flag, record.digest, record.mac, public, record.signature
        )
        self.last = record

    def finish(self) -> None:
        if not self.ended:
            raise TruncatedFile(f"the file is cut short after {self.next_index} records")

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """Wraps the reading of a whole file. If that is cut short, says how much was signed."""
        try:
            yield
            self.finish()
        except TruncatedFile as error:
            if not self.signatures.records:
                raise
            signer = ssh.fingerprint(self.header.core.signer)
            signed = f"{signer} signed what is there, up to record {self.signatures.records}"
            raise TruncatedFile(f"{error}; {signed}", error.hint) from None


def _digest(
    core: bytes, index: int, flag: int, previous: bytes, body: memoryview, stored: Pixels | None
) -> bytes:
    pixels = b"" if stored is None else stored.data.cast("B")
    return wire.hash_values(core, index.to_bytes(8), bytes([flag]), previous, body, pixels)
