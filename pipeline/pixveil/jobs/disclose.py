"""Writes a copy in which the chosen tracks show and everyone else is covered."""

import logging
import math
import re
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain, groupby
from operator import index
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pixveil.detect.detector import Model
from pixveil.errors import DamagedFile, UsageError
from pixveil.format.record_body import FrameEntry
from pixveil.frame import FOR_EVER, NOT_SEARCHED, SECOND, Frame, Region
from pixveil.jobs import documents, export, people
from pixveil.jobs.sound import mutes_of
from pixveil.jobs.summary import Summary
from pixveil.jobs.verify import indexed
from pixveil.media.pictures import depth
from pixveil.regions import pointing
from pixveil.regions.cover import apply_cover, others
from pixveil.regions.disclosure import covers, outside
from pixveil.regions.document import Clip, Timeline
from pixveil.regions.document_builder import box_of
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.reader import ModeReader
from pixveil.storage.seeking import FrameSeeker
from pixveil.system.atomic import Output, atomic_output
from pixveil.system.threads import Progress, in_thread

log = logging.getLogger("pixveil")

Time = float | str
"""Seconds, or text such as `90`, `1:30` and `0:01:30.5`."""

PointLike = str | tuple[Time, float, float]
"""`SECONDS:X,Y`, or those three."""

_Decision = tuple[list[Region], Sequence[Region]]
"""What to cover in a frame, and who is in it."""

_CONTEXT = 10 * SECOND  # Searched for people before and after what is exported.
_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?|\.\d+)")


class Point(NamedTuple):
    """A place in the upright picture at a time, in pixels from 0 and microseconds."""

    time: int
    x: float
    y: float

    @classmethod
    def of(cls, given: PointLike) -> "Point":
        parts: Sequence[Time] = given
        if isinstance(given, str):
            clock, _, place = given.rpartition(":")
            parts = [clock or 0, *place.split(",")]
        with suppress(TypeError, ValueError):
            time, x, y = parts
            if math.isfinite(float(x) + float(y)):
                return cls(_microseconds(time), float(x), float(y))
        raise UsageError(f"{given!r} is not a point", "give SECONDS:X,Y, as in 12.5:320,240")

    def __str__(self) -> str:
        return f"{self.time / SECOND:g}:{self.x:g},{self.y:g}"


@dataclass(frozen=True)
class Selection:
    """`start` and the exclusive `end` are microseconds."""

    tracks: frozenset[int]
    """With `regions`, the ids of its people; none means those whom it marks as disclosed."""
    start: int = 0
    end: int = FOR_EVER
    regions: Path | Clip | None = None
    """A regions document, or the file's clip in one."""
    sound: bool = False
    """Whether the copy has the sound, but for the spans that the document mutes."""
    points: tuple[Point, ...] = ()
    """Each chooses the person who is there."""
    model: str | None = None
    """What to search the file with, if points are given and no document."""

    @classmethod
    def of(
        cls,
        tracks: int | Iterable[int],
        start: Time | None = None,
        end: Time | None = None,
        *,
        regions: Path | Clip | None = None,
        sound: bool | None = None,
        points: Iterable[PointLike] = (),
        model: str | None = None,
    ) -> "Selection":
        """Sound may give others away, so by default only a document lets it through."""
        try:
            chosen = frozenset(map(index, tracks if isinstance(tracks, Iterable) else [tracks]))
        except TypeError:
            raise UsageError("tracks are whole numbers", "inspect -i KEY lists them") from None
        pointed = tuple(map(Point.of, points))
        if chosen and pointed and not regions:
            raise UsageError(
                "--track goes by the file's track numbers, and --person by a closer search",
                "choose everybody in one of the two ways",
            )
        if not (chosen or regions or pointed):
            raise UsageError("no track was chosen", "inspect -i KEY lists them")
        first, stop = time_range(start, end)
        audible = bool(regions) if sound is None else sound
        return cls(chosen, first, stop, regions, audible, pointed, model)

    @property
    def detail(self) -> dict[str, Any]:
        """The range in seconds and the sound, for the disclosure log."""
        times = {"start": self.start, "end": self.end}
        detail = {name: time / SECOND for name, time in times.items() if 0 < time < FOR_EVER}
        chosen_by = {
            "points": list(map(str, self.points)),
            "regions": isinstance(self.regions, Path) and str(self.regions.absolute()),
        }
        return detail | {name: it for name, it in (chosen_by | {"sound": self.sound}).items() if it}


