"""Carries envelopes in private PNG chunks."""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.media.containers.parts import Part, read_exactly

SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Ancillary, private and unsafe to copy: an editor drops them when it changes the pixels.
_MARKER = b"pvMK"
_ENVELOPE = b"pvEN"
# Other chunks come first. Viewers stop at a gap in the pixels, and ignore a late colour profile.
_SECTIONS = {b"IDAT": 1, _ENVELOPE: 2}
_MAX_CHUNK_BYTES = 1 << 20  # A longer envelope is split.
_AFTER_IHDR = 33  # bytes from the start of the file
_CHUNK_HEAD = struct.Struct(">I4s")  # length and type


def chunk(kind: bytes, data: bytes) -> bytes:
    return _CHUNK_HEAD.pack(len(data), kind) + data + zlib.crc32(data, zlib.crc32(kind)).to_bytes(4)


END = chunk(b"IEND", b"")


def is_marked(start: bytes) -> bool:
    return start.startswith(SIGNATURE) and start.startswith(_MARKER, _AFTER_IHDR + 4)


def marked(picture: bytes) -> bytes:
    """The picture with our marker and without its `END`, ready for envelopes to follow."""
    return with_chunk(picture, _MARKER, b"").removesuffix(END)


def with_chunk(picture: bytes, kind: bytes, data: bytes) -> bytes:
    return picture[:_AFTER_IHDR] + chunk(kind, data) + picture[_AFTER_IHDR:]


def wrap(envelope: bytes) -> bytes:
    starts = range(0, len(envelope), _MAX_CHUNK_BYTES)
    return b"".join(chunk(_ENVELOPE, envelope[at : at + _MAX_CHUNK_BYTES]) for at in starts)


def stated_size(picture: bytes) -> tuple[int, int]:
    return int.from_bytes(picture[16:20]), int.from_bytes(picture[20:24])


def chunks(picture: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields the (type, data) of each chunk before `END`, checking nothing."""
    at = len(SIGNATURE)
    while at + _CHUNK_HEAD.size <= len(picture):
        length, kind = _CHUNK_HEAD.unpack_from(picture, at)
        if kind == b"IEND":
            return
        yield kind, picture[at + _CHUNK_HEAD.size : at + _CHUNK_HEAD.size + length]
        at += _CHUNK_HEAD.size + length + 4


def without_pixels(public: bytes) -> bytes:
    """The chunks that say how the pixels are shown, and everything else but the pixels."""
    return b"".join(chunk(kind, data) for kind, data in chunks(public) if kind != b"IDAT")


def pixels_and_envelope(picture: bytes) -> tuple[bytes, bytes]:
    """A bare PNG with good CRCs, and the envelope. Nothing else can then affect the decoder."""
    bare, envelope = [SIGNATURE], []
    for kind, data in chunks(picture):
        if kind in (b"IHDR", b"IDAT"):
            bare.append(chunk(kind, data))
        elif kind == _ENVELOPE:
            envelope.append(data)
    return b"".join([*bare, END]), b"".join(envelope)


def parts(file: BinaryIO) -> Iterator[Part]:
    """Checks every chunk's CRC and place, and that the file stops at its `END`."""
    position, end, section = len(SIGNATURE), file.seek(0, os.SEEK_END), 0
    yield Part(True, 0, position)
    while True:
        file.seek(position)
        length, kind = _CHUNK_HEAD.unpack(read_exactly(file, _CHUNK_HEAD.size))
        data = Part(False, position + _CHUNK_HEAD.size, length)
        following = data.offset + length + 4
        if following > end:
            raise TruncatedFile("the file is cut short")
        crc = zlib.crc32(kind)
        for piece in data.pieces(file):
            crc = zlib.crc32(piece, crc)
        if crc.to_bytes(4) != file.read(4) or (kind == b"IEND" and length):
            raise DamagedFile("the file was altered: a PNG checksum is wrong")
        if kind == b"IEND":
            break
        if _SECTIONS.get(kind, 0) < section:
            raise DamagedFile("the file was altered: a PNG chunk was added or moved")
        section = _SECTIONS.get(kind, 0)
        yield data if kind == _ENVELOPE else Part(True, position, following - position)
        position = following
    if following != end:
        raise DamagedFile("something was added after the end of the file")
