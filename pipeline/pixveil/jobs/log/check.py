"""Checks the disclosure log's chain, and exports its lines."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pixveil.errors import BadInput, UsageError
from pixveil.jobs.log import write as disclosure_log
from pixveil.system import locks
from pixveil.system.spreadsheet import escape_formula

_COLUMNS = ("time", "action", "key", "file", "file_id", "sha256", "tracks", "reason", "detail")
_LATER_COLUMNS = ("digest", "ranges", "account", "host")  # Last, so that no column moves.
# As pixveil writes them, these are left bare for other programs to compare.
_DIGEST = "[0-9a-f]{32,64}"
_BARE = dict.fromkeys(("file_id", "sha256", "digest", "previous", "hash"), _DIGEST)
_BARE["time"] = r"[0-9]{4}-[-0-9]+T[0-9:.]+Z"


class Line(NamedTuple):
    number: int  # from 1
    entry: dict[str, Any]
    link: str
    problem: str | None


@dataclass
class LogReport:
    """`head` is the last line's hash. Kept elsewhere, it can be the `anchor` of a later check."""

    path: Path
    lines: int = 0
    head: str = disclosure_log.START
    problems: list[str] = field(default_factory=list)

    def add(self, line: Line) -> None:
        self.lines, self.head = line.number, line.link
        if line.problem:
            self.problems.append(f"line {line.number}: {line.problem}")


def check_log(
    path: str | os.PathLike[str] | None = None, *, anchor: str | None = None
) -> LogReport:
    """Lists the lines that were edited, removed, added or moved. None means the user's own log.

    Only an `anchor`, the head of an earlier check, shows a cut tail or a log written afresh.
    """
    if anchor is not None:
        anchor = anchor.strip().lower()
        if not re.fullmatch("[0-9a-f]{64}", anchor):
            raise UsageError("an anchor is 64 hexadecimal digits", "`log check` prints one")
    report = LogReport(Path(path or disclosure_log.location()))
    anchored = anchor in (None, disclosure_log.START)
    for line in lines(report.path):
        report.add(line)
        if line.link == anchor:
            anchored = True
    if not anchored:
        report.problems.append("the anchor is not in the log: its end was cut off or rewritten")
    return report


def lines(path: Path) -> Iterator[Line]:
    expected: str | None = disclosure_log.START
    for number, raw in enumerate(_raw_lines(path), 1):
        entry, problem, link = _parsed(raw), None, disclosure_log.link(raw)
        if not entry:
            problem = "it is damaged, or was not written by pixveil"
        elif not disclosure_log.is_intact(raw):
            problem = "it was edited"
        elif expected is not None and entry.get("previous") != expected:
            problem = "what came before it was removed, replaced or moved"
        expected = link if entry else None
        yield Line(number, entry, link, problem)


def export(report: LogReport, *, as_json: bool) -> Iterator[str]:
    """Yields the log as CSV or a JSON array, each line with its verdict, and fills in `report`."""
    columns = ("line", "check", *_COLUMNS, "previous", "hash", *_LATER_COLUMNS)
    opening = "[" if as_json else _csv_row(columns)
    for line in lines(report.path):
        report.add(line)
        row = {name: line.entry.get(name) for name in columns}
        row |= {"line": line.number, "check": line.problem or "ok"}
        if as_json:
            yield f"{opening or ','}\n{json.dumps(row)}"
        else:
            if line.entry and row["tracks"] is None:
                row["tracks"] = "all"
            yield opening + _csv_row([_cell(name, value) for name, value in row.items()])
        opening = ""
    yield opening + ("\n]\n" if as_json else "")


def _raw_lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            # Writers append whole lines under the lock. A slow reader must not hold them up.
            locks.lock(file.fileno(), shared=True)
            remaining = file.seek(0, os.SEEK_END)
            locks.unlock(file.fileno())
            file.seek(0)
            mark = disclosure_log.BYTE_ORDER_MARK
            while remaining and (raw := file.readline(remaining)):
                remaining -= len(raw)
                yield raw.removeprefix(mark).removesuffix(b"\n").removesuffix(b"\r")
                mark = b""
    except OSError as error:
        hint = "the first reveal, view, grant or rekey starts it"
        raise BadInput(
            f"cannot read the disclosure log {path}: {error.strerror or error}",
            hint if isinstance(error, FileNotFoundError) else None,
        ) from error


def _parsed(raw: bytes) -> dict[str, Any]:
    try:
        entry = json.loads(raw, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}


def _finite(text: str) -> float:
    """Python reads NaN and 1e999, and would export them as words that JSON does not have."""
    if not math.isfinite(number := float(text)):
        raise ValueError("not a finite number")
    return number


def _cell(name: str, value: object) -> str:
    if name == "line" or value is None or value == {}:
        return str(value or "")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if name in _BARE and re.fullmatch(_BARE[name], text) else escape_formula(text)


def _csv_row(cells: tuple[str, ...] | list[str]) -> str:
    row = io.StringIO()
    csv.writer(row).writerow(cells)
    return row.getvalue()
