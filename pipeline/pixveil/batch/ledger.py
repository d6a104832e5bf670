"""Remembers, inside the output folder, what each output was made from."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

from pixveil.batch.recipe import hash_file
from pixveil.batch.tree import OWN_PREFIX
from pixveil.system.files import change_time_ns

_NAME = f"{OWN_PREFIX}batch.jsonl"
_CHECKSUM_BYTES = 4  # enough to notice a change, and too few to test guesses of what is hidden


class LedgerEntry(NamedTuple):
    """The output folder is public, so a source appears only as digests."""

    owner: str  # of the source's real path
    stamp: str = ""  # of its size and modification time
    touched: str = ""  # of what any write to it changes, even one that restores those
    checksum: str = ""  # of its bytes
    recipe: str = ""  # empty while the output is being moved into place
    size: int = 0  # of the output
    file_id: str = ""  # of the output; a rekey changes it


def owner_of(source: Path) -> str:
    return _digest(os.path.realpath(source))


def stamps_of(source: Path) -> tuple[str, str]:
    status, changed = source.stat(), change_time_ns(source)
    return _digest(status.st_size, status.st_mtime_ns), _digest(changed, status.st_ino)


def checksum_of(source: Path) -> str:
    return hash_file(source)[:_CHECKSUM_BYTES].hex()


def _digest(*values: object) -> str:
    return blake3(ascii(values).encode()).hexdigest(12)


def _parsed(line: bytes) -> tuple[Path, LedgerEntry]:
    """Whoever can write to the folder can write the ledger, so no line is taken on trust."""
    name, *values = json.loads(line)
    path, entry = Path(name), LedgerEntry(*values)
    if path.anchor or ".." in path.parts or not path.name or b"\0" in os.fsencode(path):
        raise ValueError("not a file inside the folder")
    if list(map(type, entry)) != list(map(type, LedgerEntry(""))):
        raise TypeError("not an entry")
    return path, entry


class BatchLedger:
    """One line for each change, of which the last counts. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.entries: dict[Path, LedgerEntry] = {}
        if folder is None:
            return
        with suppress(FileNotFoundError), (folder / _NAME).open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError, RecursionError):  # A crash may have torn it.
                    name, entry = _parsed(line)
                    self.entries[folder / name] = entry

    def put(self, target: Path, entry: LedgerEntry) -> None:
        self.entries[target] = entry
        if self.folder is None:
            return
        # Starting with the line end keeps a torn line from spoiling this one.
        line = "\n" + json.dumps([target.relative_to(self.folder).as_posix(), *entry])
        with (self.folder / _NAME).open("a") as file:
            file.write(line)
