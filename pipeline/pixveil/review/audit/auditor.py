"""Audits files, and reports who shows in each and what could not be searched."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pixveil.detect.detections import Detections
from pixveil.detect.views.view import Turn
from pixveil.frame import Frame, Region
from pixveil.media.info import Source
from pixveil.media.source import is_video, open_source
from pixveil.regions.mot import mot_line
from pixveil.review.audit.appearances import Appearance, Appearances, Sighting
from pixveil.review.audit.sampling import looks, sweep_interval
from pixveil.review.audit.search import PublicPicture, Searcher
from pixveil.review.audit.sheet import AuditSheet
from pixveil.system.threads import Progress, in_thread, no_progress

_MIN_REACH = 1.0  # Seconds for which somebody is taken to show before and after being seen.
_MAX_GAP = 2.5  # Times the reach. After longer unseen, somebody is listed again.


@dataclass
class Report:
    path: Path
    video: bool = False
    turn: Turn = Turn.UPRIGHT
    """Sightings are in the picture as this sets it upright."""
    size_wh: tuple[int, int] = (0, 0)
    times: "array[float]" = field(default_factory=lambda: array("d"))
    """Of every frame, in seconds."""
    sweeps: int = 0
    """How many frames were searched whole."""
    reach: float = _MIN_REACH
    people: list[Appearance] = field(default_factory=list)
    faint: list[Appearance] = field(default_factory=list)
    """Those who were never seen clearly; see `Searcher.is_clear`."""
    problems: list[str] = field(default_factory=list)
    """Why it was not searched whole. With any, finding nobody proves nothing."""

    def place(self, sighting: Sighting) -> Region:
        """Where it is in the file's own picture."""
        return self.turn.back(
            Region(*sighting.box_xyxy.round().astype(int).tolist()), *self.size_wh
        )

    def to_json(self) -> dict[str, Any]:
        def sighting(each: Sighting) -> dict[str, Any]:
            box = self.place(each)
            return {
                "frame": each.index + 1,
                "seconds": round(each.seconds, 3),
                "box": {"left": box.left, "top": box.top, "right": box.right, "bottom": box.bottom},
                "score": round(each.score, 2),
            }

        def person(each: Appearance) -> dict[str, Any]:
            return {
                "person": each.number,
                "start": round(each.sightings[0].seconds, 3),
                "end": round(each.sightings[-1].seconds, 3),
                "sightings": [sighting(one) for one in each.sightings],
            }

        return {
            "path": str(self.path),
            "frames": len(self.times),
            "frames_searched": self.sweeps,
            "problems": self.problems,
            "people": [person(each) for each in self.people],
            "faint": [person(each) for each in self.faint],
        }

    def boxes_file(self) -> Iterator[str]:
        """The lines of a MOTChallenge file that covers everybody who shows."""
        # The header keeps boxes near the top left from being taken for corners.
        yield "frame,id,left,top,width,height\n"
        for person in self.people + self.faint:
            for index, region in person.regions(self.times, self.reach):
                yield mot_line(index, self.turn.back(region, *self.size_wh).clipped(*self.size_wh))


class Auditor:
    def __init__(
        self, searcher: Searcher, every: float | None, turn: Turn, sheet: AuditSheet | None
    ) -> None:
        """`every` is the seconds between sweeps; None leaves it to the model and the video."""
        self._searcher, self._every, self._turn, self._sheet = searcher, every, turn, sheet

    def audit(
        self,
        path: Path,
        progress: Progress = no_progress,
        label: str = "",
        prepare: Callable[[Frame], Frame] = lambda frame: frame,
    ) -> Report:
        """`label` starts the captions of this file's people on the sheet.

        `prepare` makes each frame what others will see, if the file is not protected yet.
        """
        report = Report(path, is_video(path), self._turn)
        with closing(_open_whole(path, video=report.video)) as source:
            report.size_wh = source.info.width, source.info.height
            interval = self._interval(source)
            report.reach = max(interval, _MIN_REACH)
            appearances = Appearances(_MAX_GAP * report.reach if report.video else -1)
            with in_thread(source.frames()) as decoded:
                frames = map(self._turn.of, _noted(map(prepare, decoded), report, source, progress))
                for picture, found in self._search(frames, report, interval):
                    self._add(picture, found, appearances, report, label)
        for person in appearances.all:
            clear = any(self._searcher.is_clear(s.box_xyxy, s.score) for s in person.sightings)
            (report.people if clear else report.faint).append(person)
        report.problems += [f"it is damaged ({damage})" for damage in source.damage]
        report.problems += [f"pixveil cannot search {part}" for part in source.unread]
        return report

    def _interval(self, source: Source) -> float:
        if self._every is not None:
            return self._every
        frames = source.expected_frames
        return sweep_interval(self._searcher, float(frames / source.info.rate) if frames else None)

    def _search(
        self, frames: Iterable[Frame], report: Report, interval: float
    ) -> Iterator[tuple[PublicPicture, Detections]]:
        if report.video:
            for look in looks(frames, interval, self._searcher.effort.spots):
                report.sweeps += look.whole
                yield look.picture, look.search(self._searcher)
        else:
            for picture in map(PublicPicture, frames):
                report.sweeps += 1
                yield picture, self._searcher.sweep(picture, still=True)

    def _add(
        self,
        picture: PublicPicture,
        found: Detections,
        joined: Appearances,
        report: Report,
        label: str,
    ) -> None:
        frame = picture.frame
        sightings = [
            Sighting(frame.index, frame.seconds, box, float(score))
            for box, score in zip(found.boxes_xyxy, found.scores, strict=True)
        ]
        for sighting, person in zip(sightings, joined.add(sightings), strict=True):
            if self._sheet:
                when = f", {frame.seconds:.1f} s" if report.video else ""
                caption = f"{label}person {person.number}{when}"
                self._sheet.consider((report.path, person.number), caption, picture.bgr, sighting)


def _open_whole(path: Path, *, video: bool) -> Source:
    """A still with several pages is opened as a video, which gives them all."""
    # Only PyAV tells when a decoder has concealed damage.
    source = open_source(path, video=video, opencv=False)
    if video or source.pages == 1:
        return source
    source.close()
    return open_source(path, video=True, opencv=False)


def _noted(
    frames: Iterable[Frame], report: Report, source: Source, progress: Progress
) -> Iterator[Frame]:
    for frame in frames:
        report.times.append(frame.seconds)
        yield frame
        progress(frame.index + 1, source.expected_frames)
