"""Decodes the original inside a sealed file, and pairs each frame with its regions."""

import logging
import math
from bisect import bisect_right
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import takewhile

import numpy as np

from pixveil.errors import BadInput, DamagedFile
from pixveil.format.header import NO_STREAM
from pixveil.format.record_body import FrameEntry
from pixveil.frame import NOT_SEARCHED, SECOND, Pixels, Region
from pixveil.media.info import Source
from pixveil.media.source import open_stream
from pixveil.media.video.muting import Sound, sound_of
from pixveil.media.video.read import Decoded, VideoSource
from pixveil.storage.sealed.index import SealedIndex
from pixveil.storage.verified import VerifiedFrame

log = logging.getLogger("pixveil")


class Original:
    """Fails closed: a frame that cannot be paired gets one untracked region over all of it."""

    def __init__(self, index: SealedIndex) -> None:
        self._index = index
        core = index.key.core
        self._source = self._open()
        self.info = replace(self._source.info, width=core.width, height=core.height)
        self.blobs = self._source.blobs
        self._fits = self.info == self._source.info
        if not self._fits:
            log.warning(
                "%s: its original decodes to another size than was sealed, so its frames are "
                "blank. reveal without --track gives the file itself",
                index.path,
            )
        self._everything = [Region(0, 0, core.width, core.height, label=NOT_SEARCHED)]
        stamps = np.asarray(index.source_seconds)
        self._rising = stamps.size > 0 and bool(np.all(np.diff(stamps, prepend=-math.inf) > 0))
        self._by_index = not self._rising and self._count() == stamps.size
        times, numbers, counts = np.unique(stamps, return_index=True, return_counts=True)
        self._times, self._numbers = times[counts == 1], numbers[counts == 1]

    def close(self) -> None:
        self._source.close()

    def frames(self, start: int) -> Generator[VerifiedFrame]:
        """Yields frames in order, from one at or before `start` microseconds to the last."""
        index = self._index
        near = max(0, bisect_right(index.seconds, start / SECOND) - 1)
        # Only rising timestamps can be sought. From the start, seek only after a failed read.
        seeks = self._rising and (near > 0 or index.failed_reads > 0)
        seek_to = index.source_seconds[near] if seeks else None
        anchor = index.entry(near) if self._rising else None
        previous: FrameEntry | None = None
        paired = -1
        with closing(self._decoded(seek_to)) as frames:
            for count, decoded in enumerate(frames):
                number = self._pair(count, decoded)
                if number is not None and number > paired:
                    paired, entry = number, index.entry(number)
                    anchor, searched = entry, self._was_searched(decoded)
                else:
                    # No entry says who is in this frame, so all of it counts as not searched.
                    entry, searched = self._placed(decoded, anchor, previous), False
                if entry.pts < 0:  # A recording may start between two keyframes.
                    continue
                previous = entry if searched else replace(entry, regions=self._everything)
                yield VerifiedFrame(previous, decoded.pixels if self._fits else self._blank)

    def sound(self) -> Sound | None:
        # A recording may start between two keyframes, and so after its original does.
        first = self._index.entry(0) if self._index.seconds else None
        if first is None or first.source_pts is None:
            return sound_of(self._source)
        zero = (first.source_pts - first.pts) * first.time_base
        return sound_of(self._source, float(self.info.start * self.info.time_base - zero))

    def _open(self) -> Source:
        try:
            return open_stream(self._index.open_original, video=self._index.key.core.video)
        except BadInput as error:
            if self._index.failed_reads or not self._index.complete:
                raise DamagedFile("too little of the original is left to decode it") from error
            hint = error.hint or "reveal without --track gives the file itself"
            raise type(error)(f"cannot read the sealed original: {error}", hint) from error

    def _decoded(self, seek_to: float | None = None) -> Generator[Decoded]:
        """Raises as soon as the decoder has met a damaged part of the original."""
        index = self._index
        harmless = index.failed_reads if self.info.video else 0

        def sought() -> None:
            nonlocal harmless
            harmless = index.failed_reads  # Probing and seeking read far from the frames.

        with closing(self._unchecked(seek_to, sought)) as frames:
            yield from takewhile(lambda _: index.failed_reads == harmless, frames)
        if index.failed_reads != harmless:
            if isinstance(self._source, VideoSource):
                self._source.forget_seeks()
            raise DamagedFile("a part of the original is missing or was altered")

    def _unchecked(self, seek_to: float | None, sought: Callable[[], None]) -> Generator[Decoded]:
        if isinstance(self._source, VideoSource):
            yield from self._source.decoded_from(seek_to, sought)
            return
        # An animation can be read only once.
        source = self._open() if self.info.video else self._source
        try:
            for frame in source.frames():
                yield Decoded(None, frame.duration, frame.pixels.copy)
        finally:
            if source is not self._source:
                source.close()

    def _count(self) -> int | None:
        try:
            return sum(1 for _ in self._decoded())
        except DamagedFile:
            return None

    def _pair(self, count: int, decoded: Decoded) -> int | None:
        stamp = math.nan if decoded.time is None else float(decoded.time * self.info.time_base)
        if self._by_index:
            stated = self._index.source_seconds[count]
            return count if math.isnan(stated) or stated == stamp else None
        at = int(np.searchsorted(self._times, stamp))
        found = at < self._times.size and self._times[at] == stamp
        return int(self._numbers[at]) if found else None

    def _was_searched(self, decoded: Decoded) -> bool:
        """Whether these are the pixels that the entry's regions were found in."""
        # `protect` searches a frame of another size after the same scaling. A recorder may not.
        recorded = self._index.key.core.stream_id != NO_STREAM
        return self._fits and not (decoded.scaled and recorded)

    def _placed(
        self, decoded: Decoded, anchor: FrameEntry | None, previous: FrameEntry | None
    ) -> FrameEntry:
        """Times a frame that has no entry, by a neighbour that has one."""
        tick = self.info.time_base
        time = (previous.pts + previous.duration) * previous.time_base if previous else Fraction(0)
        if anchor and anchor.source_pts is not None and decoded.time is not None:
            stated = decoded.time * tick + (anchor.pts - anchor.source_pts) * anchor.time_base
            if previous is None or stated > previous.pts * previous.time_base:
                time = stated
        duration = decoded.duration or max(1, round(1 / (self.info.rate * tick)))
        number = previous.index + 1 if previous else 0
        return FrameEntry(number, round(time / tick), duration, tick, [])

    def _blank(self) -> Pixels:
        layout = self.info.layout
        return np.zeros((self.info.height, self.info.width, layout.channels), layout.dtype)
