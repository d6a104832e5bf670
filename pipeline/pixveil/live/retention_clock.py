"""How old each segment is, by time that has really passed. A wrong date must not expire footage.

A camera's folder has a steady clock, which starts at the date when it is first pruned. While
retention runs, it follows the monotonic clock. Between two runs only the date says how much time
passed, and that is believed up to a limit. A segment is dated by its name, unless the name
disagrees with when the segment appeared. All times are seconds.
"""

import json
import logging
import math
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path

from pixveil.errors import BadInput
from pixveil.live.segment_list import ListedSegment
from pixveil.system.atomic import atomic_output
from pixveil.system.clock import LiveClock

log = logging.getLogger("pixveil")

FILE = ".pixveil-clock.json"

_SLACK = 300  # A smaller disagreement is no jump.
_PROCESS = secrets.token_hex(8)  # Monotonic times can be compared within one process alone.


@dataclass
class _State:
    steady: float
    date: float
    process: str
    monotonic: float
    newest: dict[str, int] = field(default_factory=dict)  # the last number seen of each recording
    # For each recording: from which segment on, and by how much, names are ahead of `steady`.
    offsets: dict[str, list[tuple[int, int]]] = field(default_factory=dict)


class RetentionClock:
    """One reading. `longest_pause` is the most that the date may say passed between two runs."""

    def __init__(self, folder: Path, clock: LiveClock, longest_pause: float) -> None:
        self._path = folder / FILE
        date, self._before = clock.unix_us() / 1e6, _load(self._path)
        self._now = _State(date, date, _PROCESS, clock.monotonic())
        if self._before:
            self._now.steady = self._before.steady + self._passed(self._before, longest_pause)

    def _passed(self, before: _State, longest_pause: float) -> float:
        step = self._now.date - before.date
        if before.process == _PROCESS:
            passed = max(0, self._now.monotonic - before.monotonic)
        else:
            passed = step if 0 <= step <= max(longest_pause, _SLACK) else 0
        if abs(jump := step - passed) > _SLACK:
            log.warning(
                "the date is %s %s than retention expected, and that does not count towards "
                "the age of footage. If the date is right, removing %s makes it count",
                timedelta(seconds=round(abs(jump))),
                "later" if jump > 0 else "earlier",
                self._path,
            )
        return passed

    def ages(self, segments: Sequence[ListedSegment]) -> dict[str, float]:
        """By name. Give it every segment, the one that is being recorded too."""
        now, ages = self._now, {}
        for segment in sorted(segments, key=lambda each: each.number):
            marks = now.offsets.setdefault(segment.tag, [])
            offset = self._known_offset(segment)
            if offset is None:
                offset = self._new_offset(segment, marks[-1][1] if marks else None)
            if not marks or marks[-1][1] != offset:
                marks.append((segment.number, offset))
            now.newest[segment.tag] = segment.number
            ages[segment.name] = now.steady - (segment.start - offset)
        return ages

    def _known_offset(self, segment: ListedSegment) -> int | None:
        if not self._before or segment.number > self._before.newest.get(segment.tag, -1):
            return None
        marks = reversed(self._before.offsets.get(segment.tag, []))
        return next((offset for first, offset in marks if first <= segment.number), None)

    def _new_offset(self, segment: ListedSegment, of_previous: int | None) -> int:
        """It began since the last reading, so its name is believed only if it says so."""
        now = self._now
        earliest = self._before.steady - _SLACK if self._before else -math.inf
        for offset in (of_previous, round(now.date - now.steady)):
            if offset is not None and earliest <= segment.start - offset <= now.steady + _SLACK:
                return offset
        return round(segment.start - now.steady)

    def save(self) -> None:
        with atomic_output(self._path, force=True) as output:
            output.file.write(json.dumps(asdict(self._now)).encode())


def _load(path: Path) -> _State | None:
    """A damaged file raises: starting afresh would mean believing the date."""
    try:
        state = _State(**json.loads(path.read_bytes()))
        if not math.isfinite(state.steady + state.date + state.monotonic):
            raise ValueError
        state.newest = {tag: int(number) for tag, number in state.newest.items()}
        state.offsets = {
            tag: [(int(first), int(offset)) for first, offset in marks]
            for tag, marks in state.offsets.items()
        }
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise BadInput(f"{path} is damaged", "check the date, and remove that file") from None
    return state
