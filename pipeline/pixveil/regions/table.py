"""Splits the rows of a small table, however a person or a spreadsheet saved it."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pixveil.system.textfile import content_lines, decode, read_bytes

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# The comma comes last because it is the decimal mark in files with another separator.
SEPARATORS = ";\t|,"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPREADSHEET_ERROR = re.compile(r"#(?=N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_LARGEST = 2**31 - 1  # The largest magnitude of a number in a row.


def rows(path: Path, what: str) -> Iterator[tuple[int, str]]:
    """Each line with content, and its number. `what` names the file in an error."""
    return ((at, line) for at, line, is_comment in lines(path, what) if not is_comment)


def lines(path: Path, what: str) -> Iterator[tuple[int, str, bool]]:
    """`rows`, and also the text of each line that is all comment, marked True."""
    # A full-width # keeps such a cell from reading as a comment; `split` turns it back.
    text = _SPREADSHEET_ERROR.sub("\N{FULLWIDTH NUMBER SIGN}", decode(read_bytes(path, what)))
    content = dict(content_lines(text))
    for at, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if at in content:
            yield at, content[at], False
        elif comment := line.partition("#")[2].strip("# \t"):
            yield at, comment, True


def split(line: str, columns: int) -> list[str]:
    line = unicodedata.normalize("NFKC", line).replace("\N{MINUS SIGN}", "-").strip("\x1a")
    for separator in SEPARATORS:
        if line.count(separator) >= columns - 1:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            cells = [cell.strip() for cell in cells]
            if separator != "\t" or not any(cell.endswith(",") for cell in cells):
                _refuse_grouped_digits(cells, separator)
                return cells
    words = line.split()
    return words if len(words) >= columns else re.split(r"\s*[;|,]\s*|\s+", line)


def _refuse_grouped_digits(cells: list[str], separator: str) -> None:
    """A spreadsheet writes pixel 1234 as "1,234" or 1.234, and either could be a fraction."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell.replace(",", "."))]
    mixed = all(any(mark in cell for cell in numbers) for mark in ",.")
    for at, cell in enumerate(cells):
        doubtful = mixed or ("," in cell and (separator == "," or at < 2))
        if doubtful and _GROUPED.fullmatch(cell):
            raise ValueError(f"{cell!r} may be thousands or a fraction; save plain numbers")


def is_title(cells: list[str]) -> bool:
    """Words above the table. Anything with enough numbers to be a mistyped box is not."""
    numbers = sum(bool(NUMBER.fullmatch(cell.replace(",", "."))) for cell in cells)
    with_digits = sum(any(map(str.isdigit, cell)) for cell in cells)
    return not re.match(r"[\d#]", cells[0]) and numbers < 4 and with_digits < 5


def number(cell: str, column: str) -> float:
    text = cell.replace(",", ".")
    if not NUMBER.fullmatch(text):
        raise ValueError(f"the {column} is not a number: {cell[:20]!r}")
    if abs(value := float(text)) > _LARGEST:
        raise ValueError(f"the {column} is too large: {cell[:20]!r}")
    return value
