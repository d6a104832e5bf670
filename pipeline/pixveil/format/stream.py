"""Stream mode's items, and a group's contents. docs/stream-format.md describes the bytes."""

import struct
from collections.abc import Iterable
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from blake3 import blake3

from pixveil import limits
from pixveil.errors import DamagedFile
from pixveil.format import record_body, wire
from pixveil.format.header import NO_STREAM, Core, Header, Mode, needs_later_release
from pixveil.format.records import ClearRecord, parse_record
from pixveil.frame import Pixels

UUID = bytes.fromhex("9b6f2c7e51d44a8bb3e9c47a1d58f26e")
STAMP = b"pxvP"
VIDEO_TRACK = 0xFFFF
VIDEO_BLOB = "video"

_STAMP = struct.Struct(">BQQ32s")
_PACKET = struct.Struct(">HqqqIIB")
_FIELD = struct.Struct(">BI")
_NO_TIME = -(1 << 63)
_MAX_TIME = 1 << 61
_KEYFRAME, _HIDDEN = 1, 2


class Keep(StrEnum):
    """What a stream holds for a key holder."""

    ORIGINAL = "original"
    REGIONS = "regions"

    @property
    def number(self) -> int:
        return list(Keep).index(self) + 1


class Stamp(NamedTuple):
    """What anyone can read of a picture. Times are microseconds."""

    kept: int
    time: int
    duration: int
    picture_hash: bytes

    def __bytes__(self) -> bytes:
        return _STAMP.pack(*self)

    @property
    def keep(self) -> Keep:
        """Ask only once the stamp has been checked, or damage would pass for a later format."""
        if not 1 <= self.kept <= len(Keep):
            raise needs_later_release(f"stream contents of kind {self.kept}")
        return list(Keep)[self.kept - 1]


class Envelope(NamedTuple):
    """The items of one picture, each as its body."""

    header: Header | None
    stamp_bytes: bytes
    record: bytes

    @classmethod
    def parse(cls, data: bytes) -> "Envelope":
        cursor = wire.Cursor(data, "the encrypted part")

        def body(tag: bytes) -> bytes:
            if cursor.take(len(tag)) != tag:
                raise cursor.malformed()
            return bytes(cursor.sized(4))

        header = Header.parse(body(wire.HEADER)) if data.startswith(wire.HEADER) else None
        envelope = cls(header, body(STAMP), body(wire.RECORD))
        cursor.end()
        if len(envelope.stamp_bytes) < _STAMP.size or (header and not _is_group(header.core)):
            raise cursor.malformed()
        if max(envelope.stamp.time, envelope.stamp.duration) >= _MAX_TIME:
            raise cursor.malformed()
        return envelope

    def __bytes__(self) -> bytes:
        header = self.header.as_item() if self.header else b""
        return header + wire.item(STAMP, self.stamp_bytes) + wire.item(wire.RECORD, self.record)

    @property
    def stored(self) -> Pixels:
        """What stands for the stored pixels in the record's digest."""
        return np.frombuffer(self.stamp_bytes, np.uint8)

    @property
    def stamp(self) -> Stamp:
        return Stamp(*_STAMP.unpack_from(self.stamp_bytes))

    def clear_record(self, core: Core) -> ClearRecord:
        return parse_record(core, self.record, self.stored)


def picture_hash(parameter_sets: Iterable[bytes], slices: Iterable[bytes]) -> bytes:
    hasher = blake3()
    for unit in (*sorted(parameter_sets), *slices):
        hasher.update(len(unit).to_bytes(4))
        hasher.update(unit)
    return hasher.digest()


class StoredPacket(NamedTuple):
    """A PACKET field."""

    track: int
    pts: int
    dts: int | None
    duration: int
    time_base: Fraction
    keyframe: bool
    hidden: bool
    data: bytes

    @classmethod
    def parse(cls, value: bytes) -> "StoredPacket":
        cursor = wire.Cursor(value, "a packet")
        track, pts, dts, duration, numerator, denominator, flags = cursor.unpack(_PACKET)
        dts = None if dts == _NO_TIME else dts
        in_range = max(abs(pts), abs(dts or 0), abs(duration)) < _MAX_TIME
        if not (in_range and 0 < numerator < 1 << 31 and 0 < denominator < 1 << 31):
            raise cursor.malformed()
        marks = bool(flags & _KEYFRAME), bool(flags & _HIDDEN)
        time_base = Fraction(numerator, denominator)
        return cls(track, pts, dts, duration, time_base, *marks, cursor.rest())

    def __bytes__(self) -> bytes:
        times = self.pts, _NO_TIME if self.dts is None else self.dts, self.duration
        flags = (_KEYFRAME if self.keyframe else 0) | (_HIDDEN if self.hidden else 0)
        head = _PACKET.pack(self.track, *times, *self.time_base.as_integer_ratio(), flags)
        return head + self.data

    def later(self, seconds: Fraction) -> "StoredPacket":
        ticks = round(seconds / self.time_base)
        if abs(ticks) >= _MAX_TIME:
            raise DamagedFile("a packet's time is malformed")
        dts = None if self.dts is None else self.dts + ticks
        return self._replace(pts=self.pts + ticks, dts=dts)


class ContentsJoiner:
    """Joins the slices of one group's contents, and gives out each field once it is whole."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._unfinished = bytearray()
        self._offset = 0

    @property
    def is_between_fields(self) -> bool:
        return not self._unfinished

    def add(self, piece: record_body.OriginalSlice | None) -> record_body.Contents:
        if piece is None or piece.offset != self._offset:
            raise DamagedFile("a record does not follow on from the one before")
        self._offset += len(piece.data)
        held, whole = self._unfinished, 0
        held += piece.data
        while len(held) - whole >= _FIELD.size:
            kind, length = _FIELD.unpack_from(held, whole)
            if not kind or length > limits.RECORD_BYTES:
                raise DamagedFile("a group's contents are malformed")
            if whole + _FIELD.size + length > len(held):
                break
            whole += _FIELD.size + length
        fields = bytes(held[:whole])
        del held[:whole]
        return record_body.decode(fields, self._core)


def _is_group(core: Core) -> bool:
    return core.mode == Mode.STREAM and core.video and core.stream_id == NO_STREAM
