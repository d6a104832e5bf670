"""Copies a Matroska file with other envelopes. A remux would also rewrite tags and times.

All else stays byte for byte, apart from the sizes, checksums and positions that must follow.
"""

import os
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from pixveil.errors import DamagedFile, Unsupported
from pixveil.media.containers import matroska
from pixveil.media.containers.parts import Part

# Element ids of RFC 9559.
_SEGMENT = 0x18538067
_CLUSTER = 0x1F43B675
_CRC = 0xBF
_TO_ENVELOPE = (0xA0, 0x75A1, 0xA6, 0xA5)  # BlockGroup, BlockAdditions, BlockMore, BlockAdditional
_CLUSTER_HINTS = {0xA7, 0xAB}  # Position and PrevSize: optional, and wrong once a cluster grows
# From SeekHead and Cues down to the element that holds a position.
_INDEXES = {0x114D9B74: (0x4DBB,), 0x1C53BB6B: (0xBB, 0xB7)}
_POSITIONS = {0x53AC, 0xF1}  # SeekPosition, CueClusterPosition
_POSITION_IN_CLUSTER = 0xF0
_MAX_HEAD_BYTES = 12  # an id of 4 and a length of 8
_MAX_POSITION = (1 << 64) - 1  # bytes; a position is stored in 64 bits

_Bytes = bytes | memoryview
_Edit = Callable[[memoryview], _Bytes]


class _ElementHead(NamedTuple):
    """An element's id and stated length, and the bytes that each takes."""

    name: int
    length: int | None
    name_size: int
    length_size: int

    @property
    def size(self) -> int:
        return self.name_size + self.length_size

    def stating(self, length: int) -> bytes:
        size = self.length_size
        while length >= (1 << 7 * size) - 1:  # All ones would mean an unknown length.
            size += 1
        return self.name.to_bytes(self.name_size) + (1 << 7 * size | length).to_bytes(size)


class _Move(NamedTuple):
    """Where an element of the segment now is, and the (old offset, growth) of what grew in it."""

    position: int
    growth: list[tuple[int, int]]


def copy(source: BinaryIO, target: BinaryIO, edit: Callable[[bytes], bytes]) -> None:
    """Calls `edit` on each envelope in turn. Holds one cluster in memory at a time."""
    matroska.check_structure(source)  # New checksums must not hide old damage.
    end = source.seek(0, os.SEEK_END)
    first, _ = next(_elements(source, 0, end))
    prefix = Part(True, 0, first.size + (first.length or 0))
    source.seek(prefix.length)
    segment = _head(source.read(_MAX_HEAD_BYTES))
    if segment.name != _SEGMENT:
        raise _damaged()
    old_start = prefix.length + segment.size
    segment = segment._replace(length_size=8)
    target.writelines([*prefix.pieces(source), segment.stating(0)])
    start = target.tell()
    moves: dict[int, _Move] = {}
    indexes: list[tuple[int, _ElementHead, Part]] = []
    for head, part in _elements(source, old_start, end):
        move = moves[part.offset - head.size - old_start] = _Move(target.tell() - start, [])
        if head.name == _CLUSTER:
            body = _cluster(memoryview(part.read(source)), edit, move.growth)
            target.writelines([head.stating(len(body)), body])
        elif head.name in _INDEXES:  # It points ahead, so this only keeps room for it.
            indexes.append((target.tell(), head, part))
            target.write(_index(head, part.read(source), {}))
        else:
            target.write(head.stating(part.length))
            target.writelines(part.pieces(source))
    length = target.tell() - start
    for position, head, part in indexes:
        target.seek(position)
        target.write(_index(head, part.read(source), moves))
    target.seek(prefix.length)
    target.write(segment.stating(length))
    target.seek(0, os.SEEK_END)


