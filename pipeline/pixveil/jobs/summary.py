"""What a job reports when it is done."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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