class Check(Protocol):
    """A second look at an export, before it gets its name."""

    def prepare(self, disclosure: "Disclosure", inputs: Iterable[Path]) -> None:
        """Raises now whatever it can. It must never replace one of `inputs`."""

    def missed(self, export: Path) -> Mapping[int, Sequence[Region]]:
        """What must be covered as well, by the export's frame numbers."""


@dataclass
class Disclosure:
    """One copy to be made. Of a `damaged` file, it takes what is intact."""

    reader: ModeReader
    selection: Selection
    summary: Summary
    progress: Progress
    damaged: bool
    clip: Clip | None = None
    """Who is where, if the file's own tracks do not decide that."""
    check: Check | None = None
    # The rest is filled in as the copy is made.
    model: Model | None = None
    """What the file was searched with."""
    origin: Fraction = Fraction(0)
    """When the copy starts, in the file's seconds."""
    shown: TrackIndex = field(default_factory=TrackIndex)
    boxes_shown: list[list[Region]] = field(default_factory=list)
    """For the check: those of the chosen people, in each frame of the copy."""
    doubts: list[str] = field(default_factory=list)
    unsearched: int = 0  # frames of the copy that are wholly covered for that reason

    @property
    def ranges(self) -> list[tuple[float, float | None]]:
        """The seconds in which the chosen may show. An end of None is that of the file."""
        clip, start, end = self.clip, self.selection.start, self.selection.end
        if clip is None:
            return [(start / SECOND, end / SECOND if end < FOR_EVER else None)]
        tracks = (track for track in clip.tracks if track.person in self.selection.tracks)
        joined: list[list[int]] = []
        for first, stop in sorted((clip.times[t.first], clip.times[t.last + 1]) for t in tracks):
            if joined and first <= joined[-1][1]:
                joined[-1][1] = max(joined[-1][1], stop)
            else:
                joined.append([first, stop])
        inside = ((max(first, start), min(stop, end)) for first, stop in joined)
        return [(first / SECOND, stop / SECOND) for first, stop in inside if first < stop]

    def write(self, target: Path, *, force: bool, announce: Callable[[], None]) -> None:
        """Calls `announce` once the request is known to be good, before any pixel is written."""
        reader = self.reader
        documents.check_has_tracks(reader)
        export.check_suffix(reader.key.core, target)
        if regions := self.selection.regions:
            self._choose(
                documents.load_clip(regions, reader) if isinstance(regions, Path) else regions
            )
        elif self.selection.points:
            self._choose(self._searched())
        else:
            self._check_tracks()
        with atomic_output(target, force=force, private=True) as output:
            self._export(output, target, {}, announce)
            output.file.flush()
            if self.check and (missed := self.check.missed(Path(output.path))):
                output.file.seek(0)
                output.file.truncate()
                self.summary.gaps.clear()
                self._export(output, target, missed, announce)
        self.warn_of_unsearched()
        if absent := self.selection.tracks - self.shown.tracks.keys():
            kind = "person" if self.clip else "track"
            self.summary.warn(f"{kind} {_listed(absent)} does not appear in the output")
        self.doubts += self.doubts_in(self.clip) if self.clip else []
        for doubt in self.doubts:
            self.summary.warn(f"check {doubt}")

    def _export(
        self,
        output: Output,
        target: Path,
        missed: Mapping[int, Sequence[Region]],
        announce: Callable[[], None],
    ) -> None:
        reader = self.reader
        stretch = not reader.info.video and target.suffix.lower() != ".png"
        with in_thread(self.covered(missed, stretch=stretch)) as frames:
            if (first := next(frames, None)) is None:
                if self.damaged:
                    raise DamagedFile("no frame that was asked for is intact")
                raise UsageError("no frame lies in that time", "inspect -i KEY gives the length")
            announce()
            self.origin = first.pts * first.time_base
            mutes = mutes_of(self.clip) if self.selection.sound else None
            export.write_pixels(reader, chain([first], frames), output, target, self.summary, mutes)

    def _searched(self) -> Clip:
        reader, selection = self.reader, self.selection
        hidden = documents.stored_clip(reader, damaged=self.damaged)
        for point in selection.points:  # Before the search, which takes a while.
            pointing.check_inside(hidden, point.time / SECOND, point.x, point.y)
        model = self.model = people.model_for(reader, selection.model)
        if model:
            self.summary.model, self.summary.device = model.name, model.device
        else:
            log.info(
                "the file's boxes were given, so their ids say who is who; --model searches it"
            )
        times = [selection.start, selection.end, *(point.time for point in selection.points)]
        start, end = max(min(times) - _CONTEXT, 0), max(times) + _CONTEXT
        end = FOR_EVER if end >= hidden.times[-1] else end
        search = people.PeopleOf(reader, model, start, end, self.damaged)
        return search.clip(hidden, documents.document_key(reader.key), self.progress)

    def _pointed_at(self, clip: Clip, point: Point) -> int:
        person, *others = pointing.people_at(clip, point.time / SECOND, point.x, point.y)
        if others:
            self.doubts.append(
                f"{point}: people overlap at this point, so the wrong one may show; "
                f"the other is --person {pointing.point_at(clip, others[0])}"
            )
        return person

    def doubts_in(self, clip: Clip) -> Iterator[str]:
        chosen, start, end = self.selection.tracks, self.selection.start, self.selection.end
        for doubt in clip.doubts:
            first, stop = clip.times[doubt.first], clip.times[doubt.last + 1]
            if chosen.intersection(doubt.people) and first < end and stop > start:
                yield f"{_during(first, stop)}: {doubt.reason}"
        for join in clip.joins:
            if (join.earlier in chosen) == (join.later in chosen):
                continue
            other = join.later if join.earlier in chosen else join.earlier
            if tracks := clip.tracks_of(other):
                first, stop = clip.times[tracks[0].first], clip.times[max(t.last for t in tracks)]
                if first < end and stop > start:
                    yield (
                        f"{_during(first, stop)}: somebody who stays covered may be the "
                        f"same person; if so, add --person {pointing.point_at(clip, other)}"
                    )

    def _choose(self, clip: Clip) -> None:
        self.clip, known = clip, {person.id for person in clip.people}
        chosen = {
            *self.selection.tracks,
            *(self._pointed_at(clip, p) for p in self.selection.points),
        }
        chosen = chosen or {person.id for person in clip.people if person.disclosed}
        if not chosen:
            raise UsageError(
                "the regions document marks nobody as disclosed", "choose with --person or --track"
            )
        if unknown := chosen - known:
            has = f"its people are {_listed(known)}" if known else "it has none at all"
            raise UsageError(f"the regions document has no person {_listed(unknown)}; {has}")
        self.selection = replace(self.selection, tracks=frozenset(chosen))

    def _check_tracks(self) -> None:
        """Reads until every chosen track has turned up."""
        reader, chosen, found = self.reader, self.selection.tracks, TrackIndex()
        with closing(reader.intact_records() if self.damaged else reader.records()) as records:
            for _ in indexed(records, found):
                if chosen <= found.tracks.keys():
                    return
        unknown = chosen - found.tracks.keys()
        has = f"its tracks are {_listed(found.tracks)}" if found.tracks else "it has none at all"
        raise UsageError(
            f"{reader.path} has no track {_listed(unknown)}; {has}",
            "inspect -i KEY lists them with their times",
        )

    def covered(self, missed: Mapping[int, Sequence[Region]], *, stretch: bool) -> Generator[Frame]:
        reader, selection, summary = self.reader, self.selection, self.summary
        self.shown, self.boxes_shown, self.unsearched = TrackIndex(), [], 0
        if self.damaged:
            frames = FrameSeeker(reader).between(selection.start, selection.end, summary.gaps)
        else:
            frames = reader.frames(selection.start, selection.end)
        decide = decide_by_clip(self.clip, reader) if self.clip else _by_tracks
        with closing(frames):
            for entry, plain, *_ in frames:
                pixels, (hidden, present) = plain(), decide(entry, selection.tracks)
                chosen = [region for region in present if region.track in selection.tracks]
                # What the check found lies outside their boxes, and its margin must not cover them.
                hidden += outside(missed.get(self.shown.frames, ()), map(box_of, chosen))
                if stretch:  # Before the cover, which it would turn white.
                    pixels = depth.stretched(pixels, depth.narrow_band(pixels, hidden))
                apply_cover(pixels, hidden)
                self.shown.add(entry, chosen)
                if self.check:
                    self.boxes_shown.append(chosen)
                if any(region.is_unsearched for region in hidden):
                    self.unsearched += 1
                yield entry.frame(pixels)
                self.progress(reader.position, reader.total or None)
        summary.frames, summary.people = self.shown.frames, len(self.shown.tracks)

    def warn_of_unsearched(self) -> None:
        if count := self.unsearched:
            self.summary.warn(f"frames not searched for people are wholly covered ({count:,})")


