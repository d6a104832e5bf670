"""Removes the part files of jobs that were killed.

A job writes a note in the user's state folder before it makes a part file, and holds a lock on
the note while it runs. The note proves that pixveil wrote the file, and a free lock that the job
is gone. The part file itself is not locked: on SMB that would shut out a library that reopens it.
"""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pixveil.system import files, locks
from pixveil.system.folders import state_folder

log = logging.getLogger("pixveil")

_PART_NAMES = ".pixveil-*.part"
_DAY = 24 * 3600  # Seconds.
# Machines that share a home folder may not share its locks, so their files must also lie idle.
_OTHER_HOST_IDLE_SECONDS = _DAY
# A file that is not found may be on a disk that is unplugged for now.
_MISSING_FILE_SECONDS = 30 * _DAY
_NO_STATE = OSError, RuntimeError  # Path.home() raises the second for an account with no home.


@contextmanager
def noted(part: Path, *, private: bool) -> Iterator[None]:
    """Enter this before `part` is made, and leave it after `part` is gone."""
    entry = {"path": str(part.parent.resolve() / part.name), "host": socket.gethostname()}
    with ExitStack() as cleanup:
        try:
            _notes().mkdir(parents=True, exist_ok=True, mode=0o700)
            path = _note_of(part)
            note = cleanup.enter_context(_open_note(path, os.O_CREAT | os.O_EXCL))
            cleanup.callback(_discard, path, part)
            locks.lock(note.fileno())
            note.write(json.dumps(entry).encode())
            files.sync(note.fileno())
            if private:
                _report_unknown(part.parent.resolve())
        except _NO_STATE as error:
            if private:
                log.warning("if this job is killed, remove %s yourself: %s", part, error)
        yield


def clear() -> None:
    """Removes what this user's killed jobs left, in whichever folder, and says so."""
    with suppress(*_NO_STATE):
        for path in _notes().glob("*.json"):
            # A running job's note is locked, or is still empty.
            with suppress(OSError, ValueError, LookupError, TypeError), _open_note(path) as note:
                locks.lock(note.fileno(), wait=False)
                entry = json.load(note)
                part = Path(entry["path"])
                if part.match(_PART_NAMES) and _note_of(part) == path:
                    _remove(part, path, entry["host"])


def _remove(part: Path, note: Path, host: str) -> None:
    try:
        if host != socket.gethostname() and _age(part) < _OTHER_HOST_IDLE_SECONDS:
            return
        part.unlink()
    except (FileNotFoundError, NotADirectoryError):
        if _age(note) > _MISSING_FILE_SECONDS:
            note.unlink()
    except OSError as error:
        log.warning("cannot remove %s, which may hold plaintext: %s", part, error.strerror)
    else:
        log.warning("removed %s, which a killed job left and which may have held plaintext", part)
        note.unlink()


@cache
def _report_unknown(folder: Path) -> None:
    """Without a note, a file may be another account's or machine's, and still in use."""
    for part in folder.glob(_PART_NAMES):
        if not _note_of(part).exists() and part.exists():
            log.warning("%s may hold plaintext; remove it unless a job is still writing it", part)


def _notes() -> Path:
    return state_folder() / "unfinished"


def _note_of(part: Path) -> Path:
    return _notes() / f"{part.stem.removeprefix('.')}.json"


def _age(path: Path) -> float:
    return time.time() - path.lstat().st_mtime


def _open_note(path: Path, flags: int = 0) -> BinaryIO:
    return os.fdopen(files.open_descriptor(path, flags | os.O_RDWR), "r+b", buffering=0)


def _discard(note: Path, part: Path) -> None:
    """Windows cannot remove a part that another program has open. The next run then does."""
    if not os.path.lexists(part):
        with suppress(OSError):
            note.unlink()
