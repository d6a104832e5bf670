"""The files that a key holder has opened to look at. Each disclosure is logged first."""

import logging
import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from pixveil import ciphers
from pixveil.batch import protected_files
from pixveil.errors import NotProtected, UsageError
from pixveil.frame import FOR_EVER, SECOND
from pixveil.jobs.disclose import Selection
from pixveil.jobs.reveal import reveal
from pixveil.jobs.summary import Summary
from pixveil.keys import identities as keys
from pixveil.live.segment_list import camera_folders, stamp
from pixveil.regions.document import Clip
from pixveil.regions.document_file import is_document_name
from pixveil.review.handover import Handover, report_beside
from pixveil.review.span_export import Part, export_span
from pixveil.storage.unlock import unlock_despite_damage
from pixveil.viewer.files import Files
from pixveil.viewer.site import Site, Stretch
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
    """A file, or the protected files of a folder. Only a site's segments are looked for again."""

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
        self._chosen: dict[int, tuple[frozenset[int], Clip]] = {}  # in a site, by file
        self.site: Site | None = None
        self._root = source if source.is_dir() else source.parent
        if not source.is_dir():
            self.names = [source.name]
            self.editing(0)  # A wrong key is then an error of the command, not of the page.
        elif cameras := camera_folders(source):
            self.site = Site(source, cameras)
            self.names = self.site.names
        else:
            self.names = [str(path.relative_to(source)) for path in protected_files(source)]
        if not self.names:
            raise NotProtected(f"{source} holds no protected file")

    def close(self) -> None:
        if self.export and self._exporting:
            self.export.cancelled = True
            self._exporting.join()
        super().close()

    def listing(self) -> dict[str, Any]:
        listing = {
            "job": "view",
            "names": self.names,
            "exports": self.exports,
            "reason": self.reason,
        }
        site = self.site
        return listing | {"cameras": site.cameras, "others": site.others} if site else listing

    def _path(self, number: int) -> Path:
        return self._root / self.names[number]

    def _open_file(self, number: int) -> Viewing:
        reader = unlock_despite_damage(self._path(number), self._identities, self._backend)
        return Viewing(reader, self.reason, self._regions, self._model)

    def start_export(
        self, number: int, selection: Selection, suffix: str, reason: str | None
    ) -> Export:
        """Writes what `reveal --salvage` would, under a name that is free."""
        path, selection = self._path(number), replace(selection, model=self._model)
        write = partial(self._reveal, path, selection, reason or self.reason)
        return self._start(_stem_for(path, selection), suffix, write)

    def choose(self, number: int, people: Collection[int]) -> None:
        """Notes whom a span's export shows in one segment. It outlasts the segment's closing."""
        editing = self.editing(number)
        if not {*people} <= {person.id for person in editing.draft.clip.people}:
            raise UsageError("there is no such person")
        self._chosen[number] = frozenset(people), editing.disclose(people)

    def start_span_export(
        self,
        camera: int,
        start: int,
        end: int,
        people: Mapping[int, frozenset[int]] | None,
        suffix: str,
        reason: str | None,
    ) -> Export:
        """Times are Unix seconds. `people` gives the chosen by file, and None shows everybody."""
        assert self.site
        stretches = self.site.stretches(camera, start, end)
        if any(stretch.growing for stretch in stretches):
            raise UsageError("that span is still being recorded", "end it earlier, or wait")
        if not stretches:
            raise UsageError("the camera has no footage of that time")
        parts = [self._part(stretch, start, end, people) for stretch in stretches]

        def write(export: Export) -> Summary:
            return export_span(
                parts,
                export.target,
                self._identities,
                reason=reason or self.reason,
                backend=self._backend,
                model=self._model,
                audit_model=self.audit_model,
                progress=export.advance,
            )

        who = (
            "everyone"
            if people is None
            else "chosen"
            if any(p.people for p in parts)
            else "covered"
        )
        name = _shortened(self.site.cameras[camera]["name"])
        return self._start(f"{name}.{stamp(start)}.{who}", suffix, write)

    def _part(
        self, stretch: Stretch, start: int, end: int, people: Mapping[int, frozenset[int]] | None
    ) -> Part:
        begins = datetime.fromtimestamp(stretch.start, UTC)
        # A segment can outlast its place on the timeline, which is rounded.
        stop = FOR_EVER if end > stretch.end else (end - stretch.start) * SECOND
        part = Part(self._path(stretch.file), begins, max(0, start - stretch.start) * SECOND, stop)
        if people is not None:
            part.people = people.get(stretch.file, frozenset())
        if part.people:
            chosen, part.clip = self._chosen.get(stretch.file, (None, None))
            if chosen != part.people:
                raise UsageError(f"the choice in {stretch.name} has changed", "choose them again")
        return part

    def _start(self, stem: str, suffix: str, write: Callable[[Export], Summary]) -> Export:
        def work() -> None:
            try:
                export.summary = write(export)
                log.info("exported %s", export.target)
            except Exception as error:  # Otherwise the page would wait for ever.
                export.error = explained(error)

        with self._lock:
            if self.export and not (self.export.summary or self.export.error):
                raise UsageError("another export is still being written")
            self.export = export = Export(self._free_name(stem, suffix))
            self._exporting = threading.Thread(target=work, daemon=True)
            self._exporting.start()
        return export

    def _free_name(self, stem: str, suffix: str) -> Path:
        names = (self.exports / f"{stem}{f'.{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(
            each for each in names if not any(map(os.path.lexists, (each, report_beside(each))))
        )

    def _reveal(
        self, path: Path, selection: Selection, reason: str | None, export: Export
    ) -> Summary:
        handover = (
            Handover(export.target, self.audit_model, force=False) if selection.regions else None
        )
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
        return summary


def _stem_for(path: Path, selection: Selection) -> str:
    tracks = sorted(selection.tracks)
    who = "-".join(map(str, tracks))
    one, many = ("person", "people") if selection.regions else ("track", "tracks")
    who = f"{one}-{who}" if len(tracks) <= _NAMED_TRACKS else f"{len(tracks)}-{many}"
    return f"{_shortened(path.stem.removesuffix('.protected'))}.{who}"


def _shortened(name: str) -> str:
    return os.fsencode(name)[:_STEM_BYTES].decode(errors="ignore")
