"""What is missing from a salvaged file."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Gap:
    """What salvage could not recover, counted from 0. `stop` is exclusive; None means the end."""

    unit: Literal["frames", "bytes", "groups"]
    start: int
    stop: int | None

    def __str__(self) -> str:
        first = self.start + 1
        if self.stop == first:
            return f"{self.unit[:-1]} {first:,}"
        return f"{self.unit} {first:,} to {'the end' if self.stop is None else f'{self.stop:,}'}"
