"""Reads a sealed file. Its frames are decoded from the original, never from the public picture."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import BinaryIO

from pixveil.errors import DamagedFile
from pixveil.format import wire
from pixveil.format.records import open_record
from pixveil.format.sealed import SealedChecker
from pixveil.frame import SECOND, overlaps, span
from pixveil.media.video.muting import Sound
from pixveil.storage.gaps import Gap
from pixveil.storage.header import ProtectedFile
from pixveil.storage.reader import ModeReader
from pixveil.storage.sealed.index import SealedIndex
from pixveil.storage.sealed.keyless import record_bodies
from pixveil.storage.sealed.original import Original
from pixveil.storage.verified import VerifiedFrame, VerifiedRecord


class SealedReader(ModeReader):
    seek_cost = 3 * SECOND  # A camera's keyframes lie further apart than ours.

    _index: SealedIndex | None = None
    _seeking: Original | None = None

    def close(self) -> None:
        if self._seeking:
            self._seeking.close()
        self._seeking = None

    def frames(self, start: int, end: int) -> Generator[VerifiedFrame]:
        for _ in self.records():  # A decoder reads only what it needs, so check all of it first.
            pass
        index = SealedIndex.skimmed(self.path, self.key)
        self.duration = round(index.duration * SECOND)
        self.position, self.total = 0, max(0, min(self.duration, end) - start)
        with closing(Original(index)) as original, closing(original.frames(start)) as frames:
            self.info, self.blobs = original.info, original.blobs
            for frame in frames:
                if span(frame.entry)[0] >= end:
                    return
                if overlaps(frame.entry, start, end):
                    self.position = span(frame.entry)[1] - start
                    yield frame

    def intact_frames(self, start: int) -> Generator[VerifiedFrame]:
        self._index = self._index or SealedIndex.skimmed(self.path, self.key)
        self.duration = round(self._index.duration * SECOND)
        self._seeking = self._seeking or Original(self._index)
        self.info, self.blobs = self._seeking.info, self._seeking.blobs
        yield from self._seeking.frames(start)

    @contextmanager
    def sound(self) -> Iterator[Sound | None]:
        with closing(Original(SealedIndex.skimmed(self.path, self.key))) as original:
            yield original.sound()

    def noting_gaps(
        self, intact: Iterable[VerifiedRecord], gaps: list[Gap]
    ) -> Iterator[VerifiedRecord]:
        reached, stated_size, ended, next_index = 0, None, False, 0
        for verified in intact:
            record, piece = verified.record, verified.record.contents.original
            stated_size = (record.contents.source or {}).get("size", stated_size)
            # A lost record between the last slice and the end may have been a slice too.
            ended = record.is_last and record.index == next_index
            if piece:
                if piece.offset > reached:
                    gaps.append(Gap("bytes", reached, piece.offset))
                reached = piece.offset + len(piece.data)
            if piece or record.index == next_index:
                next_index = record.index + 1
            yield verified
        if not reached:
            raise DamagedFile("no part of the original is intact")
        if not ended and reached != stated_size:
            gaps.append(Gap("bytes", reached, None))

    def _checked(self, protected: ProtectedFile, file: BinaryIO) -> Generator[VerifiedRecord]:
        checker = SealedChecker()
        for body, position in record_bodies(protected, file, checker):
            record, self.position = open_record(self.key, body), position
            checker.add_record(record)
            yield VerifiedRecord(record, public=record.contents.public_part)

    def _scavenged(self, file: BinaryIO) -> Generator[VerifiedRecord]:
        for body in wire.scan(file, wire.RECORD):
            with suppress(DamagedFile):
                yield VerifiedRecord(open_record(self.key, body))
