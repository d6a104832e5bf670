"""Writes a file so that it is either whole under its final name, or nowhere."""

import atexit
import errno
import hashlib
import logging
import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pixveil.errors import BadInput, OutputError, OutputExists, PixveilError, UsageError
from pixveil.system import files, leftovers, locks

if sys.platform == "win32":
    from pixveil.system import windows

log = logging.getLogger("pixveil")

_WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}
_unfinished: set[Path] = set()


@dataclass(frozen=True)
class Output:
    """An unfinished file. `path` reopens it, for libraries that want a name."""

    file: BinaryIO
    path: str


def check_target(target: Path, *, force: bool, sources: Iterable[Path] = ()) -> None:
    """Refuses a target that would replace a source, or anything else without `force`."""
    if files.is_reserved(target.name):
        raise UsageError(f"Windows allows no file named {target.name}", "choose another name")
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
    if private:  # A program that uses the API never passes the command line's start.
        leftovers.clear()
    with ExitStack() as note, ExitStack() as cleanup:
        with _reported(target):
            check_target(target, force=force, sources=sources)
            target.parent.mkdir(parents=True, exist_ok=True)
            final = target.absolute()
            spare = final.with_name(f".pixveil-{secrets.token_hex(8)}.part")
            _unfinished.add(spare)
            cleanup.callback(_remove, spare)
            if (descriptor := _create_unnamed(final.parent, private)) is not None:
                path = f"/proc/self/fd/{descriptor}"
            else:
                path = str(spare)
                note.enter_context(leftovers.noted(spare, private=private))
                flags = os.O_CREAT | os.O_EXCL | os.O_RDWR
                descriptor = files.open_descriptor(spare, flags, private=private)
        file = os.fdopen(descriptor, "w+b")
        cleanup.callback(_close, file)
        with _reported(target, only=_WRITE_ERRORS):
            yield Output(file, path)
        with _reported(target):
            file.flush()
            files.sync(descriptor)
            try:
                _publish(path, spare, final, force)
            except FileExistsError:  # It appeared in the meantime.
                raise _exists(target) from None
        files.sync_folder(final.parent)


@contextmanager
def replacement(path: Path) -> Iterator[Output]:
    """Yields the next version of a file, which takes its place if the block ends without an error.

    Other callers wait their turn, so read the file inside the block and no change is lost. The
    new version has the old one's permissions, and a symbolic link to it stays a link.
    """
    real = Path(os.path.realpath(path))
    with _locked(path) as before:
        with atomic_output(real, force=True, private=True) as output:
            yield output
            with _reported(path):
                output.file.flush()
                if not _copy_access(real, output):
                    log.warning("%s: its owner, group or permissions could not be kept", path)
                if _version(real.stat()) != _version(before):
                    raise OutputError(f"another program changed {path}", "try again")
        if before.st_nlink > 1:
            log.warning("%s has other hard links, which keep the old version", path)


@contextmanager
def _locked(path: Path) -> Iterator[os.stat_result]:
    while True:
        with ExitStack() as held:
            try:
                if not stat.S_ISREG(path.stat().st_mode):
                    raise OSError(errno.EINVAL, "it is not a regular file")
                locked = _lock(path, held)
                # Whoever held the lock may have put another file under the name.
                current = os.path.samestat(locked, path.stat())
            except OSError as error:
                raise BadInput(f"cannot open {path}: {error.strerror}") from error
            if current:
                yield locked
                return


def _lock(path: Path, held: ExitStack) -> os.stat_result:
    if sys.platform == "win32":  # It cannot replace an open file, so the lock lies beside it.
        real = path.resolve()
        name = hashlib.sha256(os.fsencode(real.name)).hexdigest()[:16]
        held.enter_context(windows.claim(real.with_name(f".pixveil-{name}.lock"), wait=True))
        return path.stat()
    # NFS locks only what is open for writing.
    descriptor = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
    held.callback(os.close, descriptor)
    locks.lock(descriptor)
    return os.fstat(descriptor)


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _copy_access(old: Path, output: Output) -> bool:
    """Says whether all of it could be kept."""
    if sys.platform == "win32":
        with suppress(OSError):
            windows.copy_permissions(old, Path(output.path))
            return True
        return False
    wanted, new = old.stat(), output.file.fileno()
    for owner, group in ((-1, wanted.st_gid), (wanted.st_uid, -1)):
        with suppress(OSError):  # Only root can give a file away.
            os.fchown(new, owner, group)
    if sys.platform == "linux":  # Access control lists are among these.
        with suppress(OSError):
            for name in os.listxattr(old):
                with suppress(OSError):
                    os.setxattr(new, name, os.getxattr(old, name))
    with suppress(OSError):  # FAT has no permissions.
        os.fchmod(new, stat.S_IMODE(wanted.st_mode))
    got = os.fstat(new)
    return (got.st_uid, got.st_gid, got.st_mode) == (wanted.st_uid, wanted.st_gid, wanted.st_mode)


def _create_unnamed(folder: Path, private: bool) -> int | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return files.open_descriptor(folder, os.O_TMPFILE | os.O_RDWR, private=private)
    return None


def _publish(path: str, spare: Path, target: Path, force: bool) -> None:
    named = path == str(spare)
    try:
        if named:
            files.rename(spare, target, replace=False)
        else:
            _link_unnamed(path, target)
    except FileExistsError:
        if not force:
            raise
        if not named:
            _link_unnamed(path, spare)
        files.rename(spare, target)


def _link_unnamed(path: str, target: Path) -> None:
    # Python follows the link in /proc only if it is given a folder's descriptor.
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.link(path, target.name, dst_dir_fd=folder)
    finally:
        os.close(folder)


@contextmanager
def _reported(target: Path, only: set[int] | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, PixveilError) or (only is not None and error.errno not in only):
            raise
        cause = os.strerror(error.errno) if error.errno else error
        hint = None
        if sys.platform == "win32" and error.errno == errno.EACCES and os.path.lexists(target):
            hint = "close any program that has it open"
        raise OutputError(f"cannot write {target}: {cause}", hint) from error


def _exists(target: Path) -> OutputExists:
    return OutputExists(f"{target} already exists", "choose another name, or add --force")


def _remove(spare: Path) -> None:
    with suppress(OSError):
        spare.unlink()
    _unfinished.discard(spare)


@atexit.register
def _remove_unfinished() -> None:
    """A second interrupt can cut the unwinding short, or leave a writing thread behind."""
    for spare in _unfinished.copy():
        _remove(spare)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_unfinished.clear)


def _close(file: BinaryIO) -> None:
    # After a full disk, closing fails again on the same buffered bytes.
    with suppress(OSError):
        file.close()
