"""Keeps text as text in a CSV that a spreadsheet will open."""

import re

_FORMULA = r"\-=+@\uff0d\uff1d\uff0b\uff20"
# What would be trimmed, or taken for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(rf"(?i)[\s{_FORMULA}'.(#$\d]|(true|false)\b|[\d.,:/-]+(e[-+]?\d+)?\Z")
# Some locales split cells at a semicolon and ignore the quotes around a later column.
_INNER_FORMULA = re.compile(rf'(?<=[;\n])(?=[\s"]*[{_FORMULA}])')


def escape_formula(text: str) -> str:
    """Escapes control characters, and puts an apostrophe before whatever would not stay text."""
    cell = "".join(c if c.isprintable() or c in "\n\u3000" else ascii(c)[1:-1] for c in text)
    cell = _INNER_FORMULA.sub("'", cell)
    return f"'{cell}" if _NOT_TEXT.match(text) else cell
