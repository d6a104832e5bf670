"""A TOML file that people type, and the line on which each of its keys stands."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pixveil.errors import UsageError
from pixveil.system import textfile

Key = tuple[str, ...]
"""The names that lead to a value, from the top of the file."""

_MAX_BYTES = 1 << 18


class TomlFile:
    def __init__(self, path: Path, what: str) -> None:
        self.path = path
        text = textfile.decode(textfile.read_bytes(path, what, _MAX_BYTES))
        self._lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        try:
            self.data: dict[str, Any] = tomllib.loads("\n".join(self._lines) + "\n")
        except tomllib.TOMLDecodeError as error:
            hint = "text needs straight quotes, a path with \\ single ones, and only plain spaces"
            raise UsageError(f"{path} is not valid TOML: {error}", hint) from None

    def resolve(self, name: str) -> Path:
        """A relative path starts at this file."""
        return self.path.parent / os.path.expanduser(name)  # noqa: PTH111 (never raises)

    def where(self, key: Key) -> str:
        """For a message. A missing key gets the line of the table that lacks it."""
        present = key
        while not _holds(self.data, present):
            present = present[:-1]
        return f"{self.path}, line {self._line_of(present)}: {'.'.join(key)}"

    def _line_of(self, key: Key) -> int:
        """tomllib keeps no places, so this finds the shortest start of the file with the key."""
        without = 0
        for count in range(1, len(self._lines) + 1):
            with suppress(tomllib.TOMLDecodeError):  # It ends inside a value of several lines.
                if _holds(tomllib.loads("\n".join(self._lines[:count])), key):
                    break
                without = count
        return without + 1


def _holds(table: Any, key: Key) -> bool:
    return not key or (
        isinstance(table, dict) and key[0] in table and _holds(table[key[0]], key[1:])
    )
