"""Reveals a protected file: everything in it, or only some people."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from pixveil import ciphers
from pixveil.errors import DamagedFile, PixveilError
from pixveil.format.filekey import FileKey
from pixveil.jobs import export, export_stream
from pixveil.jobs.disclose import Check, Disclosure, Selection
from pixveil.jobs.log import write as disclosure_log
from pixveil.jobs.summary import Summary
from pixveil.jobs.verify import indexed, summary_of
from pixveil.keys import identities as keys
from pixveil.regions.tracks import TrackIndex
from pixveil.storage.modes import mode_of
from pixveil.storage.reader import ModeReader
from pixveil.storage.unlock import unlock, unlock_despite_damage
from pixveil.storage.verified import VerifiedRecord
from pixveil.system.atomic import atomic_output, check_target
from pixveil.system.threads import Progress, in_thread, no_progress


def reveal(
    path: Path,
    target: Path,
    identity: keys.KeySources | None,
    *,
    selection: Selection | None = None,
    check: Check | None = None,
    reason: str | None = None,
    action: str = "reveal",
    backend: str = "auto",
    force: bool = False,
    salvaging: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Writes everything, or only the people of `selection`. It is logged as `action`."""
    started = time.perf_counter()
    disclosure_log.check_reason(reason)
    ciphers.resolve_backend(backend)
    identity = None if identity is None else keys.as_list(identity)
    identities = keys.load_identities(identity)
    inputs = [path, *keys.key_files(identity), disclosure_log.location()]
    if selection and isinstance(selection.regions, Path):
        inputs.append(selection.regions)
    check_target(target, force=force, sources=inputs)
    request = _Request(target, inputs, selection, check, reason, action, force, salvaging, progress)
    try:
        summary = request.write(unlock(path, identities, backend), damaged=False)
    except DamagedFile as error:
        if not salvaging:
            error.hint = error.hint or "reveal --salvage recovers what is intact"
            raise
        summary = request.write(unlock_despite_damage(path, identities, backend), damaged=True)
        summary.damage = str(error)
    request.log_result(summary)
    summary.seconds = time.perf_counter() - started
    return summary


@dataclass
class _Request:
    target: Path
    inputs: list[Path]
    selection: Selection | None
    check: Check | None
    reason: str | None
    action: str
    force: bool
    salvaging: bool
    progress: Progress
    logged: FileKey | None = None  # the key of the source, once the log has its line

    def write(self, reader: ModeReader, *, damaged: bool) -> Summary:
        """From a `damaged` file it takes what is intact. Any other must verify to its end."""
        summary = summary_of(reader.path, self.target, reader.key)
        if self.selection:
            disclosure = Disclosure(
                reader, self.selection, summary, self.progress, damaged, check=self.check
            )
            if self.check:
                self.check.prepare(disclosure, self.inputs)
            announce = partial(self._log, reader, disclosure)
            disclosure.write(self.target, force=self.force, announce=announce)
            summary.describe(reader)
            return summary
        if mode_of(reader.key).keeps_packets:
            export_stream.write(
                reader,
                self.target,
                summary,
                force=self.force,
                damaged=damaged,
                announce=lambda: self._log(reader),
                progress=self.progress,
            )
            summary.describe(reader)
            return summary
        if not mode_of(reader.key).keeps_original:  # An original is given under any name.
            export.check_suffix(reader.key.core, self.target)
        index = TrackIndex()
        # The output gets its name only after the last check has passed.
        with atomic_output(self.target, force=self.force, private=True) as output:
            self._log(reader)
            with in_thread(reader.intact_records() if damaged else reader.records()) as records:
                if damaged:
                    described = _first_described(reader)
                    records = reader.noting_gaps(records, summary.gaps)
                else:
                    described = next(records)
                    records = self._reported(chain([described], records), reader)
                export.write_all(
                    reader.key, described, indexed(records, index), output, self.target, summary
                )
        summary.count(index)
        return summary

    def _log(self, reader: ModeReader, disclosure: Disclosure | None = None) -> None:
        if self.logged:  # A salvage may take over from a reveal that has begun.
            return
        detail, tracks = {"output": str(self.target.absolute())}, None
        if disclosure:
            selection = disclosure.selection
            detail, tracks = detail | selection.detail, sorted(selection.tracks)
        salvage = {"salvage": True} if self.salvaging else {}
        disclosure_log.record(
            self.action,
            reader.path,
            reader.key,
            tracks=tracks,
            ranges=disclosure.ranges if disclosure else None,
            reason=self.reason,
            detail=detail | salvage,
        )
        self.logged = reader.key

    def log_result(self, summary: Summary) -> None:
        """Goes on with a signed file's trail. The first line had to precede the output."""
        if not (self.logged and self.logged.core.signer):
            return
        try:
            sha256 = disclosure_log.file_digest(self.target)
            detail = {"output": str(self.target.absolute()), "new_sha256": sha256}
            disclosure_log.record(
                "result", summary.source, self.logged, tracks=[], reason=self.reason, detail=detail
            )
        except PixveilError as error:
            summary.warn(f"the log lacks the output's SHA-256: {error}")

    def _reported(
        self, records: Iterable[VerifiedRecord], reader: ModeReader
    ) -> Iterator[VerifiedRecord]:
        for verified in records:
            yield verified
            self.progress(reader.position, reader.total)


def _first_described(reader: ModeReader) -> VerifiedRecord:
    """The first intact record that describes the source, or failing that any intact one."""
    fallback = None
    with closing(reader.intact_records()) as intact:
        for verified in intact:
            if verified.record.contents.source is not None:
                return verified
            fallback = fallback or verified
    if fallback is None:
        raise DamagedFile("no part of the file is intact")
    return fallback
