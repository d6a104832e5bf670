"""Writes a file so that it is either whole under its final name, or nowhere."""

import atexit
import errno
import fcntl
import logging
import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pixveil.errors import BadInput, OutputError, OutputExists, PixveilError, UsageError
from pixveil.system import leftovers

log = logging.getLogger("pixveil")

_WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}
_NO_HARD_LINKS = {errno.EPERM, errno.ENOTSUP, errno.ENOSYS}
_unfinished: dict[str, int] = {}  # each spare name, and its open folder


@dataclass(frozen=True)
class Output:
    """An unfinished file. `path` reopens it, for libraries that want a name."""

    file: BinaryIO
    path: str


def check_target(target: Path, *, force: bool, sources: Iterable[Path] = ()) -> None:
    """Refuses a target that would replace a source, or anything else without `force`."""
    if not os.path.lexists(target):
        return
    if target.exists() and any(path.exists() and target.samefile(path) for path in sources):
        raise UsageError(f"the output {target} is also an input", "choose another name")
    if target.exists() and not target.is_file():
        raise OutputExists(f"{target} exists and is not a regular file", "choose another name")
    if not force:
        raise _exists(target)


@contextmanager
def atomic_output(
    target: Path, *, force: bool = False, sources: Iterable[Path] = (), private: bool = False
) -> Iterator[Output]:
    """Yields a file that takes the name `target` only if the block ends without an error.

    Where the file system allows it, the file has no name until then, so that even `kill -9`
    leaves nothing behind; elsewhere the next run clears up. `private` makes it readable by its
    owner alone.
    """
    mode = 0o600 if private else 0o666
    spare = f".pixveil-{secrets.token_hex(8)}.part"
    if private:  # A program that uses the API never passes the command line's start.
        leftovers.clear()
    with ExitStack() as note, ExitStack() as cleanup:
        with _reported(target):
            check_target(target, force=force, sources=sources)
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = os.open(target.parent, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, folder)
            _unfinished[spare] = folder
            cleanup.callback(_remove, spare, folder)
            if (descriptor := _create_unnamed(folder, mode)) is not None:
                path = f"/proc/self/fd/{descriptor}"
            else:
                path = str(target.parent.absolute() / spare)
                note.enter_context(leftovers.noted(Path(path), private=private))
                descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, mode)
        file = os.fdopen(descriptor, "w+b")
        cleanup.callback(_close, file)
        with _reported(target, only=_WRITE_ERRORS):
            yield Output(file, path)
        with _reported(target):
            file.flush()
            os.fsync(descriptor)
            _publish(path, spare, target, folder, force)
        with suppress(OSError):  # Some network file systems cannot sync a folder.
            os.fsync(folder)


@contextmanager
def replacement(path: Path) -> Iterator[Output]:
    """Yields the next version of a file, which takes its place if the block ends without an error.

    Other callers wait their turn, so read the file inside the block and no change is lost. The
    new version has the old one's permissions, and a symbolic link to it stays a link.
    """
    real = Path(os.path.realpath(path))
    with _locked(path) as old:
        before = os.fstat(old)
        with atomic_output(real, force=True, private=True) as output:
            yield output
            with _reported(path):
                output.file.flush()
                _copy_access(old, output.file.fileno(), path)
                if _version(real.stat()) != _version(before):
                    raise OutputError(f"another program changed {path}", "try again")
        if before.st_nlink > 1:
            log.warning("%s has other hard links, which keep the old version", path)


@contextmanager
def _locked(path: Path) -> Iterator[int]:
    while True:
        with ExitStack() as cleanup:
            try:
                if not stat.S_ISREG(path.stat().st_mode):
                    raise OSError(errno.EINVAL, "it is not a regular file")
                # NFS locks only what is open for writing.
                descriptor = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
                cleanup.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                # Whoever held the lock may have put another file under the name.
                current = os.path.samestat(os.fstat(descriptor), path.stat())
            except OSError as error:
                raise BadInput(f"cannot open {path}: {error.strerror}") from error
            if current:
                yield descriptor
                return


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _copy_access(old: int, new: int, path: Path) -> None:
    wanted = os.fstat(old)
    for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
        with suppress(OSError):  # Only root can give a file away.
            os.fchown(new, owner, group)
    if hasattr(os, "listxattr"):  # Access control lists are among these.
        with suppress(OSError):
            for name in os.listxattr(old):
                with suppress(OSError):
                    os.setxattr(new, name, os.getxattr(old, name))
    with suppress(OSError):  # FAT has no permissions.
        os.fchmod(new, stat.S_IMODE(wanted.st_mode))
    got = os.fstat(new)
    if (got.st_uid, got.st_gid, got.st_mode) != (wanted.st_uid, wanted.st_gid, wanted.st_mode):
        log.warning("%s: its owner, group or permissions could not be kept", path)


def _create_unnamed(folder: int, mode: int) -> int | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(".", os.O_TMPFILE | os.O_RDWR, mode, dir_fd=folder)
    return None


def _publish(path: str, spare: str, target: Path, folder: int, force: bool) -> None:
    try:
        # Unlike a rename, a link cannot replace a file that appeared in the meantime.
        os.link(path, target.name, dst_dir_fd=folder)
        return
    except OSError as error:
        if error.errno != errno.EEXIST and error.errno not in _NO_HARD_LINKS:
            raise
    if not force and os.path.lexists(target):
        raise _exists(target)
    if not path.endswith(spare):
        os.link(path, spare, dst_dir_fd=folder)
    os.replace(spare, target.name, src_dir_fd=folder, dst_dir_fd=folder)


@contextmanager
def _reported(target: Path, only: set[int] | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, PixveilError) or (only is not None and error.errno not in only):
            raise
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"cannot write {target}: {cause}") from error


def _exists(target: Path) -> OutputExists:
    return OutputExists(f"{target} already exists", "choose another name, or add --force")


def _remove(name: str, folder: int) -> None:
    with suppress(OSError):
        os.unlink(name, dir_fd=folder)
    _unfinished.pop(name, None)


@atexit.register
def _remove_unfinished() -> None:
    """A second interrupt can cut the unwinding short, or leave a writing thread behind."""
    for name, folder in _unfinished.copy().items():
        _remove(name, folder)


os.register_at_fork(after_in_child=_unfinished.clear)


def _close(file: BinaryIO) -> None:
    # After a full disk, closing fails again on the same buffered bytes.
    with suppress(OSError):
        file.close()
