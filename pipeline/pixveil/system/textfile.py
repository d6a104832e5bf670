"""Reads the text files that people type, however their editor or spreadsheet saved them."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pixveil.errors import BadInput, LimitExceeded

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes) -> str:
    """Legacy code pages differ only in comments and names, so their bytes are replaced."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    return data.decode(encoding, errors="replace")


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields (line number from 1, stripped line) without blank lines and `#` comments."""
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if content := line.partition("#")[0].replace("\ufeff", "").strip():
            yield number, content


def read_bytes(path: str | os.PathLike[str], what: str, limit: int | None = None) -> bytes:
    try:
        with Path(path).open("rb") as file:
            data = file.read(-1 if limit is None else limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read the {what} {path}: {error.strerror}") from error
    if limit is not None and len(data) > limit:
        raise LimitExceeded(f"{path} is too large to be a {what}")
    return data


def read_lines(path: str | os.PathLike[str], what: str) -> Iterator[tuple[int, str]]:
    """`content_lines` of a file; `what` names it in an error, as in "boxes file"."""
    return content_lines(decode(read_bytes(path, what)))


def split_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Names given as a list, or with commas between them, or both."""
    parts = (
        part for name in ([names] if isinstance(names, str) else names) for part in name.split(",")
    )
    return tuple(filter(None, map(str.strip, parts)))
