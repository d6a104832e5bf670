"""Carries over a join the people whom only the earlier piece knows.

Somebody who was detected once and then sat still stays covered for as long as their pixels are
unchanged. A piece that starts later may never detect them, so they are followed here, in the
job's own frames, by template matching.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from pixveil.batch.split.join import Glimpse
from pixveil.detect.views.view import moved
from pixveil.frame import NO_TRACK, Frame, Region

_TEMPLATE_SIDE = 32  # Samples along the longer side, at most.
_CORE_WH = (0.6, 0.8)  # Share of a region that is its person, and not its margin.
_REACH = 3  # Samples by which a person may move between two frames.
_UNCHANGED_CORRELATION = 0.7  # Above it, they are still there.
_FOLLOW_CORRELATION = 0.5  # Above it, the region moves to the best match,
_MIN_GAIN = 0.02  # if that beats staying put by this much.
_HOLD_SECONDS = 5.0  # For which a track stays covered once it has changed: the tracker's longest.
_TENTATIVE_HOLD_SECONDS = 2.0  # The same for a region that never became a track.
# A lost track lingers on empty background. One that lasted this long after a glimpse was not lost.
_PROOF_SECONDS = 12.0
_UNPROVEN_RATE = 0.04  # How fast the hold is used while only a later glimpse matches.
_COVERED_SHARE = 0.98  # Of a carried region. With more inside another, it adds nothing.

Samples = NDArray[np.float32]


@dataclass(slots=True)
class _Template:
    step: int  # pixels to a sample
    samples: Samples
    is_proven: bool  # to show the person

    @classmethod
    def of(cls, frame: Frame, region: Region, is_proven: bool) -> "_Template":
        width = (region.right - region.left) * _CORE_WH[0]
        height = (region.bottom - region.top) * _CORE_WH[1]
        step = max(1, round(max(width, height) / _TEMPLATE_SIDE))
        columns, rows = max(2, int(width // step)), max(2, int(height // step))
        return cls(step, _sampled(frame, region, step, columns, rows), is_proven)

    def match(self, frame: Frame, region: Region) -> tuple[float, int, int]:
        """The best correlation near `region`, and the shift in pixels that gives it."""
        rows, columns = self.samples.shape
        around = _sampled(frame, region, self.step, columns + 2 * _REACH, rows + 2 * _REACH)
        scores = cv2.matchTemplate(around, self.samples, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(scores)
        if best < scores[_REACH, _REACH] + _MIN_GAIN:
            return best, 0, 0
        return best, (x - _REACH) * self.step, (y - _REACH) * self.step


@dataclass(slots=True)
class _Carried:
    region: Region
    templates: list[_Template]
    hold: float  # seconds
    lost: float = 0  # seconds of the hold that are used

    def follow(self, frame: Frame, elapsed: float) -> None:
        best, rate = (0.0, 0, 0), 1.0
        for template in self.templates:
            best = max(best, template.match(frame, self.region))
            if best[0] > _UNCHANGED_CORRELATION:
                rate = 0 if template.is_proven else _UNPROVEN_RATE
                break
        (score, x, y), region = best, self.region
        if score > _FOLLOW_CORRELATION:
            box = region.left + x, region.top + y, region.right + x, region.bottom + y
            self.region = moved(region, *box)
        self.lost = self.lost + rate * elapsed if rate else 0


class Carrier:
    def __init__(self, hold_scale: float) -> None:
        self._hold_scale = hold_scale
        self._templates: dict[int, list[_Template]] = {}  # by track, the oldest first
        self._carried: list[_Carried] = []
        self._seconds = 0.0  # of the frame before

    def add_to(self, frame: Frame, regions: Sequence[Region]) -> list[Region]:
        """Call it for every frame, before anything in it is hidden."""
        elapsed, self._seconds = frame.seconds - self._seconds, frame.seconds
        # A pause in the recording must not use up a hold in which no frame was shown.
        for each in self._carried:
            each.follow(frame, min(elapsed, 1))
        self._carried = [each for each in self._carried if each.lost <= each.hold]
        result = list(regions)
        for each in self._carried:
            region = each.region.clipped(frame.width, frame.height)
            if region.area and not any(_covers(other, region) for other in result):
                # Unless it is surely them, whoever is there must not be disclosed as that person.
                is_theirs = not each.lost and all(other.track != region.track for other in result)
                result.append(region if is_theirs else replace(region, track=NO_TRACK))
        return result

    def note(self, frame: Frame, glimpse: Glimpse) -> None:
        """Remembers how people look. After the last glimpse, they are carried."""
        is_proven = glimpse.age >= _PROOF_SECONDS * self._hold_scale
        for region in glimpse.regions:
            is_track = region.track != NO_TRACK
            templates = self._templates.setdefault(region.track, []) if is_track else []
            template = _Template.of(frame, region, is_proven)
            if template.samples.std():  # A flat one would match anything.
                templates.append(template)
            if not glimpse.age:
                hold = _HOLD_SECONDS if is_track else _TENTATIVE_HOLD_SECONDS
                self._start(_Carried(region, templates, hold * self._hold_scale))
        if not glimpse.age:
            self._templates.clear()

    def _start(self, new: _Carried) -> None:
        """Scenery that every piece takes for a person is carried once, not once for each join."""
        if not any(not each.lost and _covers(each.region, new.region) for each in self._carried):
            self._carried.append(new)


def _covers(outer: Region, inner: Region) -> bool:
    width = min(outer.right, inner.right) - max(outer.left, inner.left)
    height = min(outer.bottom, inner.bottom) - max(outer.top, inner.top)
    return max(width, 0) * max(height, 0) >= _COVERED_SHARE * inner.area


def _sampled(frame: Frame, region: Region, step: int, columns: int, rows: int) -> Samples:
    """Brightness around the region's centre. Beyond the frame's edge, that edge is repeated."""
    picture = frame.planes.samples[0] if frame.planes else frame.pixels
    left = (region.left + region.right - columns * step) // 2
    top = (region.top + region.bottom - rows * step) // 2
    ys = np.arange(top, top + rows * step).clip(0, frame.height - 1)
    xs = np.arange(left, left + columns * step).clip(0, frame.width - 1)
    inside = picture[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
    if inside.shape[:2] != (len(ys), len(xs)):
        inside = inside[ys - ys[0]][:, xs - xs[0]]
    small = cv2.resize(inside, (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(small.reshape(rows, columns, -1)[..., :3].mean(axis=2), np.float32)
