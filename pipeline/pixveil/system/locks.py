"""Locks that keep two runs apart. Each dies with its process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pixveil.errors import OutputError

RECORDING = ".recording.mp4"
"""Ends the name of a segment until it is finished."""


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise OutputError(f"cannot write {folder}: {error.strerror}") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputError(
                f"another pixveil is writing to {folder}", "wait for it, or choose another folder"
            ) from None
        except OSError:  # Some network file systems cannot lock a folder.
            pass
        yield
    finally:
        os.close(descriptor)


def is_being_recorded(path: Path) -> bool:
    """A recorder locks its segment. One that has just been renamed counts too."""
    if not path.name.endswith(RECORDING):
        return False
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        renamed = isinstance(error, FileNotFoundError) and not path.is_symlink()
        return renamed or isinstance(error, BlockingIOError)
    return False
