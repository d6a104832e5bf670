"""Finds the header, and with it the delimiter.

The columns' names decide, not the look of the data, so a file reads the same once encrypted.
"""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import length_hint
from statistics import median_low

from pixveil.errors import BadInput, UsageError
from pixveil.fields import _encoding, _rows

log = logging.getLogger("pixveil")

SEARCHED_LINES = 200
DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'(?i)"?sep=(.)"?[,;\t]*[\r\n]*')


@dataclass(frozen=True)
class HeaderRow:
    """A row near the top, read with one delimiter."""

    number: int  # as a spreadsheet counts rows, from 1
    lines: int  # how many it takes, with all that is above it
    delimiter: str | None
    cells: list[list[str]]  # the possible readings of each

    @property
    def filled(self) -> int:
        return sum(bool(readings[0].strip()) for readings in self.cells)

    @property
    def extent(self) -> int:
        """The number of cells, without the empty ones at the end."""
        return max((i for i, texts in enumerate(self.cells, 1) if texts[0].strip()), default=0)

    def places(self, name: str) -> list[int]:
        """The columns called `name`, whatever their case and padding."""
        wanted = _loose(name)
        return [i for i, readings in enumerate(self.cells) if wanted in map(_loose, readings)]

    def count(self, names: Sequence[str]) -> int:
        return sum(bool(self.places(name)) for name in names)


def _loose(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find(
    top: list[str],
    names: Sequence[str],
    *,
    delimiter: str | None,
    header_row: int | None,
    encoding: str,
    source: str,
) -> HeaderRow:
    """The row among the lines `top` that has all of `names`."""
    sep_line = _SEP_LINE.fullmatch(top[0]) if top else None
    given = delimiter or (sep_line and sep_line[1])
    candidates = [
        row
        for each in given or DELIMITERS
        for row in _read(top, each, encoding)
        if row.filled and header_row in (None, row.number) and not (sep_line and row.number == 1)
    ]
    if not candidates:
        raise BadInput(f"{source} has no header" + (f" in row {header_row}" if header_row else ""))
    candidates.sort(key=lambda row: (row.lines, -row.filled, -len(row.cells)))
    if not (matches := [row for row in candidates if row.count(names) == len(names)]):
        raise _unknown(candidates, names, source)
    header = matches[0]
    if later := next((row for row in matches if row.filled > header.filled), None):
        between = (row for row in candidates if header.lines <= row.lines < later.lines)
        # They are copied as titles, so none may be a record under the first header.
        if any(row.filled > 1 or row.lines > header.lines for row in between):
            raise BadInput(
                f"rows {header.number} and {later.number} of {source} both look like its header",
                "choose with --header-row",
            )
        header = later  # The first was a title that reads as a column's name.
    for row in matches:
        rival = row.lines > header.lines and row.delimiter == header.delimiter
        if rival and any(row.places(name) != header.places(name) for name in names):
            message = "took row %d as the header; if it is row %d, give --header-row"
            log.warning(message, header.number, row.number)
            break
    if len(header.cells) == 1 and not given:
        return HeaderRow(header.number, header.lines, None, header.cells)
    return header


def _read(top: list[str], delimiter: str, encoding: str) -> list[HeaderRow]:
    found, lines = [], iter(top)
    with suppress(_rows.BadQuote):  # It may be the wrong delimiter, or the end of `top`.
        for number, (cells, _) in enumerate(_rows.rows(lines, delimiter), 1):
            texts = [_encoding.readings(_rows.content(cell), encoding) or [""] for cell in cells]
            found.append(HeaderRow(number, len(top) - length_hint(lines), delimiter, texts))
    return found


def _unknown(candidates: list[HeaderRow], names: Sequence[str], source: str) -> UsageError:
    """Lists the likeliest header, and takes care not to list a record in its place."""
    splits = Counter(row.delimiter for row in candidates if len(row.cells) > 1)
    delimiter = max((row.delimiter for row in candidates), key=splits.__getitem__)
    rows = [row for row in candidates if row.delimiter == delimiter]
    header = max(candidates, key=lambda row: row.count(names))
    if not header.count(names):
        usual = median_low(row.extent for row in rows[len(rows) // 2 :])  # below any titles
        header = next(row for row in rows if row.extent >= usual)
        above = [row for row in rows if row.lines < header.lines and row.filled > 1]
        if above and _is_record(header, rows):
            header = above[-1]
    missing = ", ".join(repr(name) for name in names if not header.places(name))
    known = ", ".join(repr(readings[0].strip()[:60]) for readings in header.cells[:100])
    if not header.count(names) and _is_record(header, rows):
        known = "values, not names"
    return UsageError(
        f"{source} has no column {missing}; row {header.number} has {known}",
        "if that is not its header, give --delimiter, --header-row or --encoding",
    )


def _is_record(row: HeaderRow, rows: list[HeaderRow]) -> bool:
    """Whether a cell with a digit has the same pattern as one further down its column."""
    patterns = [_pattern(readings[0]) for readings in row.cells]
    return any(
        "0" in pattern and pattern == _pattern(readings[0])
        for later in rows
        if later.lines > row.lines
        for pattern, readings in zip(patterns, later.cells, strict=False)
    )


def _pattern(text: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]", "a", text.strip()))
