"""What a job reports when it is done."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pixveil.frame import NO_TRACK, Region

log = logging.getLogger("pixveil")

Unit = Literal["frames", "bytes"]


@dataclass(frozen=True)
class Gap:
    """What salvage could not recover, counted from 0. `stop` is exclusive; None means the end."""

    unit: Unit
    start: int
    stop: int | None

    def __str__(self) -> str:
        first = self.start + 1
        if self.stop == first:
            return f"{self.unit[:-1]} {first:,}"
        return f"{self.unit} {first:,} to {'the end' if self.stop is None else f'{self.stop:,}'}"


@dataclass
class Summary:
    """The outcome of `protect`, `reveal` or `verify`."""

    source: Path
    target: Path | None = None
    mode: str = ""
    cipher: str | None = None
    backend: str | None = None
    model: str | None = None
    device: str | None = None
    frames: int = 0
    people: int = 0  # tracks; where there are none, the most regions in one frame
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    damage: str | None = None  # set only by salvage, which otherwise would have raised it
    gaps: list[Gap] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        log.warning("%s: %s", self.source, text)


class Tally:
    """Counts frames and people into a summary."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._tracks: set[int] = set()
        self._most_at_once = 0

    def add(self, regions: Sequence[Region]) -> None:
        self._tracks.update(region.track for region in regions if region.track != NO_TRACK)
        self._most_at_once = max(self._most_at_once, sum(r.is_person for r in regions))
        self._summary.frames += 1
        self._summary.people = len(self._tracks) or self._most_at_once
