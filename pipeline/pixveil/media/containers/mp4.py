"""Carries envelopes in top-level `uuid` boxes of an MP4, which players skip."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.media.containers.parts import Part, read_exactly

BRAND = b"pxvl"  # tells a cut-off sealed file from an ordinary one
_REPLACED_BRAND = b"iso2"  # gives way to ours, so that no offset moves
_ENVELOPE_UUID = bytes.fromhex("7d1c3b0e9a4f4e62b5d8c6f1a2e47093")
_BOX_HEAD = struct.Struct(">I4s")  # size and type
_ENVELOPE_HEAD = struct.Struct(">I4sQ16s")  # 1, `uuid`, a 64-bit size and the UUID


def is_marked(start: bytes) -> bool:
    return start[4:8] == b"ftyp" and BRAND in _brands(start)


def marked(start: bytes) -> bytes:
    """The start of FFmpeg's MP4, with one compatible brand swapped for ours so no offset moves."""
    brands = _brands(start)
    at = 16 + 4 * (brands.index(_REPLACED_BRAND) if _REPLACED_BRAND in brands else len(brands) - 1)
    return start[:at] + BRAND + start[at + 4 :]


def _brands(start: bytes) -> list[bytes]:
    return [start[at : at + 4] for at in range(16, min(len(start), int.from_bytes(start[:4])), 4)]


def wrap(envelope: bytes) -> bytes:
    return (
        _ENVELOPE_HEAD.pack(1, b"uuid", _ENVELOPE_HEAD.size + len(envelope), _ENVELOPE_UUID)
        + envelope
    )


def parts(file: BinaryIO) -> Iterator[Part]:
    position, end = 0, file.seek(0, os.SEEK_END)
    while position < end:
        file.seek(position)
        size, kind = _BOX_HEAD.unpack(read_exactly(file, _BOX_HEAD.size))
        ours = False
        if size == 1:
            size = int.from_bytes(read_exactly(file, 8))
            ours = kind == b"uuid" and read_exactly(file, len(_ENVELOPE_UUID)) == _ENVELOPE_UUID
        if size < file.tell() - position:
            raise DamagedFile("the MP4 structure is damaged")
        if position + size > end:
            raise TruncatedFile("the file is cut short")
        framing = _ENVELOPE_HEAD.size if ours else 0
        yield Part(not ours, position + framing, size - framing)
        position += size


def whole_fragments(data: bytes | bytearray) -> int:
    """How many bytes of FFmpeg's fragmented output come before the first unfinished fragment."""
    position = whole = 0
    while position + _BOX_HEAD.size <= len(data):
        size, kind = _BOX_HEAD.unpack_from(data, position)
        position += max(size, _BOX_HEAD.size)
        if kind != b"moof" and position <= len(data):
            whole = position
    return whole
