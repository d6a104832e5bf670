"""Opens a protected file of any mode, and releases its records only once they are verified."""

import hashlib
import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pixveil import limits
from pixveil.errors import DamagedFile, NotProtected, TruncatedFile
from pixveil.format import pixels, wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import Header, Mode
from pixveil.format.record_body import FrameEntry
from pixveil.format.records import ChainChecker, Record, open_record
from pixveil.format.sealed import SealedChecker, tag_of
from pixveil.frame import Frame, Layout, Pixels
from pixveil.media.containers import jpeg, matroska, mp4, png
from pixveil.media.containers.parts import Part
from pixveil.media.info import MediaInfo
from pixveil.media.pictures import read as picture
from pixveil.media.source import open_file
from pixveil.media.video import side_streams

_START_BYTES = 1024
_SEARCH_BYTES = 32 << 20
_ENVELOPE_BYTES = limits.RECORD_BYTES + 2 * limits.SEALED_ITEM_BYTES
_TIME_TOLERANCE = Fraction(1, 1000)  # Matroska counts milliseconds.


class Container(StrEnum):
    PNG = "png"
    JPEG = "jpeg"
    MP4 = "mp4"
    MATROSKA = "matroska"


PARTS = {Container.PNG: png.parts, Container.JPEG: jpeg.parts, Container.MP4: mp4.parts}


class VerifiedRecord(NamedTuple):
    """A verified record, and the frame that it vouches for, still encrypted."""

    record: Record
    stored: Pixels | None = None

    @property
    def entry(self) -> FrameEntry:
        return self.record.contents.frames[0]

    def decrypted(self, key: FileKey) -> Frame:
        """Decrypts in place, so call it once."""
        assert self.stored is not None
        entry = self.entry
        pixels.decrypt(key, self.record.index, self.stored, entry.regions)
        return Frame(self.stored, entry.index, entry.pts, entry.duration, entry.time_base)

    def info(self, key: FileKey) -> MediaInfo:
        core, stored = key.core, self.record.contents.source or {}
        time_base = self.entry.time_base if self.record.contents.frames else Fraction(1, 1000)
        size = core.width, core.height
        return MediaInfo.from_json(stored, size, core.layout, core.video, time_base)


