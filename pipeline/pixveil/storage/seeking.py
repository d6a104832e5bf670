"""Random access to a protected file: the verified frame at any time, or word that there is none."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from pixveil.errors import DamagedFile
from pixveil.frame import FOR_EVER, SECOND, overlaps, span
from pixveil.media.info import MediaInfo
from pixveil.storage.gaps import Gap
from pixveil.storage.verified import VerifiedFrame

_DAMAGE_STEP = SECOND // 10  # Damage is played through in spans of this length.
_ROUNDING = SECOND // 1000  # Matroska counts milliseconds.


class Seekable(Protocol):
    """The part of a `ModeReader` that seeking needs."""

    info: MediaInfo
    seek_cost: int
    duration: int
    position: int
    total: int

    def intact_frames(self, start: int) -> Generator[VerifiedFrame]: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class FrameSpan:
    """What is on screen from `start` until `end`, where the next span starts."""

    start: int
    end: int
    last: bool
    frame: VerifiedFrame | None  # None where the file is damaged


class FrameSeeker:
    """Holds two frames and a decoder, so playing on is cheap. Times are microseconds."""

    def __init__(self, reader: Seekable) -> None:
        self.reader = reader
        self._frames: Generator[VerifiedFrame] | None = None
        self._current: VerifiedFrame | None = None
        self._next: VerifiedFrame | None = None
        self._from = 0  # The two frames answer for times from here on.
        self._broken = False  # whether damage, and not the file's end, stopped the decoder

    def close(self) -> None:
        """Frees the decoder. The seeker can still be used, and then opens the file again."""
        if self._frames:
            self._frames.close()
        self.reader.close()
        self._frames = self._current = self._next = None

    def at(self, time: int) -> FrameSpan:
        time = max(0, time) if self.reader.info.video else 0
        if self._can_play_to(time):
            self._play_to(time)
        if not self._can_play_to(time):  # Playing on may have stopped at damage that a seek passes.
            self._seek(time)
            # A keyframe's rounded time can lie just before its exact one.
            if time and self._next and 0 < span(self._next.entry)[0] - time <= _ROUNDING:
                self._seek(time - _ROUNDING)
            self._play_to(time)
        return self._span_at(time)

    def between(self, start: int, end: int, gaps: list[Gap]) -> Generator[VerifiedFrame]:
        """Yields the intact frames between two times, adds the others to `gaps`, and closes."""
        time, next_index, lost = start, 0, False
        with closing(self):
            while time < end:
                found = self.at(time)
                if found.frame:
                    entry = found.frame.entry
                    if lost and entry.index > next_index:
                        gaps.append(Gap("frames", next_index, entry.index))
                    next_index = entry.index + 1
                    self.reader.position = found.end - start
                    self.reader.total = max(0, min(self.reader.duration, end) - start)
                    if overlaps(entry, start, end):
                        yield found.frame
                lost, time = not found.frame, found.end
                if found.last:
                    break
        if lost:
            gaps.append(Gap("frames", next_index, None))

    def _can_play_to(self, time: int) -> bool:
        if self._frames is None or time < self._from:
            return False
        if self._next:
            return time < span(self._next.entry)[0] + self.reader.seek_cost
        return not self._broken or bool(self._current and time < span(self._current.entry)[1])

    def _play_to(self, time: int) -> None:
        while self._next and span(self._next.entry)[0] <= time:
            self._advance()

    def _seek(self, time: int) -> None:
        if self._frames:
            self._frames.close()
        self._frames = self.reader.intact_frames(max(0, time))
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

    def _span_at(self, time: int) -> FrameSpan:
        current, following = self._current, self._next
        next_start = span(following.entry)[0] if following else FOR_EVER
        if current is None:
            return self._damage_at(time, 0, next_start)
        start, end = span(current.entry)
        if following and following.follows:
            # Nothing is missing, so a frame stays up through any pause before the next.
            return FrameSpan(start, next_start, False, current)
        if not following and not (self._broken and self.reader.info.video):
            # The file ends here, and its last frame answers for all later times.
            return FrameSpan(start, end, True, current)
        if time < end:
            # Damage follows, so the frame lasts only as long as its record says.
            return FrameSpan(start, min(end, next_start), False, current)
        return self._damage_at(time, end, next_start)

    def _damage_at(self, time: int, start: int, end: int) -> FrameSpan:
        """One step of a damaged stretch. With no frame after it, it runs to the stated length."""
        to_the_end, duration = end == FOR_EVER, self.reader.duration
        if to_the_end:
            time = min(time, max(start, duration - 1))
        step = time - time % _DAMAGE_STEP
        end = min(step + _DAMAGE_STEP, end)
        return FrameSpan(max(step, start), end, to_the_end and end >= duration, None)
