"""Holds: spans of a camera's footage that retention must keep. Each is a small file of its own."""

import json
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from pixveil.errors import BadInput, UsageError
from pixveil.jobs.log import write as disclosure_log
from pixveil.live import deletions
from pixveil.live.segment_list import (
    LONGEST_SEGMENT,
    ListedSegment,
    list_segments,
    public_length,
    with_next_start,
)
from pixveil.system import textfile
from pixveil.system.atomic import atomic_output

_NAME = re.compile(r"\.pixveil-hold-[0-9a-f]{8}\.json")
_FILE_BYTES = 1 << 16  # A larger one is no hold.
_REASON_LETTERS = 2000
_NAME_ROUNDING = 1  # second that a name's time may be early
_UNSEEN_TAIL = 60  # seconds by which an original may outlast its public video, under overload


@dataclass(frozen=True)
class Hold:
    id: str
    start: datetime
    end: datetime
    reason: str
    added: datetime
    added_by: str
    released: datetime | None = None
    released_by: str | None = None


def add(cameras: Iterable[Path], start: datetime, end: datetime, reason: str) -> Hold:
    """The hold has the same id in each folder. Its span may lie in the future."""
    if end <= start:
        raise UsageError("the hold's end is not after its start")
    if not 0 < len(reason := reason.strip()) <= _REASON_LETTERS:
        raise UsageError(f"a hold needs a reason, of up to {_REASON_LETTERS:,} letters")
    hold = Hold(secrets.token_hex(4), start, end, reason, _now(), _account())
    for folder in cameras:
        _write(folder, hold, force=False)
    return hold


def release(folder: Path, hold: Hold) -> None:
    """The file stays, to say who ended the hold, and when."""
    _write(folder, replace(hold, released=_now(), released_by=_account()), force=True)


def read(folder: Path, *, released: bool = False) -> list[Hold]:
    """Raises if any is unreadable, since nobody then knows what must be kept."""
    paths = (path for path in folder.glob(".pixveil-hold-*") if _NAME.fullmatch(path.name))
    holds = sorted(map(_read, paths), key=lambda hold: (hold.start, hold.id))
    return [hold for hold in holds if released or not hold.released]


def held(folder: Path, segments: Sequence[ListedSegment], holds: Sequence[Hold]) -> set[str]:
    """The names of the segments that may have a frame in any of the spans."""
    spans = [(hold.start.timestamp(), hold.end.timestamp()) for hold in holds]
    found = set()
    # After the clock was set back, names stand still, and so are later than their footage.
    alike = Counter((segment.tag, segment.start) for segment in segments)
    for segment, following in with_next_start(segments) if spans else ():
        earliest = float(segment.start)
        if (count := alike[segment.tag, segment.start]) > 1:
            earliest -= count * (public_length(folder / segment.name) or LONGEST_SEGMENT)
        for start, end in spans:
            latest_end = (following or segment.start + LONGEST_SEGMENT) + _NAME_ROUNDING
            if not (earliest < end and latest_end > start):
                continue
            # Only a recording's last segment has to be asked how long it is.
            length = None if following else public_length(folder / segment.name)
            if length is None or segment.start + length + _UNSEEN_TAIL > start:
                found.add(segment.name)
    return found


def kept_by(folder: Path, hold: Hold) -> dict[str, int]:
    """The names and sizes of a hold's segments, less any that retention has begun to delete."""
    kept = {}
    for name in sorted(held(folder, list_segments(folder), [hold])):
        with suppress(FileNotFoundError):
            if not deletions.find(folder / name):
                kept[name] = (folder / name).stat().st_size
    return kept


def parse_time(text: str) -> datetime:
    """ISO 8601, in this machine's time zone unless it names another."""
    try:
        time = datetime.fromisoformat(text.strip())
        return time.astimezone().replace(microsecond=0)
    except (ValueError, OverflowError, OSError):
        hint = 'write "2026-03-01 14:30" for local time, or 2026-03-01T14:30Z for UTC'
        raise UsageError(f"{text!r} is not a date and time", hint) from None


def _path(folder: Path, hold: Hold) -> Path:
    return folder / f".pixveil-hold-{hold.id}.json"


def _write(folder: Path, hold: Hold, *, force: bool) -> None:
    text = json.dumps(asdict(hold), indent=2, default=datetime.isoformat)
    with atomic_output(_path(folder, hold), force=force) as output:
        output.file.write(f"{text}\n".encode())


def _read(path: Path) -> Hold:
    text = textfile.decode(textfile.read_bytes(path, "hold", _FILE_BYTES))
    try:
        members = json.loads(text)
        for name in ("start", "end", "added", "released"):
            if name != "released" or members.get(name) is not None:
                members[name] = datetime.fromisoformat(members[name]).astimezone()
        hold = Hold(**members)
        if _path(path.parent, hold) == path and isinstance(hold.reason, str):
            return hold
    except (ValueError, TypeError, LookupError, OverflowError, OSError, RecursionError):
        pass
    raise BadInput(f"the hold {path} is damaged", "remove that file, and add the hold again")


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _account() -> str:
    return "{account} on {host}".format(**disclosure_log.user())
