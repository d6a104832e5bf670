"""Deletes old segments, by age and by disk space. Each deletion is recorded before it is made."""

import logging
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av

from pixveil.errors import PixveilError, UsageError
from pixveil.keys.signing import Signer
from pixveil.live import deletions, holds
from pixveil.live.deletions import Deletion
from pixveil.live.retention_clock import RetentionClock
from pixveil.live.segment_list import ListedSegment, list_segments
from pixveil.system.clock import SYSTEM_CLOCK, LiveClock
from pixveil.system.files import NO_ROOM
from pixveil.system.locks import RECORDING, is_being_recorded

log = logging.getLogger("pixveil")

_AMOUNT = re.compile(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([a-zA-Z]+)\s*")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_BYTES = {"b": 1}
_BYTES |= {f"{prefix}b": 1000**power for power, prefix in enumerate("kmgt", 1)}
_BYTES |= {f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", 1)}
_LONGEST_AGE = timedelta(days=36_500)
_BELIEVED_SHARE = 0.1  # of `keep`: the longest pause between two runs that the date can vouch for
_BELIEVED_WITHOUT_LIMIT = timedelta(days=3)

_reported: set[str] = set()  # The problems of the last call, which the next does not log again.


@dataclass(frozen=True)
class Policy:
    keep: timedelta | None = None  # A segment goes once its first frame is older.
    min_free: int | None = None  # bytes to leave free on the folder's disk
    signer: Signer | None = None  # signs the records of deletions


@dataclass
class Pruned:
    deleted: list[Path] = field(default_factory=list)
    freed: int = 0  # bytes
    problems: list[str] = field(default_factory=list)  # why something that should go is kept


def parse_age(text: str) -> timedelta:
    """Such as `30d`. A capital M is refused, since it may mean months."""
    seconds = _amount(text, _SECONDS)
    if not 1 <= seconds <= _LONGEST_AGE.total_seconds():
        raise UsageError(f"{text!r} is not an age", "write 30d, 12h or 2w; m is minutes")
    return timedelta(seconds=seconds)


def parse_size(text: str) -> int:
    """Bytes, from such as `10GB` or `1.5TiB`."""
    if not (size := round(_amount(str(text).lower(), _BYTES))):
        raise UsageError(f"{text!r} is not a size", "write 500MB, 10GB or 1.5TiB")
    return size


def _amount(text: str, units: Mapping[str, int]) -> float:
    match = _AMOUNT.fullmatch(str(text))
    return float(match[1]) * units.get(match[2], 0) if match else 0


def prune(cameras: Mapping[Path, Policy], clock: LiveClock = SYSTEM_CLOCK) -> Pruned:
    """Applies each folder's policy once. For space, the oldest of all cameras on a disk goes first.

    One camera's trouble stops no other and is not raised: it is logged, and is among the
    `problems`. Call it from one thread of one process, which may run beside the recorders.
    """
    result = Pruned()
    disks: dict[int, list[_Camera]] = defaultdict(list)
    opened = []
    for folder, policy in cameras.items():
        if (policy.keep or policy.min_free) and folder.is_dir():
            with _noting(result, f"nothing is deleted in {folder}"):
                opened.append(camera := _Camera(folder, policy, clock, result))
                camera.expire()
                if policy.min_free:
                    disks[folder.stat().st_dev].append(camera)
    for sharing in disks.values():
        with _noting(result, f"no room is made for {sharing[0].folder}"):
            _make_room(sharing, result)
    for camera in opened:  # Last, when a full disk has room again.
        with _noting(result, f"retention cannot keep its notes in {camera.folder}"):
            camera.save()
    for problem in result.problems:
        if problem not in _reported:
            log.warning("%s", problem)
    _reported.clear()
    _reported.update(result.problems)
    return result


def _make_room(cameras: Sequence["_Camera"], result: Pruned) -> None:
    # Measured once: some file systems free a deleted file's blocks only later.
    disk, freed_before = shutil.disk_usage(cameras[0].folder), result.freed
    wanted = max(camera.policy.min_free or 0 for camera in cameras)
    if wanted >= disk.total:
        raise UsageError(f"min_free is more than the whole disk, which has {disk.total:,} bytes")
    if disk.free >= wanted:
        return
    spare = [(segment, camera) for camera in cameras for segment in camera.spare()]
    for segment, camera in sorted(spare, key=lambda pair: -pair[1].ages[pair[0].name]):
        if disk.free + result.freed - freed_before < (camera.policy.min_free or 0):
            camera.delete(segment, "space")
    if disk.free + result.freed - freed_before < wanted:
        result.problems.append(
            f"the disk of {cameras[0].folder} has less than min_free, "
            "and what is left on it is held, the newest footage, or not pixveil's"
        )


class _Camera:
    def __init__(self, folder: Path, policy: Policy, clock: LiveClock, result: Pruned) -> None:
        self.folder, self.policy, self._clock, self._result = folder, policy, clock, result
        pause = policy.keep * _BELIEVED_SHARE if policy.keep else _BELIEVED_WITHOUT_LIMIT
        self._segments = list_segments(folder)
        self._steady = RetentionClock(folder, clock, pause.total_seconds())
        self.ages = self._steady.ages(self._segments)
        self._holds = holds.read(folder)
        self._held = holds.held(folder, self._segments, self._holds)
        self._tried: set[str] = set()

    def expire(self) -> None:
        if keep := self.policy.keep:
            for segment in self._oldest_first():
                if self.ages[segment.name] > keep.total_seconds():
                    self.delete(segment, "age")

    def spare(self) -> list[ListedSegment]:
        """What may go for space: all but the newest finished segment."""
        return [each for each in self._oldest_first() if not each.name.endswith(RECORDING)][:-1]

    def _oldest_first(self) -> list[ListedSegment]:
        return sorted(self._segments, key=lambda segment: -self.ages[segment.name])

    def delete(self, segment: ListedSegment, why: str) -> None:
        path = self.folder / segment.name
        if segment.name in self._held or segment.name in self._tried or is_being_recorded(path):
            return
        self._tried.add(segment.name)
        with _noting(self._result, f"{path} is not deleted"):
            now = datetime.fromtimestamp(self._clock.unix_us() // 10**6, UTC)
            deletion = replace(
                deletions.describe(path, segment),
                deleted=f"{now:%Y-%m-%dT%H:%M:%SZ}",
                why=why,
                age=round(self.ages[segment.name]),
            )
            if self._is_held(segment):
                return
            recorded = self._record(deletion)
            # `hold add` writes and then looks for records, so one of us sees the other.
            if self._is_held(segment):
                return
            path.unlink()
            self._result.deleted.append(path)
            self._result.freed += deletion.size
            log.info("deleted %s (%s)", path, why)
            if not recorded:
                deletions.append(self.folder, deletion, self.policy.signer)

    def _record(self, deletion: Deletion) -> bool:
        """False if the disk has no room even for that, until the segment is gone."""
        try:
            deletions.append(self.folder, deletion, self.policy.signer)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            return False
        return True

    def _is_held(self, segment: ListedSegment) -> bool:
        if (current := holds.read(self.folder)) != self._holds:
            self._holds, self._held = current, holds.held(self.folder, self._segments, current)
        return segment.name in self._held

    def save(self) -> None:
        self._steady.save()
        deletions.keep_reserve(self.folder)


@contextmanager
def _noting(result: Pruned, what: str) -> Iterator[None]:
    try:
        yield
    except PixveilError as error:
        result.problems.append("; ".join(filter(None, [f"{what}: {error}", error.hint])))
    except (OSError, av.FFmpegError) as error:
        result.problems.append(f"{what}: {error.strerror}")