class ProtectedFile:
    """Reads the header, which needs no key. `position` follows the reading, for progress."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0
        with self.open() as file:
            self.size = file.seek(0, os.SEEK_END)
            self.container, marked = _sniff(file)
            try:
                self.header = self._first_header(file, marked)
            except DamagedFile:
                if not marked and not _holds_a_header(file, self.size):
                    raise NotProtected(
                        f"{path} is not a protected file",
                        "if it once was, a program that rewrote it dropped the encrypted part",
                    ) from None
                raise
        core = self.header.core
        sealed = core.mode == Mode.SEALED
        if core.video:
            fits = self.container == (Container.MP4 if sealed else Container.MATROSKA)
        else:
            fits = self.container == Container.PNG or (sealed and self.container == Container.JPEG)
        if not fits:
            raise DamagedFile("the header belongs to another kind of file")

    def open(self) -> BinaryIO:
        return open_file(self.path)

    def records(self, key: FileKey) -> Generator[VerifiedRecord]:
        """Yields every record in order, and raises unless the whole file is as it was written."""
        chain = ChainChecker()
        if key.core.mode == Mode.SEALED:
            read = self._sealed
        else:
            read = self._video if key.core.video else self._picture
        with self.open() as file:
            with closing(read(file, key)) as records:
                for opened in records:
                    if not chain.last and opened.record.contents.source is None:
                        raise DamagedFile("the first record is missing or malformed")
                    chain.add(opened.record)
                    yield opened
            chain.finish()

    def _first_header(self, file: BinaryIO, marked: bool) -> Header:
        if self.container == Container.MATROSKA:
            try:
                with closing(matroska.MatroskaReader(self.open)) as reader:
                    block = next(reader.blocks(), None)
                return _leading_header(block.envelope if block else b"")
            except DamagedFile:
                matroska.check_length(file)
                raise
        if self.container is None or not marked:
            raise DamagedFile("the start of the file is damaged")
        part = next((part for part in PARTS[self.container](file) if not part.public), None)
        if part is None:
            raise TruncatedFile("the file is cut short: its encrypted part is missing")
        return _leading_header(read_item(file, part))

    def _sealed(self, file: BinaryIO, key: FileKey) -> Generator[VerifiedRecord]:
        assert self.container
        checker, header = SealedChecker(), bytes(self.header)
        for part in PARTS[self.container](file):
            self.position = part.offset + part.length
            if part.public:
                checker.add_public(part.pieces(file))
                continue
            match list(wire.items(read_item(file, part))):
                case [(wire.HEADER, body)] if body == header:
                    checker.add_header()
                case [(wire.RECORD, body)]:
                    record = open_record(key, body)
                    checker.add_record(record)
                    yield VerifiedRecord(record)
                case _:
                    raise DamagedFile("the encrypted part was altered")

    def _picture(self, file: BinaryIO, key: FileKey) -> Generator[VerifiedRecord]:
        public = b"".join(part.read(file) for part in list(png.parts(file)) if part.public)
        opened = open_picture(file, key, self.header)
        if opened.record.contents.public != tag_of(png.without_pixels(public)):
            raise DamagedFile("the picture's metadata was altered")
        yield opened

    def _video(self, file: BinaryIO, key: FileKey) -> Generator[VerifiedRecord]:
        matroska.check_length(file)
        sound = {}  # What each public track must hold, going by the records.
        with closing(matroska.MatroskaReader(self.open)) as reader:
            for number, block in enumerate(reader.blocks(), 1):
                self.position = block.packet.pos or 0
                try:
                    opened = open_block(reader, block, key, self.header)
                    check_time(block, opened.entry)
                except DamagedFile as error:
                    raise DamagedFile(f"frame {number}: {error}") from None
                if number == 1:
                    sound = {track: hashlib.sha256() for track in _public_tracks(opened)}
                    if reader.track_types != ["video", *["audio"] * len(sound)]:
                        raise DamagedFile("a track was added or removed")
                for track, data in map(side_streams.payload, opened.record.contents.packets):
                    if track in sound:
                        sound[track].update(data)
                yield opened
            if reader.sound_digests() != [hasher.digest() for hasher in sound.values()]:
                raise DamagedFile("the public sound was altered")
        matroska.check_structure(file)


def read_item(file: BinaryIO, part: Part) -> bytes:
    if part.length > limits.SEALED_ITEM_BYTES + wire.ITEM_PREFIX:
        raise DamagedFile("a record is larger than the format allows")
    return part.read(file)


def open_block(
    reader: matroska.MatroskaReader, block: matroska.Block, key: FileKey, header: Header | None
) -> VerifiedRecord:
    """Decodes and verifies one frame. With no `header`, a repeated one is not looked at."""
    stored = reader.decode(block, (key.core.width, key.core.height), key.core.layout)
    return _open_frame(block.envelope, stored, key, header)


def open_picture(file: BinaryIO, key: FileKey, header: Header | None) -> VerifiedRecord:
    core = key.core
    # Deflate grows noise by under 1%, and public metadata is a copy of what the record holds.
    frame_bytes = core.width * core.height * core.layout.channels * core.layout.dtype.itemsize
    if file.seek(0, os.SEEK_END) > 2 * (frame_bytes + _ENVELOPE_BYTES):
        raise DamagedFile("the file is far larger than its picture")
    file.seek(0)
    bare, envelope = png.pixels_and_envelope(file.read())
    stored = picture.decode(bare) if png.stated_size(bare) == (core.width, core.height) else None
    if stored is None or Layout.of(stored) != core.layout:
        raise DamagedFile("the picture was altered")
    return _open_frame(envelope, stored, key, header)


def _open_frame(
    envelope: bytes, stored: Pixels, key: FileKey, header: Header | None
) -> VerifiedRecord:
    match list(wire.items(envelope)):
        case [(wire.HEADER, repeated), (wire.RECORD, body)]:
            if header and repeated != bytes(header):
                raise DamagedFile("a copy of the header was altered")
        case [(wire.RECORD, body)]:
            pass
        case _:
            raise DamagedFile("the record is missing")
    record = open_record(key, body, stored)
    if [entry.index for entry in record.contents.frames] != [record.index]:
        raise DamagedFile("the record does not describe its frame")
    return VerifiedRecord(record, stored)


def check_time(block: matroska.Block, entry: FrameEntry) -> None:
    if block.seconds is None or abs(block.seconds - entry.pts * entry.time_base) >= _TIME_TOLERANCE:
        raise DamagedFile("its time was altered")


def _public_tracks(first: VerifiedRecord) -> list[int]:
    listed = (first.record.contents.source or {}).get("public_sound", [])
    if not isinstance(listed, list) or not all(isinstance(track, int) for track in listed):
        raise DamagedFile("the description of the source is malformed")
    return listed


def is_marked(path: Path) -> bool:
    with open_file(path) as file:
        return _sniff(file)[1]


def _sniff(file: BinaryIO) -> tuple[Container | None, bool]:
    """The container, and whether it bears pixveil's marker."""
    file.seek(0)
    start = file.read(_START_BYTES)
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


def stray_headers(file: BinaryIO, start: int = 0, stop: int | None = None) -> Iterator[Header]:
    """Intact headers, found without the container's help."""
    for body in wire.scan(file, wire.HEADER, start, stop):
        with suppress(DamagedFile):
            yield Header.parse(body)


def _holds_a_header(file: BinaryIO, size: int) -> bool:
    """Tells a protected file that lost its marker from an ordinary one."""
    tail = max(_SEARCH_BYTES, size - _SEARCH_BYTES)
    return any(stray_headers(file, 0, _SEARCH_BYTES)) or any(stray_headers(file, tail))
