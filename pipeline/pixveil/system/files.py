"""Opens, flushes and renames files, with the same meaning on Linux, macOS and Windows."""

import errno
import os
import re
import sys
import tempfile
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

if sys.platform == "win32":
    from pixveil.system import windows
else:
    import fcntl

NO_ROOM = errno.ENOSPC, errno.EDQUOT  # The disk, or the account's share of it, is full.

# Devices under any extension, a colon that would name a hidden stream, and ends that are dropped.
_WINDOWS_RESERVED = re.compile(
    r"(?is)(CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(COM|LPT)[1-9¹²³]) *(\..*)?"
    r'|.*[\0-\x1f<>:"|?*].*|.*[. ]'
)


def open_descriptor(
    path: Path, flags: int, *, private: bool = False, reserve_rename: bool = False
) -> int:
    """As `os.open` on POSIX. `private` makes a new file readable by its owner alone.

    With `reserve_rename`, no other program on Windows can keep the file from being renamed.
    """
    if sys.platform == "win32":
        return windows.open_descriptor(path, flags, private=private, reserve_rename=reserve_rename)
    return os.open(path, flags, 0o600 if private else 0o666)


def open_to_read(path: Path) -> BufferedReader:
    """Unlike `open` on Windows, this never keeps a writer from renaming or removing the file."""
    return os.fdopen(open_descriptor(path, os.O_RDONLY), "rb")


def try_writing_in(folder: Path) -> None:
    """Raises the `OSError` that making the folder, or a file in it, would. Nothing stays."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    tempfile.TemporaryFile(dir=nearest).close()


def sync(descriptor: int) -> None:
    """Returns once the bytes are on the disk."""
    if sys.platform == "darwin":  # Its fsync leaves them in the drive's cache.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # Network file systems have only fsync.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Makes its names last. Windows and some network file systems cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def rename(source: Path, target: Path, *, replace: bool = True) -> None:
    """Without `replace`, raises `FileExistsError` if `target` exists."""
    if sys.platform == "win32":
        windows.patiently(lambda: source.replace(target) if replace else source.rename(target))
    elif replace:
        source.replace(target)
    else:
        try:
            os.link(source, target)  # Unlike a rename, it cannot replace a file.
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                raise
            if os.path.lexists(target):  # The file system has no hard links.
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
            source.rename(target)
        else:
            with suppress(OSError):  # SMB refuses while the file is open.
                source.unlink()


def change_time_ns(path: Path) -> int:
    """Moves at every write, even one that puts the modification time back."""
    if sys.platform == "win32":
        return windows.change_time_ns(path)
    return path.stat().st_ctime_ns


def is_reserved(name: str) -> bool:
    """Whether this system would make something other than a file of that name."""
    return sys.platform == "win32" and bool(_WINDOWS_RESERVED.fullmatch(name))
