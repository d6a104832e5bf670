"""Locks that keep two runs apart. Each dies with its process."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pixveil.errors import OutputError
from pixveil.system import files

if sys.platform == "win32":
    from pixveil.system import windows
else:
    import fcntl

RECORDING = ".recording.mp4"
"""Ends the name of a segment until it is finished."""


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
    """Locks an open file until it is closed. Without `wait`, raises `BlockingIOError`."""
    if sys.platform == "win32":
        windows.lock(descriptor, shared=shared, wait=wait)
    else:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)


def unlock(descriptor: int) -> None:
    if sys.platform == "win32":
        windows.unlock(descriptor)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(_locked_folder(folder))
        except BlockingIOError:
            raise OutputError(
                f"another pixveil is writing to {folder}", "wait for it, or choose another folder"
            ) from None
        except OSError as error:
            raise OutputError(f"cannot write {folder}: {error.strerror}") from error
        yield


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":  # It cannot lock a folder.
        with windows.claim(folder / ".pixveil-lock", wait=False):
            yield
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            lock(descriptor, wait=False)
        except BlockingIOError:
            raise
        except OSError:  # Nor can some network file systems.
            pass
        yield
    finally:
        os.close(descriptor)


def create_recording(path: Path) -> BinaryIO:
    """A new file that `is_being_recorded` until it is closed, and can be renamed before that."""
    flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY
    file = os.fdopen(files.open_descriptor(path, flags, reserve_rename=True), "wb")
    with suppress(OSError):  # It only tells `verify` that the file is still growing.
        lock(file.fileno())
    return file


def is_being_recorded(path: Path) -> bool:
    """A recorder locks its segment. One that has just been renamed counts too."""
    if not path.name.endswith(RECORDING):
        return False
    try:
        with files.open_to_read(path) as file:
            lock(file.fileno(), shared=True, wait=False)
    except OSError as error:
        renamed = isinstance(error, FileNotFoundError) and not path.is_symlink()
        return renamed or isinstance(error, BlockingIOError)
    return False