def _cluster(
    data: memoryview, edit: Callable[[bytes], bytes], growth: list[tuple[int, int]]
) -> bytes:
    pieces: list[_Bytes] = []
    offset = 0
    for head, body in _children(data):
        new: tuple[_Bytes, ...] = ()
        if head.name == _TO_ENVELOPE[0]:
            group = _edited(body, _TO_ENVELOPE[1:], lambda envelope: edit(bytes(envelope)))
            new = head.stating(len(group)), group
        elif head.name not in _CLUSTER_HINTS:
            new = head.stating(len(body)), body
        pieces += new
        if grown := sum(map(len, new)) - head.size - len(body):
            growth.append((offset, grown))
        offset += head.size + len(body)
    return _joined(pieces)


def _index(head: _ElementHead, data: bytes, moves: dict[int, _Move]) -> bytes:
    """Every position takes 8 bytes, so that the size does not depend on `moves`."""

    def repointed(entry: memoryview) -> bytes:
        children = list(_children(entry))
        old = next((int.from_bytes(body) for at, body in children if at.name in _POSITIONS), 0)
        move = moves.get(old, _Move(old, []))
        pieces: list[_Bytes] = []
        for child, body in children:
            value: _Bytes = body
            if child.name in _POSITIONS:
                value = min(move.position, _MAX_POSITION).to_bytes(8)
            elif child.name == _POSITION_IN_CLUSTER:
                offset = int.from_bytes(body)
                offset += sum(grown for at, grown in move.growth if at < offset)
                value = min(max(offset, 0), _MAX_POSITION).to_bytes(8)
            pieces += child.stating(len(value)), value
        return _joined(pieces)

    body = _edited(memoryview(data), _INDEXES[head.name], repointed)
    return head.stating(len(body)) + body


def _edited(data: memoryview, path: tuple[int, ...], edit: _Edit) -> _Bytes:
    """The children in `data`, with `edit` applied to each element at the end of `path`."""
    if not path:
        return edit(data)
    pieces: list[_Bytes] = []
    for head, body in _children(data):
        value = _edited(body, path[1:], edit) if head.name == path[0] else body
        pieces += head.stating(len(value)), value
    return _joined(pieces)


def _joined(pieces: list[_Bytes]) -> bytes:
    """Joins heads and bodies. A leading CRC-32 covers all that follows it."""
    if pieces and pieces[0][0] == _CRC and len(pieces[1]) == 4:
        crc = 0
        for piece in pieces[2:]:
            crc = zlib.crc32(piece, crc)
        pieces[1] = crc.to_bytes(4, "little")
    return b"".join(pieces)


def _elements(file: BinaryIO, position: int, end: int) -> Iterator[tuple[_ElementHead, Part]]:
    while position < end:
        file.seek(position)
        head = _head(file.read(_MAX_HEAD_BYTES))
        if head.length is None:
            raise Unsupported(
                "the file was remuxed with clusters of unknown size",
                "remux it with: ffmpeg -i IN -map 0 -c copy OUT.mkv",
            )
        part = Part(True, position + head.size, head.length)
        if (position := part.offset + part.length) > end:
            raise _damaged()
        yield head, part


def _children(data: memoryview) -> Iterator[tuple[_ElementHead, memoryview]]:
    while data:
        head = _head(data[:_MAX_HEAD_BYTES])
        if head.length is None or head.size + head.length > len(data):
            raise _damaged()
        yield head, data[head.size : head.size + head.length]
        data = data[head.size + head.length :]


def _head(data: _Bytes) -> _ElementHead:
    name_size = 9 - int.from_bytes(data[:1]).bit_length()
    length_size = 9 - int.from_bytes(data[name_size : name_size + 1]).bit_length()
    if name_size > 4 or length_size > 8 or name_size + length_size > len(data):
        raise _damaged()
    unknown = (1 << 7 * length_size) - 1
    length = int.from_bytes(data[name_size : name_size + length_size]) & unknown
    name = int.from_bytes(data[:name_size])
    return _ElementHead(name, None if length == unknown else length, name_size, length_size)


def _damaged() -> DamagedFile:
    return DamagedFile("the Matroska structure is damaged")
