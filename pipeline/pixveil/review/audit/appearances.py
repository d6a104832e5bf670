"""Joins sightings over time, and gives each person a box in every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from pixveil.detect.detections import Floats, centres, sizes
from pixveil.frame import Region

# Distances are in lengths of the person, and speeds in lengths a second.
_WALKING_SPEED = 1.0
_MAX_OFFSET = 0.4  # Between two sightings of somebody who stands still.
_MAX_SIZE_RATIO = 1.6  # Between two sightings of one person.
_MARGIN = 0.15  # Around a sighting.
_SWERVE_SPEED = 0.6  # At which somebody strays from the straight line between two sightings.
_VERTICAL_SHARE = 0.5  # Of a speed. People move across a picture faster than up it.


@dataclass(frozen=True, slots=True)
class Sighting:
    index: int
    seconds: float
    box_xyxy: Floats
    score: float

    @property
    def length(self) -> float:
        return float(sizes(self.box_xyxy).max())


@dataclass
class Appearance:
    """The sightings of one person, in order of time."""

    number: int
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def best(self) -> Sighting:
        return max(self.sightings, key=lambda sighting: sighting.score)

    def regions(self, times: Sequence[float], reach: float) -> Iterator[tuple[int, Region]]:
        """An unclipped box for each frame, from `reach` seconds before the first sighting to as
        long after the last. The longer since a sighting, the wider the margin."""
        seen = np.array([sighting.seconds for sighting in self.sightings])
        edges = np.array([sighting.box_xyxy for sighting in self.sightings]).T
        first = int(np.searchsorted(times, seen[0] - reach))
        for index in range(first, np.searchsorted(times, seen[-1] + reach, "right")):
            now = times[index]
            box = np.array([np.interp(now, seen, edge) for edge in edges])
            speed = _SWERVE_SPEED if seen[0] <= now <= seen[-1] else _WALKING_SPEED
            strayed = speed * np.abs(seen - now).min() * np.array([1, _VERTICAL_SHARE])
            margin = (_MARGIN + strayed) * sizes(box).max()
            corners = np.concatenate([np.floor(box[:2] - margin), np.ceil(box[2:] + margin)])
            left, top, right, bottom = corners.astype(int).tolist()
            yield index, Region(left, top, right, bottom, self.number)


class Appearances:
    def __init__(self, max_gap: float) -> None:
        """Somebody who is not seen for over `max_gap` seconds is listed again."""
        self.all: list[Appearance] = []
        self._open: list[Appearance] = []
        self._max_gap = max_gap

    def add(self, sightings: Sequence[Sighting]) -> list[Appearance]:
        """Takes the sightings of one frame, later than any before. Says whose each one is."""
        if sightings:
            oldest = sightings[0].seconds - self._max_gap
            self._open = [each for each in self._open if each.sightings[-1].seconds >= oldest]
        pairs = sorted(
            (distance, at, appearance.number)
            for at, sighting in enumerate(sightings)
            for appearance in self._open
            if (distance := _distance(appearance.sightings[-1], sighting)) <= 1
        )
        numbers: dict[int, int] = {}
        for _, at, number in pairs:
            if at not in numbers and number not in numbers.values():
                numbers[at] = number
        for at, sighting in enumerate(sightings):
            if at not in numbers:
                numbers[at] = len(self.all) + 1
                self.all.append(Appearance(numbers[at]))
                self._open.append(self.all[-1])
            self.all[numbers[at] - 1].sightings.append(sighting)
        return [self.all[numbers[at] - 1] for at in range(len(sightings))]


def _distance(earlier: Sighting, later: Sighting) -> float:
    """Over 1 if they cannot be one person."""
    shorter, longer = sorted((earlier.length, later.length))
    if longer > _MAX_SIZE_RATIO * shorter:
        return np.inf
    reach = longer * (_MAX_OFFSET + _WALKING_SPEED * (later.seconds - earlier.seconds))
    return float(np.linalg.norm(centres(later.box_xyxy) - centres(earlier.box_xyxy))) / reach
