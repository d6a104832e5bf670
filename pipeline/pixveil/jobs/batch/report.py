"""What became of each file of a batch, as JSON or CSV."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pixveil.errors import UsageError
from pixveil.jobs.batch.plan import Item, Status
from pixveil.output import atomic_output, check_target

_FACTS = ("mode", "model", "frames", "people", "seconds")
_COLUMNS = ("source", "output", "status", "reason", *_FACTS, "warnings")
_STARTS = {".json": b'{\n  "pixveil_report"', ".csv": b'\xef\xbb\xbf"source","output","status"'}
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20'")
_NUMBER = re.compile(r"(?i)[\d.,:/-]+(e[-+]?\d+)?")  # or a date


def check_report(path: Path, *, force: bool, sources: Sequence[Path]) -> None:
    """An earlier report may be replaced, so that a scheduled command can repeat."""
    if (start := _STARTS.get(path.suffix.lower())) is None:
        raise UsageError(f"cannot tell from the name {path} what to write", "use .json or .csv")
    if path.is_file():
        with path.open("rb") as file:
            force = force or file.read(len(start)) == start
    check_target(path, force=force, sources=sources)


def write_report(path: Path, items: Sequence[Item]) -> None:
    rows = [_row(item) for item in items]
    with atomic_output(path, force=True) as output:
        output.file.write(_json(rows) if path.suffix.lower() == ".json" else _csv(rows))


def _row(item: Item) -> dict[str, Any]:
    has_output = item.target and item.status != Status.FAILED
    facts = {name: getattr(item.summary, name, None) for name in _FACTS}
    return {
        "source": str(item.source),
        "output": str(item.target) if has_output else None,
        "status": item.status.value,
        "reason": item.reason or None,
        **facts,
        "seconds": facts["seconds"] and round(facts["seconds"], 3),
        "warnings": item.warnings,
    }


def _json(rows: list[dict[str, Any]]) -> bytes:
    counts = Counter(row["status"] for row in rows)
    totals = {status.value: counts[status] for status in Status}
    return json.dumps({"pixveil_report": 1, "totals": totals, "files": rows}, indent=2).encode()


def _csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for row in rows:
        cells = row | {"warnings": "; ".join(row["warnings"])}
        writer.writerow(_inert(cells[column]) for column in _COLUMNS)
    # Spreadsheets need the byte order mark to read UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _inert(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a file's name as a formula."""
    if not isinstance(cell, str):
        return cell
    # Some locales split cells at a semicolon and ignore the quotes around a later column.
    text = re.sub(r'(?<=[;\r\n])(?=[\s"]*[-=+@])', "'", cell)
    risky = text[:1].isspace() or text.startswith(_FORMULA_STARTS) or _NUMBER.fullmatch(text)
    return f"'{text}" if risky else text
