"""What became of each file of a batch, as JSON or CSV."""

import csv
import io
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixveil.batch.plan import Item, Status
from pixveil.errors import UsageError
from pixveil.jobs.summary import Summary
from pixveil.system.atomic import atomic_output, check_target
from pixveil.system.spreadsheet import escape_formula

_FACTS = ("mode", "model", "frames", "people", "seconds")
_COLUMNS = ("source", "output", "status", "reason", *_FACTS, "warnings", "boxes")
# The first bytes of a report in each format, by which an earlier one is known.
_STARTS = {".json": b'{\n  "pixveil_report"', ".csv": b'\xef\xbb\xbf"source","output","status"'}


def check_report(path: Path, *, force: bool, sources: Sequence[Path]) -> None:
    """An earlier report may be replaced, so that a scheduled command can repeat."""
    if (start := _STARTS.get(path.suffix.lower())) is None:
        raise UsageError(f"cannot tell from the name {path} what to write", "use .json or .csv")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(start)) == start:
                force = True
    check_target(path, force=force, sources=sources)


def write_report(path: Path, items: Sequence[Item]) -> None:
    rows = [_row(item) for item in items]
    if any(item.status == Status.SKIPPED for item in items):
        earlier = _earlier_boxes(path)
        for row in rows:
            if row["status"] == Status.SKIPPED:
                row["boxes"] = earlier.get((row["source"], row["output"]))
    with atomic_output(path, force=True) as output:
        output.file.write(_json(rows) if path.suffix.lower() == ".json" else _csv(rows))


def _earlier_boxes(path: Path) -> dict[tuple[str, str], Any]:
    """By source and output, from a JSON report that this one replaces."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        files = json.loads(path.read_bytes())["files"]
        return {(row["source"], row["output"]): row["boxes"] for row in files}
    return {}


def _boxes(summary: Summary | None) -> list[dict[str, Any]] | None:
    if summary is None or summary.boxes is None:
        return None
    return [
        {"frame": frame + 1, "track": region.track, "label": region.label}
        | {edge: getattr(region, edge) for edge in ("left", "top", "right", "bottom")}
        for frame, region in summary.boxes
    ]


def _row(item: Item) -> dict[str, Any]:
    has_output = item.target and item.status != Status.FAILED
    facts = {name: getattr(item.summary, name, None) for name in _FACTS}
    if facts["seconds"] is not None:
        facts["seconds"] = round(facts["seconds"], 3)
    return {
        "source": str(item.source),
        "output": str(item.target) if has_output else None,
        "status": item.status.value,
        "reason": item.reason or None,
        **facts,
        "warnings": item.warnings,
        "boxes": _boxes(item.summary),
    }


def _json(rows: list[dict[str, Any]]) -> bytes:
    counts = Counter(row["status"] for row in rows)
    totals = {status.value: counts[status] for status in Status}
    if not counts[Status.COPIED]:
        del totals[Status.COPIED]
    return json.dumps({"pixveil_report": 1, "totals": totals, "files": rows}, indent=2).encode()


def _csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for row in rows:
        cells = row | {"warnings": "; ".join(row["warnings"])}
        # A spreadsheet's cell cannot hold those of a video.
        is_picture = row["boxes"] is not None and row["frames"] == 1
        cells["boxes"] = json.dumps(row["boxes"]) if is_picture else None
        values = (cells[column] for column in _COLUMNS)
        writer.writerow(
            escape_formula(value) if isinstance(value, str) else value for value in values
        )
    # Spreadsheets need the byte order mark to read UTF-8.
    return text.getvalue().encode("utf-8-sig")