def _by_tracks(entry: FrameEntry, chosen: Collection[int]) -> _Decision:
    return others(entry.regions, chosen), entry.regions


def decide_by_clip(
    clip: Clip, reader: ModeReader
) -> Callable[[FrameEntry, Collection[int]], _Decision]:
    timeline, is_own = Timeline(clip), clip.file_id == reader.key.core.file_id.hex()
    everything = [Region(0, 0, clip.width, clip.height, label=NOT_SEARCHED)]

    def decide(entry: FrameEntry, chosen: Collection[int]) -> _Decision:
        number = clip.number_of(entry)
        if number is None or any(region.is_unsearched for region in entry.regions):
            return everything, []
        placed = timeline.at(number)
        return covers(clip, placed, chosen, () if is_own else entry.regions), clip.regions(placed)

    return decide


def _during(start: int, end: int) -> str:
    """Such as `12.3 to 14.0 s`, or `12.3 s` for a moment."""
    first, last = start / SECOND, end / SECOND
    return f"{first:.1f} s" if last - first < 0.25 else f"{first:.1f} to {last:.1f} s"


def _listed(numbers: Iterable[int]) -> str:
    """Such as `1-4, 9, 15`."""
    parts = []
    # In a run of consecutive numbers, each is the same distance from its place in the list.
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ", ".join(parts)


def time_range(start: Time | None, end: Time | None) -> tuple[int, int]:
    """In microseconds. None is the start of the file, or its end."""
    first = 0 if start is None else _microseconds(start)
    stop = FOR_EVER if end is None else _microseconds(end)
    if stop <= first:
        raise UsageError("the end is not after the start")
    return first, stop


def _microseconds(time: Time) -> int:
    seconds = math.nan
    if not isinstance(time, str):
        seconds = float(time)
    elif match := _CLOCK.fullmatch(time.strip()):
        hours, minutes, rest = (float(part or 0) for part in match.groups())
        seconds = 3600 * hours + 60 * minutes + rest
    if not 0 <= seconds * SECOND < FOR_EVER:
        raise UsageError(f"{time!r} is not a time", "give seconds, M:SS or H:MM:SS")
    return round(seconds * SECOND)
