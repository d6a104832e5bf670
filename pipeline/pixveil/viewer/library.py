"""The files that a key holder has opened to look at. Each disclosure is logged first."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from pixveil import ciphers
from pixveil.batch import protected_files
from pixveil.errors import NotProtected, UsageError
from pixveil.jobs.disclose import Selection
from pixveil.jobs.reveal import reveal
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.regions.document_file import is_document_name
from pixveil.review.handover import Handover, report_beside
from pixveil.storage.unlock import unlock_despite_damage
from pixveil.viewer.files import Files
from pixveil.viewer.task import Cancelled, explained
from pixveil.viewer.viewing import Viewing

log = logging.getLogger("pixveil")

_STEM_BYTES = 160  # Of the source's name that an export's name keeps.
_NAMED_TRACKS = 4  # With more tracks, an export's name gives only their count.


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
            raise Cancelled("the export was cancelled")
        self.progress = min(1, done / total) if total else 0


class Library(Files):
    """A file, or the protected files of a folder as they were when it was opened."""

    def __init__(
        self,
        source: Path,
        identity: keys.KeySources | None,
        exports: Path,
        *,
        reason: str | None = None,
        backend: str = "auto",
        regions: Path | None = None,
        model: str | None = None,
        audit_model: str | None = None,
    ) -> None:
        super().__init__(audit_model)
        if regions and (source.is_dir() or not is_document_name(regions)):
            raise UsageError("--regions takes the .json document of one file, not of a folder")
        self._regions, self._model = regions, model
        ciphers.resolve_backend(backend)
        if exports.exists() and not exports.is_dir():
            raise UsageError(f"{exports} is not a folder", "--exports names where exports go")
        self.exports, self.reason, self._backend = exports.absolute(), reason, backend
        self._identities: Sequence[keys.Identity] = keys.load_identities(identity)
        self.export: Export | None = None
        self._exporting: threading.Thread | None = None
        if source.is_dir():
            self.paths = protected_files(source)
            if not self.paths:
                raise NotProtected(f"{source} holds no protected file")
            self.names = [str(path.relative_to(source)) for path in self.paths]
        else:
            self.paths, self.names = [source], [source.name]
            self.editing(0)  # A wrong key is then an error of the command, not of the page.

    def close(self) -> None:
        if self.export and self._exporting:
            self.export.cancelled = True
            self._exporting.join()
        super().close()

    def listing(self) -> dict[str, Any]:
        return {"job": "view", "names": self.names, "exports": self.exports, "reason": self.reason}

    def _open_file(self, number: int) -> Viewing:
        reader = unlock_despite_damage(self.paths[number], self._identities, self._backend)
        return Viewing(reader, self.reason, self._regions, self._model)

    def start_export(
        self, number: int, selection: Selection, suffix: str, reason: str | None
    ) -> Export:
        """Writes what `reveal --salvage` would, under a name that is free."""
        path, selection = self.paths[number], replace(selection, model=self._model)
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
        one, many = ("person", "people") if selection.regions else ("track", "tracks")
        who = f"{one}-{who}" if len(tracks) <= _NAMED_TRACKS else f"{len(tracks)}-{many}"
        name = f"{stem.decode(errors='ignore')}.{who}"
        names = (self.exports / f"{name}{f'.{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(
            each for each in names if not any(map(os.path.lexists, (each, report_beside(each))))
        )

    def _write(self, path: Path, selection: Selection, reason: str | None, export: Export) -> None:
        handover = (
            Handover(export.target, self.audit_model, force=False) if selection.regions else None
        )
        try:
            summary = reveal(
                path,
                export.target,
                self._identities,
                selection=selection,
                check=handover,
                reason=reason,
                action="export",
                backend=self._backend,
                salvaging=True,
                progress=export.advance,
            )
            if handover:
                handover.write_report(summary, reason)
            export.summary = summary
            log.info("exported %s", export.target)
        except Exception as error:  # Otherwise the page would wait for ever.
            export.error = explained(error)
