"""What anyone can read of a protected file: its container and its header."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

from pixveil import limits
from pixveil.errors import DamagedFile, NotProtected, TruncatedFile
from pixveil.format import wire
from pixveil.format.header import Header
from pixveil.media.containers import jpeg, matroska, mp4, png
from pixveil.media.containers.parts import Part
from pixveil.media.source import open_file
from pixveil.storage import id_tags
from pixveil.storage.stream import pictures as stream_pictures

_MARKER_BYTES = 1024  # Every marker lies this near the start.
_SEARCH_BYTES = 32 << 20  # at each end of a file without a marker, for a header


class Container(StrEnum):
    PNG = "png"
    JPEG = "jpeg"
    MP4 = "mp4"
    MATROSKA = "matroska"
    ANY = "any"  # A stream lies in the video itself.


SUFFIXES = {
    Container.PNG: (".png",),
    Container.JPEG: (".jpg", ".jpeg"),
    Container.MP4: (".mp4",),
    Container.MATROSKA: (".mkv",),
    Container.ANY: (".mp4", ".mkv", ".ts"),
}
_PARTS = {Container.PNG: png.parts, Container.JPEG: jpeg.parts, Container.MP4: mp4.parts}
WRAPPERS: dict[Container, Callable[[bytes], bytes]] = {
    Container.PNG: png.wrap,
    Container.JPEG: bytes,
    Container.MP4: mp4.wrap,
}
"""What each container puts around an envelope."""


class ProtectedFile:
    """Reads the header, which needs no key. Nothing in it is verified yet."""

    container: Container

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.open() as file:
            self.size = file.seek(0, os.SEEK_END)
            container, marked = _sniff(file)
            try:
                if container is None:
                    raise DamagedFile("the start of the file is damaged")
                self.container = container
                self.header = self._first_header(file)
            except DamagedFile:
                if not marked and (header := stream_pictures.first_header(path)):
                    self.container, self.header = Container.ANY, header
                    return
                if not marked and not _holds_a_header(file, self.size):
                    raise _not_protected(path) from None
                raise

    def open(self) -> BinaryIO:
        return open_file(self.path)

    def parts(self, file: BinaryIO) -> Iterator[Part]:
        """The public bytes and envelopes of any container but Matroska."""
        self.require(*_PARTS)
        return _PARTS[self.container](file)

    def require(self, *containers: Container) -> None:
        if self.container not in containers:
            raise DamagedFile("the header belongs to another kind of file")

    def count_frames(self) -> int | None:
        """None where that takes a key."""
        if self.container != Container.MATROSKA:
            return None
        with closing(matroska.MatroskaReader(self.open)) as reader:
            return sum(1 for _ in reader.blocks())

    def _first_header(self, file: BinaryIO) -> Header:
        if self.container == Container.MATROSKA:
            try:
                with closing(matroska.MatroskaReader(self.open)) as reader:
                    block = next(reader.blocks(), None)
                return _leading_header(block.envelope if block else b"")
            except DamagedFile:
                matroska.check_length(file)
                raise
        part = next((part for part in self.parts(file) if not part.public), None)
        if part is None:
            raise TruncatedFile("the file is cut short: its encrypted part is missing")
        return _leading_header(read_item(file, part))


def read_item(file: BinaryIO, part: Part) -> bytes:
    if part.length > limits.SEALED_ITEM_BYTES + wire.ITEM_PREFIX:
        raise DamagedFile("a record is larger than the format allows")
    return part.read(file)


def is_marked(path: Path) -> bool:
    with open_file(path) as file:
        return _sniff(file)[1] or stream_pictures.starts_as_stream(path)


def stray_headers(file: BinaryIO, start: int = 0, stop: int | None = None) -> Iterator[Header]:
    """Intact headers, found without the container's help."""
    for body in wire.scan(file, wire.HEADER, start, stop):
        with suppress(DamagedFile):
            yield Header.parse(body)


def _not_protected(path: Path) -> NotProtected:
    if file_id := id_tags.sealed_id(stream_pictures.video_tags(path)):
        return NotProtected(
            f"{path} is not a protected file, but a copy of the sealed file {file_id}: "
            "a program that rewrote it dropped the encrypted part",
            id_tags.hint(file_id),
        )
    return NotProtected(
        f"{path} is not a protected file",
        "if it once was, a program that rewrote it dropped the encrypted part",
    )


def _sniff(file: BinaryIO) -> tuple[Container | None, bool]:
    """The container, and whether it bears pixveil's marker. Only Matroska may lack it."""
    file.seek(0)
    start = file.read(_MARKER_BYTES)
    if start.startswith(matroska.SIGNATURE):
        return Container.MATROSKA, matroska.MARKER.encode() in start
    for container, module in ((Container.PNG, png), (Container.JPEG, jpeg), (Container.MP4, mp4)):
        if module.is_marked(start):
            return container, True
    return None, False


def _leading_header(envelope: bytes) -> Header:
    tag, body = next(wire.items(envelope), (None, b""))
    if tag != wire.HEADER:
        raise DamagedFile("the header is missing")
    return Header.parse(body)


def _holds_a_header(file: BinaryIO, size: int) -> bool:
    """Tells a protected file that lost its marker from an ordinary one."""
    tail = max(_SEARCH_BYTES, size - _SEARCH_BYTES)
    return any(stray_headers(file, 0, _SEARCH_BYTES)) or any(stray_headers(file, tail))
