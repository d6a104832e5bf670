"""The files that a key holder has opened to look at. Each disclosure is logged first."""

import logging
import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pixveil import ciphers
from pixveil.batch import protected_files
from pixveil.errors import NotProtected, PixveilError, UsageError
from pixveil.frame import Pixels
from pixveil.jobs.disclose import Selection
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.reveal import reveal
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.storage.modes import mode_of
from pixveil.storage.reader import ModeReader
from pixveil.storage.seeking import FrameSeeker, FrameSpan
from pixveil.storage.unlock import unlock_despite_damage
from pixveil.viewer.background_check import BackgroundCheck

log = logging.getLogger("pixveil")

_OPEN_FILES = 2  # Files kept open at once.
_STEM_BYTES = 160  # Of the source's name that an export's name keeps.
_NAMED_TRACKS = 4  # With more tracks, an export's name gives only their count.


class Viewing:
    """One unlocked file. Safe to use from several threads."""

    def __init__(self, reader: ModeReader, reason: str | None) -> None:
        path, key = reader.path, reader.key
        self.reader, self.mode, self._reason = reader, mode_of(key), reason
        self.inode = _inode(path)
        self._lock = threading.Lock()
        self._logged: set[int | None] = set()  # None stands for everyone.
        # No track is shown yet, but who appears when is already a secret.
        disclosure_log.record("view", path, key, tracks=[], reason=reason)
        self._seeker = FrameSeeker(reader)
        # Sharing the lock gives a seek the processor to itself.
        self.check = BackgroundCheck(path, key, self._lock)

    def close(self) -> None:
        self.check.close()
        with self._lock:
            self._seeker.close()

    def look(self, time: int, tracks: Collection[int] | None) -> tuple[FrameSpan, Pixels | None]:
        """The span at `time` microseconds, and its pixels as `VerifiedFrame.showing` gives them."""
        if tracks and not self.mode.has_tracks:
            raise UsageError(f"a file in {self.mode.name} mode has no tracks")
        with self._lock:
            wanted: set[int | None] = {None} if tracks is None else {*tracks}
            if not wanted <= self._logged:
                shown = None if tracks is None else sorted(tracks)
                disclosure_log.record(
                    "view", self.reader.path, self.reader.key, tracks=shown, reason=self._reason
                )
                self._logged |= wanted
            found = self._seeker.at(time)
            if found.frame is None:
                return found, None
            return found, found.frame.showing(tracks)


class _Cancelled(PixveilError):
    pass


@dataclass
class Export:
    """A copy that is being written. It ends with a `summary` or an `error`."""

    target: Path
    progress: float = 0.0
    summary: Summary | None = None
    error: str | None = None
    cancelled: bool = False

    def advance(self, done: int, total: int | None) -> None:
        if self.cancelled:
            raise _Cancelled("the export was cancelled")
        self.progress = min(1, done / total) if total else 0


class Library:
    """A file, or the protected files of a folder as they were when it was opened."""

    def __init__(
        self,
        source: Path,
        identity: keys.KeySources | None,
        exports: Path,
        *,
        reason: str | None = None,
        backend: str = "auto",
    ) -> None:
        ciphers.resolve_backend(backend)
        if exports.exists() and not exports.is_dir():
            raise UsageError(f"{exports} is not a folder", "--exports names where exports go")
        self.exports, self.reason, self._backend = exports.absolute(), reason, backend
        self._identities: Sequence[keys.Identity] = keys.load_identities(identity)
        self._lock = threading.Lock()
        self._open: dict[int, Viewing] = {}  # the most recently used last
        self.export: Export | None = None
        self._exporting: threading.Thread | None = None
        if source.is_dir():
            self.paths = protected_files(source)
            if not self.paths:
                raise NotProtected(f"{source} holds no protected file")
            self.names = [str(path.relative_to(source)) for path in self.paths]
        else:
            self.paths, self.names = [source], [source.name]
            self.viewing(0)  # A wrong key is then an error of the command, not of the page.

    def close(self) -> None:
        if self.export and self._exporting:
            self.export.cancelled = True
            self._exporting.join()
        while self._open:
            self._open.popitem()[1].close()

    def viewing(self, number: int) -> Viewing:
        path = self.paths[number]
        with self._lock:
            viewing = self._open.pop(number, None)
            if viewing and viewing.inode != _inode(path):  # `grant` replaces a file.
                viewing.close()
                viewing = None
            if viewing is None:
                reader = unlock_despite_damage(path, self._identities, self._backend)
                viewing = Viewing(reader, self.reason)
            self._open[number] = viewing
            if len(self._open) > _OPEN_FILES:
                self._open.pop(next(iter(self._open))).close()
            return viewing

    def start_export(
        self, number: int, selection: Selection, suffix: str, reason: str | None
    ) -> Export:
        """Writes what `reveal --track --salvage` would, under a name that is free."""
        path = self.paths[number]
        with self._lock:
            if self.export and not (self.export.summary or self.export.error):
                raise UsageError("another export is still being written")
            self.export = export = Export(self._free_name(path, selection, suffix))
            arguments = path, selection, reason or self.reason, export
            self._exporting = threading.Thread(target=self._write, args=arguments, daemon=True)
            self._exporting.start()
        return export

    def _free_name(self, path: Path, selection: Selection, suffix: str) -> Path:
        stem = os.fsencode(path.stem.removesuffix(".protected"))[:_STEM_BYTES]
        tracks = sorted(selection.tracks)
        who = "-".join(map(str, tracks))
        who = f"track-{who}" if len(tracks) <= _NAMED_TRACKS else f"{len(tracks)}-tracks"
        name = f"{stem.decode(errors='ignore')}.{who}"
        names = (self.exports / f"{name}{f'.{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(target for target in names if not os.path.lexists(target))

    def _write(self, path: Path, selection: Selection, reason: str | None, export: Export) -> None:
        try:
            export.summary = reveal(
                path,
                export.target,
                self._identities,
                selection=selection,
                reason=reason,
                action="export",
                backend=self._backend,
                salvaging=True,
                progress=export.advance,
            )
            log.info("exported %s", export.target)
        except Exception as error:  # Otherwise the page would wait for ever.
            known = isinstance(error, PixveilError | OSError)
            export.error = str(error) if known else f"unexpected {error!r}"


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
