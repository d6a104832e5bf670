"""Whom to disclose, and from when to when."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import index
from typing import Any

from pixveil.errors import UsageError
from pixveil.storage.seeking import SECOND

Time = float | str
"""Seconds, or text such as `90`, `1:30` and `0:01:30.5`."""

_CLOCK = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?|\.\d+)")
_FOR_EVER = 1 << 62


@dataclass(frozen=True)
class Selection:
    """`start` and the exclusive `end` are microseconds."""

    tracks: frozenset[int]
    start: int = 0
    end: int = _FOR_EVER

    @classmethod
    def of(
        cls, tracks: int | Iterable[int], start: Time | None = None, end: Time | None = None
    ) -> "Selection":
        try:
            chosen = frozenset(map(index, tracks if isinstance(tracks, Iterable) else [tracks]))
        except TypeError:
            raise UsageError("tracks are whole numbers", "inspect -i KEY lists them") from None
        if not chosen:
            raise UsageError("no track was chosen", "inspect -i KEY lists them")
        first = 0 if start is None else _microseconds(start)
        stop = _FOR_EVER if end is None else _microseconds(end)
        if stop <= first:
            raise UsageError("the end is not after the start")
        return cls(chosen, first, stop)

    @property
    def detail(self) -> dict[str, Any]:
        """The range in seconds, for the disclosure log."""
        times = {"start": self.start, "end": self.end}
        return {name: time / SECOND for name, time in times.items() if 0 < time < _FOR_EVER}


def listed(numbers: Iterable[int]) -> str:
    """Such as `1-4, 9, 15`."""
    runs: Iterable[Sequence[tuple[int, int]]] = (
        list(run) for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    )
    return ", ".join(
        f"{run[0][1]}-{run[-1][1]}" if len(run) > 2 else ", ".join(str(n) for _, n in run)
        for run in runs
    )


def _microseconds(time: Time) -> int:
    seconds = math.nan
    if not isinstance(time, str):
        seconds = float(time)
    elif match := _CLOCK.fullmatch(time.strip()):
        hours, minutes, rest = (float(part or 0) for part in match.groups())
        seconds = 3600 * hours + 60 * minutes + rest
    if not 0 <= seconds * SECOND < _FOR_EVER:
        raise UsageError(f"{time!r} is not a time", "give seconds, M:SS or H:MM:SS")
    return round(seconds * SECOND)
