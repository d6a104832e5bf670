"""Carries envelopes after the end of a JPEG, where viewers do not look."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.media.containers.parts import Part, read_exactly

SIGNATURE = b"\xff\xd8\xff"
MAX_SEGMENT = 65_533  # bytes of data in one segment
APP1 = 0xE1  # the marker of EXIF and XMP
APP2 = 0xE2  # the marker of an ICC profile

_APP15 = 0xEF  # the marker of pixveil's own segment
_NAME = b"pixveil\0"
_MARKER_START = b"\xff\xef\x00\x12" + _NAME
_AFTER_JFIF = 20  # the start marker and JFIF's segment, which must come first
_ITEM_PREFIX = 8  # a tag and a 32-bit length
_END_OF_IMAGE = 0xD9
# Inside a scan, FF00 is a stuffed byte and FFD0 to FFD7 are restarts.
_NEXT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")


def is_marked(start: bytes) -> bool:
    return start.startswith(SIGNATURE) and start.startswith(_MARKER_START, _AFTER_JFIF)


def marked(picture: bytes) -> bytes:
    """Adds the segment that gives the length of the public picture, itself included."""
    length = len(picture) + len(_MARKER_START) + 8
    return with_segment(picture, _APP15, _NAME + length.to_bytes(8))


def with_segment(picture: bytes, kind: int, data: bytes) -> bytes:
    segment = bytes([0xFF, kind]) + (len(data) + 2).to_bytes(2) + data
    return picture[:_AFTER_JFIF] + segment + picture[_AFTER_JFIF:]


def parts(file: BinaryIO) -> Iterator[Part]:
    end = file.seek(0, os.SEEK_END)
    file.seek(_AFTER_JFIF + len(_MARKER_START))
    position = int.from_bytes(read_exactly(file, 8))
    if position > end:
        raise TruncatedFile("the file is cut short")
    if position < file.tell():
        raise DamagedFile("the JPEG structure is damaged")
    yield Part(True, 0, position)
    while position < end:
        file.seek(position)
        length = _ITEM_PREFIX + int.from_bytes(read_exactly(file, _ITEM_PREFIX)[4:])
        if position + length > end:
            raise TruncatedFile("the file is cut short")
        yield Part(False, position, length)
        position += length


def picture_length(data: bytes) -> int | None:
    """Where the first picture in `data` ends; None if it is cut short."""
    position = 2
    while marker := _NEXT_MARKER.search(data, position):
        if data[marker.end() - 1] == _END_OF_IMAGE:
            return marker.end()
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    return None
