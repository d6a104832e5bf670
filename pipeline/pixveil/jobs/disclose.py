"""Writes a copy in which the chosen tracks show and everyone else is covered."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

from pixveil.errors import DamagedFile, UsageError
from pixveil.format.filekey import FileKey
from pixveil.format.header import Mode
from pixveil.format.record_body import FrameEntry
from pixveil.frame import NO_TRACK, Frame, Pixels
from pixveil.jobs import export
from pixveil.jobs.selection import Selection, listed
from pixveil.jobs.summary import Gap, Summary
from pixveil.media.info import MediaInfo
from pixveil.media.pictures import depth, icc
from pixveil.media.pictures import write as stills
from pixveil.media.video.write import VideoWriter
from pixveil.storage import salvage
from pixveil.storage.reader import ProtectedFile, VerifiedRecord
from pixveil.storage.sealed.index import SealedIndex
from pixveil.storage.sealed.original import Original
from pixveil.storage.seeking import SECOND, FrameSeeker, cover_others, others, span
from pixveil.system.atomic import Output, atomic_output
from pixveil.system.threads import Progress, in_thread

_Frames = Generator[tuple[MediaInfo, FrameEntry, Callable[[], Pixels]]]


@dataclass
class Disclosure:
    """One copy to be made. With no `protected`, it is made from what is intact in `path`."""

    path: Path
    protected: ProtectedFile | None
    key: FileKey
    selection: Selection
    summary: Summary
    progress: Progress
    _blobs: dict[str, bytes] = field(default_factory=dict, init=False)  # for their colours only

    def write(self, target: Path, *, force: bool, announce: Callable[[], None]) -> None:
        """Calls `announce` once the request is known to be good, before any pixel is written."""
        if self.key.core.mode == Mode.FRAMES:
            raise UsageError(
                f"{self.path} was protected in frames mode, which has no tracks",
                "reveal it, and protect the result in regions or sealed mode",
            )
        export.check_kind(self.key.core, target)
        self._check_tracks()
        suffix = target.suffix.lower()
        with ExitStack() as cleanup:
            output = cleanup.enter_context(atomic_output(target, force=force, private=True))
            frames = cleanup.enter_context(in_thread(self._covered(stretch=suffix != ".png")))
            if (first := next(frames, None)) is None:
                if not self.protected:
                    raise DamagedFile("no frame that was asked for is intact")
                raise UsageError("no frame lies in that time", "inspect -i KEY gives the length")
            announce()
            rest = (frame for _, frame in chain([first], frames))
            _encode(first[0], rest, self._blobs, output, suffix)
        export.warn_if_lossy(self.key.core, target, self.summary)

    def _check_tracks(self) -> None:
        """Reads until every chosen track has turned up; a sealed file is verified to its end."""
        known: set[int] = set()
        chosen, key = self.selection.tracks, self.key
        records = (
            self.protected.records(key)
            if self.protected
            else salvage.intact_records(self.path, key)
        )
        with closing(records):
            for opened in records:
                entries = opened.record.contents.frames
                known.update(r.track for e in entries for r in e.regions if r.track != NO_TRACK)
                if chosen <= known and key.core.mode != Mode.SEALED:
                    return
        if unknown := chosen - known:
            has = f"its tracks are {listed(known)}" if known else "it has none at all"
            raise UsageError(
                f"{self.path} has no track {listed(unknown)}; {has}",
                "inspect -i KEY lists them with their times",
            )

    def _covered(self, *, stretch: bool) -> Generator[tuple[MediaInfo, Frame]]:
        selection, summary, core = self.selection, self.summary, self.key.core
        read = self._sealed if core.mode == Mode.SEALED else self._lossless
        seen: set[int] = set()
        unsearched = 0
        with closing(read() if self.protected else self._salvaged()) as frames:
            for info, entry, plain in frames:
                start, end = span(entry)
                if start >= selection.end or end <= selection.start:
                    continue
                pixels = plain()
                if stretch and not info.video:
                    band = depth.narrow_band(pixels, others(entry, selection.tracks))
                    pixels = depth.stretched(pixels, band)
                cover_others(pixels, entry, selection.tracks)
                seen.update(selection.tracks.intersection(r.track for r in entry.regions))
                unsearched += Original.is_unsearched(entry)
                summary.frames += 1
                yield info, Frame(pixels, entry.index, entry.pts, entry.duration, entry.time_base)
        summary.people = len(seen)
        if summary.frames and (absent := selection.tracks - seen):
            summary.warn(f"track {listed(absent)} does not appear in the output")
        if unsearched:
            summary.warn(f"frames not searched for people are wholly covered ({unsearched:,})")

    def _lossless(self) -> _Frames:
        """Reads on past the range, since a file that is damaged anywhere is refused."""
        assert self.protected
        info = None
        with closing(self.protected.records(self.key)) as records:
            for opened in records:
                info = info or opened.info(self.key)
                self._blobs = opened.record.contents.blobs
                yield info, opened.entry, partial(self._decrypted, opened)
                self.progress(self.protected.position, self.protected.size)

    def _decrypted(self, opened: VerifiedRecord) -> Pixels:
        return opened.decrypted(self.key).pixels

    def _sealed(self) -> _Frames:
        index = SealedIndex.scanned(self.path, self.key)
        with (
            closing(Original(index)) as original,
            closing(original.frames(self.selection.start / SECOND)) as frames,
        ):
            self._blobs = original.blobs
            for entry, plain in frames:
                if span(entry)[0] >= self.selection.end:
                    return
                yield original.info, entry, plain
                self._report(span(entry)[1], round(index.duration * SECOND))

    def _salvaged(self) -> _Frames:
        time, next_frame, lost = self.selection.start, 0, False
        with closing(FrameSeeker(self.path, self.key)) as reel:
            while time < self.selection.end:
                shot = reel.at(time)
                if shot.frame:
                    entry = shot.frame.entry
                    if lost and entry.index > next_frame:
                        self.summary.gaps.append(Gap("frames", next_frame, entry.index))
                    next_frame = entry.index + 1
                    yield reel.info, entry, shot.frame.plain
                lost, time = not shot.frame, shot.end
                self._report(time, reel.duration)
                if shot.last:
                    break
        if lost:
            self.summary.gaps.append(Gap("frames", next_frame, None))

    def _report(self, time: int, duration: int) -> None:
        start = self.selection.start
        self.progress(
            max(0, time - start), max(0, min(duration, self.selection.end) - start) or None
        )


def _encode(
    info: MediaInfo, frames: Iterable[Frame], blobs: dict[str, bytes], output: Output, suffix: str
) -> None:
    """Writes pixels and their times, and nothing else that the source held."""
    if not info.video:
        (frame,) = frames  # Also runs the reader to its end, and so to its last check.
        profile = icc.needed(blobs, info.layout.channels)
        if suffix == ".png":  # Its pixels stay exact.
            bare = icc.anonymous(profile) if profile else None
            picture = stills.encode_png(frame.pixels, {"icc": bare} if bare else {}, {})
        else:
            quality = export.VIEWING_QUALITY
            picture = stills.encode_for_viewing(frame.pixels, profile, {}, {}, quality)
        output.file.write(picture)
        return
    container, coding = export.VIDEO_TARGETS[suffix]
    with VideoWriter(output.path, container, info, coding, quality=export.VIEWING_QUALITY) as video:
        for frame in _from_zero(frames, info):
            video.write(frame)


def _from_zero(frames: Iterable[Frame], info: MediaInfo) -> Iterator[Frame]:
    origin, last = None, -1
    for frame in frames:
        scale = frame.time_base / info.time_base
        origin = frame.pts * scale if origin is None else origin
        last = max(last + 1, round(frame.pts * scale - origin))
        duration = round(frame.duration * scale)
        yield replace(frame, pts=last, duration=duration, time_base=info.time_base)
