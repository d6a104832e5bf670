"""Reads what FFmpeg does not report of a Matroska file: how players are told to show it."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from pixveil.media.info import Crop

# Element ids of RFC 9559.
_SEGMENT = 0x18538067
_VIDEO = (_SEGMENT, 0x1654AE6B, 0xAE, 0xE0)  # Tracks, TrackEntry, Video
_PIXEL_CROPS = (0x54CC, 0x54BB, 0x54DD, 0x54AA)  # left, top, right, bottom
_PROJECTION = 0x7670  # It rotates or mirrors the picture.
_EDITION_IS_ORDERED = (_SEGMENT, 0x1043A770, 0x45B9, 0x45DD)  # Chapters, EditionEntry, its flag

Span = tuple[int, int]


def crop(file: BinaryIO, width: int, height: int) -> Crop:
    """That of the first video track."""
    video = next(_find(file, _whole(file), *_VIDEO), (0, 0))
    left, top, right, bottom = (
        next((_number(file, span) for span in _find(file, video, side)), 0) for side in _PIXEL_CROPS
    )
    return Crop(left, top, width - right, height - bottom)


def has_ordered_chapters(file: BinaryIO) -> bool:
    """They are Matroska's edit list. Some players obey them, and FFmpeg does not."""
    return any(_number(file, span) for span in _find(file, _whole(file), *_EDITION_IS_ORDERED))


def changes_the_view(file: BinaryIO) -> bool:
    """Whether a player may crop, turn or reorder the frames."""
    hints = (_find(file, _whole(file), *_VIDEO, name) for name in (*_PIXEL_CROPS, _PROJECTION))
    return any(map(any, hints)) or has_ordered_chapters(file)


def _whole(file: BinaryIO) -> Span:
    return 0, file.seek(0, os.SEEK_END)


def _number(file: BinaryIO, span: Span) -> int:
    file.seek(span[0])
    return int.from_bytes(file.read(min(span[1] - span[0], 8)))


def _find(file: BinaryIO, parent: Span, wanted: int, *path: int) -> Iterator[Span]:
    """The contents of each element at a path of ids. Stops at the first that is malformed."""
    position, end = parent
    while position < end:
        file.seek(position)
        head = file.read(12).ljust(18, b"\0")
        id_length = 9 - head[0].bit_length()
        size_length = 9 - head[id_length].bit_length()
        start = position + id_length + size_length
        if id_length > 4 or size_length > 8 or start > end:
            return
        unknown = (1 << 7 * size_length) - 1
        size = int.from_bytes(head[id_length : id_length + size_length]) & unknown
        position = end if size == unknown else min(start + size, end)
        if int.from_bytes(head[:id_length]) == wanted:
            yield from _find(file, (start, position), *path) if path else [(start, position)]
