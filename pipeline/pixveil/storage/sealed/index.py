"""Finds a sealed file's records, and reads any one of them, verified, when it is needed."""

import io
import math
import os
from array import array
from bisect import bisect_right
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from pixveil.errors import DamagedFile, NotProtected, PixveilError
from pixveil.format import wire
from pixveil.format.filekey import SLICE_BYTES, FileKey
from pixveil.format.record_body import Contents, FrameEntry
from pixveil.format.records import Record, open_record
from pixveil.format.sealed import ORIGINAL_SLICE
from pixveil.media.containers.parts import Part
from pixveil.media.source import open_file
from pixveil.storage.header import ProtectedFile

_FULL_RECORD = SLICE_BYTES + 79  # with its index, flag, previous digest, two lengths and MAC
_CACHED_RECORDS = 8  # Decrypted records that are kept for the next read.


class _Slice(NamedTuple):
    offset: int
    length: int
    record: Part


class SealedIndex:
    """Holds two numbers a frame and three a slice, however many regions there are."""

    def __init__(self, path: Path, key: FileKey) -> None:
        self.path, self.key = path, key
        self.seconds = array("d")  # when each FRAME starts
        self.source_seconds = array("d")  # the same on the source's clock, or NaN
        self.duration = 0.0
        self.size = 0  # of the original, as far as it is there
        self.failed_reads = 0
        self._stated_size: object = None
        self._ended = False
        self._lost = False  # whether a record is missing since the last slice
        self._next_record = 0
        self._slices: list[_Slice] = []
        self._batches: list[tuple[int, Part]] = []  # a record's first FRAME, counted in the file
        self._contents = lru_cache(_CACHED_RECORDS)(self._read)

    @classmethod
    def skimmed(cls, path: Path, key: FileKey) -> "SealedIndex":
        """Takes each record of full size for the next slice, which is checked once it is read."""
        index = cls(path, key)
        try:
            protected = ProtectedFile(path)
            with protected.open() as file:
                for part in protected.parts(file):
                    file.seek(part.offset)
                    if not part.public and file.read(len(wire.RECORD)) == wire.RECORD:
                        start = part.offset + wire.ITEM_PREFIX
                        index._skim(Part(False, start, part.length - wire.ITEM_PREFIX))
        except (DamagedFile, NotProtected):
            return cls.scanned(path, key)
        return index

    @classmethod
    def scanned(cls, path: Path, key: FileKey) -> "SealedIndex":
        """Reads the whole file, and takes every record that verifies."""
        index = cls(path, key)
        with open_file(path) as file:
            for body in wire.scan(file, wire.RECORD):
                part = Part(False, file.tell() - len(body), len(body))
                with suppress(DamagedFile):
                    if (record := open_record(key, body)).index >= index._next_record:
                        index._add(record, part)
        return index

    @property
    def complete(self) -> bool:
        """Whether the end of the original is there."""
        return self.size == self._stated_size or (self._ended and not self._lost)

    def entry(self, number: int) -> FrameEntry:
        first, part = self._batches[bisect_right(self._batches, number, key=lambda b: b[0]) - 1]
        return self._contents(part).frames[number - first]

    def open_original(self) -> BinaryIO:
        """The original, decrypted in memory. A damaged or lost part reads as the file's end.

        It also adds to `failed_reads`, which the caller must check. PyAV can lose an exception
        that is raised under it.
        """
        raw = _OriginalFile(self)
        return cast(BinaryIO, raw if self.key.core.video else io.BufferedReader(raw))

    def original_at(self, offset: int) -> memoryview:
        """The original's bytes from `offset` to the end of their slice."""
        if number := bisect_right(self._slices, offset, key=lambda piece: piece.offset):
            start, length, part = self._slices[number - 1]
            piece = self._contents(part).original if offset < start + length else None
            if piece and (piece.offset, len(piece.data)) == (start, length):
                return memoryview(piece.data)[offset - start :]
        raise DamagedFile("a part of the original is missing or was altered")

    def _skim(self, part: Part) -> None:
        if part.length == _FULL_RECORD:
            self._add_slice(_Slice(self.size, ORIGINAL_SLICE, part))
            self._next_record += 1
            return
        if part.length > 2 * SLICE_BYTES:
            raise DamagedFile("a record is larger than the format allows")
        record = self._open(part)
        if record.contents.original and record.contents.original.offset != self.size:
            raise DamagedFile("a part of the original is missing or out of place")
        self._add(record, part)

    def _add(self, record: Record, part: Part) -> None:
        contents = record.contents
        if record.index != self._next_record:
            self._lost = True
        self._ended, self._next_record = record.is_last, record.index + 1
        self._stated_size = (contents.source or {}).get("size", self._stated_size)
        if contents.original and contents.original.offset >= self.size:
            self._add_slice(_Slice(contents.original.offset, len(contents.original.data), part))
        if contents.frames:
            self._batches.append((len(self.seconds), part))
        for entry in contents.frames:
            stamp = math.nan if entry.source_pts is None else entry.source_pts * entry.time_base
            self.seconds.append(entry.seconds)
            self.source_seconds.append(float(stamp))
            self.duration = float((entry.pts + entry.duration) * entry.time_base)

    def _add_slice(self, piece: _Slice) -> None:
        self._slices.append(piece)
        self.size, self._lost = piece.offset + piece.length, False

    def _open(self, part: Part) -> Record:
        with open_file(self.path) as file:
            return open_record(self.key, part.read(file))

    def _read(self, part: Part) -> Contents:
        return self._open(part).contents


class _OriginalFile(io.RawIOBase):
    def __init__(self, index: SealedIndex) -> None:
        self._index = index
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._index.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Stops short of damage, and fails only when the caller needs the very next byte."""
        index, filled = self._index, 0
        while filled < len(buffer) and (self._position < index.size or not index.complete):
            try:
                data = index.original_at(self._position)[: len(buffer) - filled]
            except (PixveilError, OSError):
                if filled == 0:
                    index.failed_reads += 1
                break
            buffer[filled : filled + len(data)] = data
            filled += len(data)
            self._position += len(data)
        return filled
