"""Random access to a protected file: the verified frame at any time, or word that there is none."""

import math
from collections.abc import Callable, Collection, Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pixveil.errors import DamagedFile, TruncatedFile
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.format.record_body import FrameEntry
from pixveil.frame import Pixels, Region
from pixveil.media.containers.matroska import MatroskaReader
from pixveil.media.info import MediaInfo
from pixveil.media.source import open_file
from pixveil.regions.cover import apply_cover
from pixveil.storage import salvage
from pixveil.storage.reader import VerifiedRecord, check_time, open_block, open_picture
from pixveil.storage.sealed.index import SealedIndex
from pixveil.storage.sealed.original import Original

SECOND = 1_000_000  # Times are whole microseconds, so that shots meet exactly.
_FAILED_STEP = SECOND // 10
_ROUNDING = SECOND // 1000  # Matroska counts milliseconds.


def span(entry: FrameEntry) -> tuple[int, int]:
    start = round(entry.pts * entry.time_base * SECOND)
    return start, max(start + 1, round((entry.pts + entry.duration) * entry.time_base * SECOND))


def cover_others(pixels: Pixels, entry: FrameEntry, tracks: Collection[int]) -> None:
    """Covers, in place, every region that is not of `tracks`, also where it overlaps them."""
    apply_cover(pixels, others(entry, tracks))


def others(entry: FrameEntry, tracks: Collection[int]) -> list[Region]:
    return [r for r in entry.regions if r.track < 0 or r.track not in tracks]


class VerifiedFrame(NamedTuple):
    """A frame that has passed its check."""

    entry: FrameEntry
    plain: Callable[[], Pixels]  # decrypts into memory of its own
    stored: Pixels | None = None  # the ciphertext, in the modes that have one to show
    follows: bool = True  # whether nothing was lost since the frame yielded before

    def showing(self, tracks: Collection[int] | None) -> Pixels:
        """Everyone for None, only those of `tracks`, and for none of them the protected frame."""
        if tracks is not None and not tracks and self.stored is not None:
            return self.stored
        pixels = self.plain()
        if tracks is not None:
            cover_others(pixels, self.entry, tracks)
        return pixels


@dataclass(frozen=True)
class FrameSpan:
    """What is on screen from `start` until `end`, where the next shot starts."""

    start: int
    end: int
    last: bool
    frame: VerifiedFrame | None  # None where the file is damaged


class FrameSeeker:
    """Holds two frames and a decoder, so playing on is cheap. For one thread at a time."""

    def __init__(self, path: Path, key: FileKey) -> None:
        self._path, self._key = path, key
        self._reader: MatroskaReader | None = None
        self._original: Original | None = None
        self._frames: Generator[VerifiedFrame] | None = None
        self._current: VerifiedFrame | None = None
        self._next: VerifiedFrame | None = None
        self._from = 0  # The two frames answer for times from here on.
        self._broken = False
        core = key.core
        self.info = MediaInfo(core.width, core.height, core.layout, core.video)
        self.duration = 0  # as the file states it; 0 if it does not
        self._reach = SECOND  # how far ahead decoding on beats seeking
        if core.mode == Mode.SEALED:
            self._index = SealedIndex.skimmed(path, key)
            self.duration, self._reach = round(self._index.duration * SECOND), 3 * SECOND

    def close(self) -> None:
        """Frees the decoder. The reel can still be used, and then opens the file again."""
        for part in (self._frames, self._reader, self._original):
            if part:
                part.close()
        self._frames = self._reader = self._original = self._current = self._next = None

    def at(self, time: int) -> FrameSpan:
        time = max(0, time) if self.info.video else 0
        if self._covers(time):
            self._play_to(time)
        if not self._covers(time):  # Playing on may have stopped at damage that a seek passes.
            self._start(time)
            # A keyframe's rounded time can lie just before its exact one.
            if time and self._next and 0 < span(self._next.entry)[0] - time <= _ROUNDING:
                self._start(time - _ROUNDING)
            self._play_to(time)
        return self._shot(time)

    def _play_to(self, time: int) -> None:
        while self._next and span(self._next.entry)[0] <= time:
            self._advance()

    def _covers(self, time: int) -> bool:
        if self._frames is None or time < self._from:
            return False
        if self._next:
            return time < span(self._next.entry)[0] + self._reach
        return not self._broken or bool(self._current and time < span(self._current.entry)[1])

    def _start(self, time: int) -> None:
        if self._frames:
            self._frames.close()
        core = self._key.core
        read = self._video if core.video else self._picture
        self._frames = (self._sealed if core.mode == Mode.SEALED else read)(max(0, time))
        self._next, self._from, self._broken = None, time, False
        self._advance()

    def _advance(self) -> None:
        assert self._frames
        self._current, self._next = self._next, None
        if self._current:
            self._from = span(self._current.entry)[0]
        try:
            self._next = next(self._frames, None)
        except DamagedFile:
            self._broken = True
        except BaseException:
            self.close()
            raise

    def _shot(self, time: int) -> FrameSpan:
        current, following = self._current, self._next
        gap_start, gap_end = 0, span(following.entry)[0] if following else math.inf
        if current:
            start, gap_start = span(current.entry)
            if following and following.follows:
                return FrameSpan(start, int(gap_end), False, current)
            if time < gap_start or not (following or self._broken):
                last = not self.info.video or not (following or self._broken)
                return FrameSpan(start, int(min(gap_start, gap_end)), last, current)
        if not following:
            time = min(time, max(gap_start, self.duration - 1))
        step = time - time % _FAILED_STEP
        end = int(min(step + _FAILED_STEP, gap_end))
        return FrameSpan(max(step, gap_start), end, not following and end >= self.duration, None)

    def _picture(self, time: int) -> Generator[VerifiedFrame]:
        with open_file(self._path) as file:
            opened = open_picture(file, self._key, None)
        yield self._intact(opened, follows=True)

    def _video(self, time: int) -> Generator[VerifiedFrame]:
        if self._reader is None:
            self._reader = salvage.open_video(self._path, self._key)
            self.duration = round(self._reader.seconds * SECOND)
        elif not time:  # The first cue may be damaged, or lie after the first intact frame.
            self._reader.close()
            self._reader = salvage.open_video(self._path, self._key)
        if time:
            self._reader.seek(time / SECOND)
        previous = None
        for block in self._reader.blocks():
            with suppress(DamagedFile):
                opened = open_block(self._reader, block, self._key, None)
                check_time(block, opened.entry)
                record = opened.record
                if previous is None or record.index > previous.index:
                    if record.contents.source is not None:
                        self.info = opened.info(self._key)
                    follows = previous is not None and record.previous == previous.digest
                    previous = record
                    yield self._intact(opened, follows=follows)
                    if record.is_last:
                        return
        raise TruncatedFile("the file is cut short")

    def _sealed(self, time: int) -> Generator[VerifiedFrame]:
        self._original = self._original or Original(self._index)
        self.info = self._original.info
        with closing(self._original.frames(time / SECOND)) as frames:
            for entry, plain in frames:
                yield VerifiedFrame(entry, plain)

    def _intact(self, opened: VerifiedRecord, *, follows: bool) -> VerifiedFrame:
        return VerifiedFrame(
            opened.entry, partial(_decrypted, opened, self._key), opened.stored, follows
        )


def _decrypted(opened: VerifiedRecord, key: FileKey) -> Pixels:
    assert opened.stored is not None
    return VerifiedRecord(opened.record, opened.stored.copy()).decrypted(key).pixels
