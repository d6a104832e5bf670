"""Splits CSV into cells that keep their quotes and padding, so that joining them undoes it.

The csv module cannot serve: it forgets how each cell was quoted and how each row ended.
"""

import re
from collections.abc import Iterator

from pixveil.errors import BadInput
from pixveil.fields._encoding import MAX_ROW

Row = tuple[list[str], str]
"""The cells, and the line end."""

_OPENING = re.compile(r' *"')
_TO_CLOSING = re.compile(r'(?:[^"]++|"")*+"')
_QUOTED = re.compile(r'( *")(.*)(" *)', re.DOTALL)


class BadQuote(BadInput):
    """A quote that would swallow the rows after it, and so leave their values in the clear."""


def rows(lines: Iterator[str], delimiter: str | None) -> Iterator[Row]:
    """Takes no more lines than a row needs. With no delimiter, each row is one cell."""
    for line in lines:
        if '"' in line:
            yield _quoted_row(line, lines, delimiter)
        else:
            text = line.rstrip("\r\n")
            yield text.split(delimiter) if delimiter else [text], line[len(text) :]


def _quoted_row(line: str, lines: Iterator[str], delimiter: str | None) -> Row:
    cells, start = [], 0
    while True:
        earlier, position = "", start
        if line[start : start + 1] != delimiter and (opening := _OPENING.match(line, start)):
            position = opening.end()
            while not (closing := _TO_CLOSING.match(line, position)):
                earlier += line[start:]
                line, start, position = next(lines, ""), 0, 0
                if not line or len(earlier) > MAX_ROW:
                    raise BadQuote("opens a quote that is never closed")
            position = closing.end()
        found = line.find(delimiter, position) if delimiter else -1
        end = len(line.rstrip("\r\n")) if found < 0 else found
        if earlier and line[position:end].strip():
            raise BadQuote("opens a quote that closes in the middle of a later cell")
        cells.append(earlier + line[start:end])
        if found < 0:
            return cells, line[end:]
        start = end + 1


def unwrap(cell: str) -> tuple[str, str, str]:
    """The opening quote, the text and the closing quote. A bare cell has empty quotes."""
    match = _QUOTED.fullmatch(cell) if '"' in cell else None
    return (match[1], match[2], match[3]) if match else ("", cell, "")


def content(cell: str) -> str:
    opening, text, _ = unwrap(cell)
    return text.replace('""', '"') if opening else text
