"""The encrypted part of a sealed file: the original's bytes, the tracks, and the public tag."""

from collections.abc import Callable, Iterable
from typing import Any

from blake3 import blake3

from pixveil import limits
from pixveil.errors import DamagedFile
from pixveil.format import record_body
from pixveil.format.filekey import SLICE_BYTES, FileKey
from pixveil.format.header import Header
from pixveil.format.records import ClearRecord, Flag, Record, RecordWriter

# A full slice makes a body of exactly one key's worth, with no padding.
ORIGINAL_SLICE = SLICE_BYTES - record_body.ORIGINAL_OVERHEAD
_HEADER_COPIES = 2  # the first item, and a spare before the last record
_BATCH_FRAMES = 250  # Frames at which the pending record is written.
_BATCH_REGIONS = 2000  # With one more frame at its limit, still under a sealed item's limit.


class PublicHash:
    """The running length and hash of a file's public bytes."""

    def __init__(self) -> None:
        self._length = 0
        self._hasher = blake3()

    def update(self, data: bytes) -> None:
        self._length += len(data)
        self._hasher.update(data)

    def take_tag(self) -> record_body.PublicTag:
        """Starts afresh, so that damage to one fragment does not spoil the check of the next."""
        tag = record_body.PublicTag(self._length, self._hasher.digest())
        self._length, self._hasher = 0, blake3()
        return tag


def tag_of(data: bytes) -> record_body.PublicTag:
    return record_body.PublicTag(len(data), blake3(data).digest())


class SealedRecordWriter:
    """Hands `emit` one whole item at a time, in file order.

    Public bytes go to `public.update`. They must precede, in the file, the items of the
    `checkpoint` or `finish` that follows, and come after those of the one before.
    """

    def __init__(
        self, key: FileKey, header: Header, source: dict[str, Any], emit: Callable[[bytes], object]
    ) -> None:
        self.public = PublicHash()
        self._header = header.as_item()
        self._records = RecordWriter(key, header)
        self._emit = emit
        self._pending = record_body.Contents(source=source)
        self._regions = 0
        self._original = bytearray()
        self._offset = 0
        emit(self._header)
        self._write_pending(Flag.MORE)

    def add_frame(self, frame: record_body.FrameEntry) -> None:
        self._pending.frames.append(frame)
        self._regions += len(frame.regions)
        if len(self._pending.frames) >= _BATCH_FRAMES or self._regions >= _BATCH_REGIONS:
            self._write_pending(Flag.MORE)

    def add_event(self, event: dict[str, Any]) -> None:
        self._pending.events.append(event)

    def add_original(self, data: bytes) -> None:
        self._original += data
        while len(self._original) >= ORIGINAL_SLICE:
            self._write_original()

    def checkpoint(self) -> None:
        """Writes all that is pending, so that a file cut after this point still holds it."""
        self._close_batch(Flag.MORE)

    def finish(self, flag: Flag = Flag.ENDED) -> bytes:
        """Writes the last record, and returns its digest."""
        self._close_batch(flag)
        return self._records.digest

    def _close_batch(self, flag: Flag) -> None:
        if self._original:
            self._write_original()
        if flag != Flag.MORE:
            self._emit(self._header)  # A spare, since a damaged header would lose everything.
        self._pending.public = self.public.take_tag()
        self._write_pending(flag)

    def _write_original(self) -> None:
        data = bytes(self._original[:ORIGINAL_SLICE])
        del self._original[:ORIGINAL_SLICE]
        contents = record_body.Contents(original=record_body.OriginalSlice(self._offset, data))
        self._emit(self._records.seal(contents, Flag.MORE))
        self._offset += len(data)

    def _write_pending(self, flag: Flag) -> None:
        item = self._records.seal(self._pending, flag)
        limits.check_count(len(item), limits.SEALED_ITEM_BYTES, "bytes in one record")
        self._emit(item)
        self._pending = record_body.Contents()
        self._regions = 0


class SealedChecker:
    """The rules that a sealed file keeps beyond its chain. Give it every part, in file order.

    A PUBLIC field says what the public bytes are, and these rules say where they stand. A player
    finds frames by their offsets, so an item that is moved in front of them spoils the picture.
    """

    def __init__(self) -> None:
        self._public = PublicHash()
        self._offset = 0
        self._public_may_follow = True
        self._headers = 0
        self._records_since_header = 0

    def add_public(self, pieces: Iterable[bytes]) -> None:
        self._check_not_ended()
        if not self._public_may_follow:
            raise DamagedFile("the public picture was altered: something was moved into it")
        for piece in pieces:
            self._public.update(piece)

    def add_header(self) -> None:
        self._check_not_ended()
        if self._headers == _HEADER_COPIES:
            raise DamagedFile("a copy of the header was added")
        self._headers += 1
        self._records_since_header, self._public_may_follow = 0, False

    def add_record(self, record: Record) -> None:
        self._check_not_ended()
        contents = record.contents
        if contents.original:
            if contents.original.offset != self._offset:
                raise DamagedFile("a part of the original is missing or out of place")
            self._offset += len(contents.original.data)
        if (contents.public or record.is_last) and contents.public != self._public.take_tag():
            raise DamagedFile("the public picture was altered")
        self._count(last=record.is_last, public_may_follow=contents.public is not None)

    def add_unopened(self, record: ClearRecord, *, signed: bool) -> bytes:
        """Returns its public part. Without a key, only a signature shows that it has one."""
        self._check_not_ended()
        self._count(last=record.is_last, public_may_follow=bool(record.signature) or not signed)
        return bytes(self._public.take_tag()) if record.signature else b""

    def _count(self, *, last: bool, public_may_follow: bool) -> None:
        if last and self._headers != _HEADER_COPIES:
            raise DamagedFile("the spare copy of the header is missing")
        self._records_since_header += 1
        self._public_may_follow = public_may_follow

    def _check_not_ended(self) -> None:
        if self._headers == _HEADER_COPIES and self._records_since_header:
            raise DamagedFile("something was added after the end of the file, or moved")
