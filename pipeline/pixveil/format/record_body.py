"""What a record holds once it is decrypted: typed fields, then padding."""

import json
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from fractions import Fraction
from typing import Any, NamedTuple

from pixveil import limits
from pixveil.format import wire
from pixveil.format.header import DIGEST_SIZE, Core, needs_later_release
from pixveil.frame import Frame, Pixels, Region

_FRAME = struct.Struct(">QqqIIqqH")
_REGION = struct.Struct(">HHHHi")
_NO_TIME = -(1 << 63)
_CRITICAL = 0x80  # The bit of a field's type that forbids skipping it.
_PAGE = 4096  # Bytes. A longer body is padded to a multiple, a shorter to a power of 2.

ORIGINAL_OVERHEAD = 13
"""Bytes that an ORIGINAL field adds to its slice: type, length and offset."""


class _Type(IntEnum):
    END = 0x00
    EVENT = 0x01
    FRAME = 0x81
    SOURCE = 0x82
    BLOB = 0x83
    PACKET = 0x84
    ORIGINAL = 0x85
    PUBLIC = 0x86


@dataclass(frozen=True, slots=True)
class FrameEntry:
    """When a frame was shown, and what is hidden in it."""

    index: int
    pts: int
    duration: int
    time_base: Fraction
    regions: Sequence[Region]
    source_pts: int | None = None
    captured_us: int = 0  # Unix time; 0 when unknown

    @classmethod
    def of(cls, frame: Frame, regions: Sequence[Region], captured_us: int = 0) -> "FrameEntry":
        times = frame.pts, frame.duration, frame.time_base
        return cls(frame.index, *times, regions, frame.source_pts, captured_us)

    def frame(self, pixels: Pixels) -> Frame:
        return Frame(
            pixels, self.index, self.pts, self.duration, self.time_base, regions=self.regions
        )

    @property
    def seconds(self) -> float:
        return float(self.pts * self.time_base)


class OriginalSlice(NamedTuple):
    offset: int
    data: bytes


class PublicTag(NamedTuple):
    """The length and BLAKE3 hash of the public bytes since the tag before."""

    length: int
    digest: bytes

    def __bytes__(self) -> bytes:
        return self.length.to_bytes(8) + self.digest


@dataclass
class Contents:
    frames: list[FrameEntry] = field(default_factory=list)
    source: dict[str, Any] | None = None
    blobs: dict[str, bytes] = field(default_factory=dict)
    packets: list[bytes] = field(default_factory=list)
    original: OriginalSlice | None = None
    public: PublicTag | None = None
    events: list[dict[str, Any]] = field(default_factory=list)

    @property
    def public_part(self) -> bytes:
        """What a signature covers beside the record, except in Matroska."""
        return bytes(self.public) if self.public else b""


def encode_unpadded(contents: Contents) -> bytearray:
    body = bytearray()
    for kind, value in _fields(contents):
        body += bytes([kind]) + wire.sized(value, 4)
    return body


def encode(contents: Contents) -> bytearray:
    body = encode_unpadded(contents)
    # Coarse steps blur the number of people and the loudness of the sound.
    length = len(body)
    padded = (
        max(512, 1 << (length - 1).bit_length()) if length < _PAGE else length + -length % _PAGE
    )
    body += bytes(padded - length)
    return body


def _fields(contents: Contents) -> Iterator[tuple[_Type, bytes]]:
    if contents.source is not None:
        yield _Type.SOURCE, _encode_json(contents.source)
    for name, blob in contents.blobs.items():
        yield _Type.BLOB, _encode_text(name, 255) + blob
    for frame in contents.frames:
        yield _Type.FRAME, _encode_frame(frame)
    for packet in contents.packets:
        yield _Type.PACKET, packet
    for event in contents.events:
        yield _Type.EVENT, _encode_json(event)
    if contents.original:
        yield _Type.ORIGINAL, contents.original.offset.to_bytes(8) + contents.original.data
    if contents.public:
        yield _Type.PUBLIC, bytes(contents.public)


def _encode_json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _encode_text(text: str, limit: int) -> bytes:
    whole_characters = text.encode(errors="replace")[:limit].decode(errors="ignore")
    return wire.sized(whole_characters.encode(), 1)


def _encode_frame(frame: FrameEntry) -> bytes:
    limits.check_count(len(frame.regions), limits.REGIONS, "regions in one frame")
    numerator, denominator = frame.time_base.as_integer_ratio()
    source_pts = _NO_TIME if frame.source_pts is None else frame.source_pts
    times = frame.pts, frame.duration, numerator, denominator, source_pts, frame.captured_us
    return _FRAME.pack(frame.index, *times, len(frame.regions)) + b"".join(
        _REGION.pack(region.left, region.top, region.right, region.bottom, region.track)
        + _encode_text(region.label, limits.LABEL_BYTES)
        for region in frame.regions
    )


def decode(body: bytes | memoryview, core: Core) -> Contents:
    contents = Contents()
    cursor = wire.Cursor(body, "a record")
    while cursor and (kind := cursor.number(1)) != _Type.END:
        value = wire.Cursor(cursor.sized(4), "a record")
        match kind:
            case _Type.FRAME:
                contents.frames.append(_decode_frame(value, core))
            case _Type.SOURCE if contents.source is None:
                contents.source = _decode_json(value)
            case _Type.BLOB:
                name = value.text()
                contents.blobs[name] = value.rest()
            case _Type.PACKET:
                contents.packets.append(value.rest())
            case _Type.EVENT:
                contents.events.append(_decode_json(value))
            case _Type.ORIGINAL if contents.original is None:
                contents.original = OriginalSlice(value.number(8), value.rest())
            case _Type.PUBLIC if contents.public is None:
                contents.public = PublicTag(value.number(8), bytes(value.take(DIGEST_SIZE)))
            case _Type.SOURCE | _Type.ORIGINAL | _Type.PUBLIC:
                raise cursor.malformed()
            case _ if kind & _CRITICAL:
                raise needs_later_release(f"field type {kind:#x}")
            case _:
                continue
        value.end()
    if cursor.rest().strip(b"\0"):
        raise cursor.malformed()
    return contents


def _decode_json(cursor: wire.Cursor) -> dict[str, Any]:
    try:
        value = json.loads(cursor.rest().decode())
    except (ValueError, RecursionError):
        raise cursor.malformed() from None
    if not isinstance(value, dict):
        raise cursor.malformed()
    return value


def _decode_frame(cursor: wire.Cursor, core: Core) -> FrameEntry:
    index, pts, duration, numerator, denominator, stamp, captured_us, count = cursor.unpack(_FRAME)
    limits.check_count(count, limits.REGIONS, "regions in one frame")
    if min(pts, duration) < 0 or not (0 < numerator < 1 << 31 and 0 < denominator < 1 << 31):
        raise cursor.malformed()
    regions = []
    for _ in range(count):
        left, top, right, bottom, track = cursor.unpack(_REGION)
        if not (left < right <= core.width and top < bottom <= core.height):
            raise cursor.malformed()
        regions.append(Region(left, top, right, bottom, track, cursor.text()))
    cursor.rest()  # Later writers may add members.
    time_base, source_pts = Fraction(numerator, denominator), None if stamp == _NO_TIME else stamp
    return FrameEntry(index, pts, duration, time_base, regions, source_pts, captured_us)
